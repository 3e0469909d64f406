"""Look-alikes: pairs of notes that may repeat or contradict each other, and that nobody has settled.

`recall.look_alikes` finds the pairs. Superseding or overriding either note settles a pair, and so does dismissing it.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, permutations
from typing import NamedTuple

from contextui import markdown
from contextui.core import authors, loading, origins, overrides, references, scopes
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.items import Note
from contextui.model.records import StoredNote
from contextui.model.vocabulary import ADR_TAG
from contextui.store import briefing_queries, look_alike_queries, records
from contextui.store.look_alike_queries import DISTINCT_FROM
from contextui.store.relevance_queries import Pool
from contextui.text import has_negation

MAX_GROUP_SIZE = 10
"""The most notes that are shown together, and so the most that can be dismissed at once."""
_LEAD_IN = r"(?m)^(?:#.*|.*:[*_ ]*|\*\*.*\*\*)$"


class Pair(NamedTuple):
    """The uids of two unsettled look-alikes."""

    newer: str
    older: str


class Group(NamedTuple):
    """The uids of a note and of the older notes that it may replace, or of a dispute: a note and then a rule."""

    uids: list[str]
    is_dispute: bool = False


def pairs(space: Workspace, uids: Collection[str] | None = None) -> list[Pair]:
    """Return the unsettled pairs that the caller can see, newest first: all, or those with one of `uids`."""
    store = space.store
    found = (
        look_alike_queries.pairs_in(store, space.project)
        if uids is None
        else look_alike_queries.pairs_with(store, uids)
    )
    return unsettled(space, found)


def unsettled(space: Workspace, found: Iterable[tuple[str, str]]) -> list[Pair]:
    """Return those of the pairs whose notes are both current for the caller and not dismissed, newest first.

    Notes that want the same key are a conflict, and so are no pair. Nor are a rule and a note that only quotes it.
    """
    if not (found := set(found)):
        return []
    uids = {uid for pair in found for uid in pair}
    recency = Pool(space, "notes", scopes.lookup_order(space), scopes.hidden_rows(space)).recency(uids)
    newest_first = sorted(recency, key=recency.__getitem__, reverse=True)
    places = {uid: place for place, uid in enumerate(newest_first)}
    found -= look_alike_queries.dismissed_pairs(space.store, recency)
    found -= _both_ways(overrides.in_force(space))
    with_rules = _with_rules(space, found)
    found -= _both_ways(pair for pair, (rule, note) in with_rules.items() if _agrees(space, note, rule))
    holders = dict(scopes.key_conflicts(space))
    found = {(one, other) for one, other in found if holders.get(one, one) != holders.get(other, other)}
    placed = ((places[one], places[other]) for one, other in found if one in places and other in places)
    ordered = sorted({(one, other) if one < other else (other, one) for one, other in placed})
    by_age = [Pair(newest_first[newer], newest_first[older]) for newer, older in ordered]
    # An edit of one rule does not make the section's other rules newer.
    swapped = {pair for pair in by_age if pair in with_rules and overrides.predates(space, *with_rules[pair])}
    return [Pair(pair.older, pair.newer) if pair in swapped else pair for pair in by_age]


def _with_rules(space: Workspace, found: set[tuple[str, str]]) -> dict[tuple[str, str], tuple[StoredNote, StoredNote]]:
    """Map each pair of an imported rule and another note, in that order, to the two."""
    rules = _rules_among(space, {*chain(*found)})
    mixed = {(note, rule) for note, rule in _both_ways(found) if rule in rules and note not in rules}
    notes = {note.uid: note for note in StoredNote.among(records.where(space.store, "uid", *dict(mixed)))}
    return {(rule, note): (rules[rule], notes[note]) for note, rule in mixed if note in notes}


def _both_ways(found: Iterable[tuple[str, str]]) -> set[Pair]:
    return {Pair(*both) for pair in found for both in permutations(pair)}


def _rules_among(space: Workspace, uids: Collection[str]) -> dict[str, StoredNote]:
    """Return the imported ADRs and rules among these notes, by uid."""
    imported = [uid for uid, origin in look_alike_queries.origins_of(space.store, uids) if origins.is_markdown(origin)]
    notes = StoredNote.among(records.where(space.store, "uid", *imported))
    return {note.uid: note for note in notes if origins.is_written_rule(note)}


def _agrees(space: Workspace, note: StoredNote, rule: StoredNote) -> bool:
    """Return whether a note only quotes a rule, was dismissed beside it, or has had the rule corrected to match."""
    both = permutations((note, rule))
    is_dismissed = all(one.distinct_from.get(other.uid) == overrides.mark(one, other) for one, other in both)
    return is_dismissed or _quotes(note, rule) or overrides.is_corrected(space, rule, note)


def quoting_rules(space: Workspace, uids: Collection[str]) -> set[str]:
    """Return those of the notes that only repeat what an imported rule file says."""
    files = filter(origins.is_rule_file, briefing_queries.note_origins(space))
    rows = (row for row, *_ in briefing_queries.unedited_notes(space, files))
    rules = StoredNote.among(records.where(space.store, "n", *rows))
    notes = StoredNote.among(records.where(space.store, "uid", *uids))
    return {note.uid for note in notes if any(rule.uid != note.uid and _quotes(note, rule) for rule in rules)}


def _quotes(note: StoredNote, rule: StoredNote) -> bool:
    # An ADR also lists the options that it rejected, and an item under “Never:” means its opposite.
    if ADR_TAG in rule.tags:
        return False
    own, others = markdown.sentences(note.body), markdown.sentences(rule.body)
    remarks = " ".join(own - others)
    if own.isdisjoint(others) or any(map(has_negation, (remarks, *re.findall(_LEAD_IN, rule.body)))):
        return False
    from contextui.core.keywords import topic_stems

    return topic_stems(remarks) & topic_stems(" ".join(others - own)) <= topic_stems(" ".join(own & others))


def by_authority(space: Workspace, found: Sequence[Pair]) -> Sequence[Pair]:
    """Return the pairs, with the older note in the place of the newer wherever it outranks that."""
    swapped = overruled(space, found)
    return [Pair(pair.older, pair.newer) if pair in swapped else pair for pair in found]


def overruled(space: Workspace, found: Sequence[Pair]) -> set[Pair]:
    """Return the pairs whose older note outranks the newer. Neither replaces the other: they may contradict.

    A person's pin outranks an agent's. An imported ADR or rule outranks a note that no person has written or pinned.
    """
    if not found:
        return set()
    uids = {uid for pair in found for uid in pair}
    return _overruled_pins(space, found, uids) | _overruled_by_rules(space, found, uids)


def _overruled_pins(space: Workspace, found: Sequence[Pair], uids: Collection[str]) -> set[Pair]:
    pinned = look_alike_queries.pinned_among(space.store, uids)
    rivals = {pair for pair in found if pinned.issuperset(pair)}
    own = _backed_by_people(space, pinned) if rivals else set()
    return {pair for pair in rivals if pair.older in own and pair.newer not in own}


def _overruled_by_rules(space: Workspace, found: Sequence[Pair], uids: Collection[str]) -> set[Pair]:
    rules = _rules_among(space, uids)
    if not (rivals := {pair for pair in found if pair.older in rules and pair.newer not in rules}):
        return set()
    own = _backed_by_people(space, {uid for pair in rivals for uid in pair})
    files = {rules[pair.older].imported_from or "" for pair in rivals}
    unedited = {row for row, *_ in briefing_queries.unedited_notes(space, files)}
    return {pair for pair in rivals if pair.newer not in own and (pair.older in own or rules[pair.older].n in unedited)}


def _backed_by_people(space: Workspace, uids: Collection[str]) -> set[str]:
    """Return the notes that a person was the last to write or pin."""
    people = authors.People(space)
    return {uid for uid, sponsor in authors.sponsors(space, uids, "pinned").items() if sponsor in people}


def newest_by_older(found: Iterable[Pair]) -> dict[str, str]:
    """Map each older note of pairs that are sorted newest first to the newest note that may replace it."""
    newest: dict[str, str] = {}
    for pair in found:
        newest.setdefault(pair.older, pair.newer)
    return newest


def groups(space: Workspace) -> list[Group]:
    """Return the groups of look-alikes, the newest first.

    Every note of a group is like its first note, so a chain of resemblances does not grow into one group. Each note
    that is paired with a rule is a group of its own with it, since they may be about different parts of the rule.
    """
    found = pairs(space)
    both_ways = list(_both_ways(found))
    rules = _rules_among(space, {*chain(*found)})
    disputes = overruled(space, both_ways) | {pair for pair in both_ways if rules.keys() & pair == {pair.older}}
    groups: dict[str | Pair, Group] = {}
    placed = set()
    for pair in found:
        if dispute := next((one for one in permutations(pair) if one in disputes), None):
            groups[pair] = Group(list(dispute), is_dispute=True)
        elif pair.older not in placed:
            placed.add(pair.older)
            groups.setdefault(pair.newer, Group([pair.newer])).uids.append(pair.older)
    return list(groups.values())


def dismiss(space: Workspace, targets: Sequence[str]) -> list[Note]:
    """Record that these notes neither repeat nor contradict each other, until one of them is rewritten."""
    with space.action("dismiss") as action:
        notes = StoredNote.among(references.resolve_all(space, targets, "note"))
        if not 2 <= len(notes) <= MAX_GROUP_SIZE:
            raise BadInput(f"Name 2 to {MAX_GROUP_SIZE} different notes that are to be kept side by side.")
        # Each note marks only its own text, so that purging one leaves nothing of it in the other.
        for note, other in permutations(notes, 2):
            action.update(note.uid, {f"{DISTINCT_FROM}:{other.uid}": overrides.mark(note, other)})
    return loading.load_all(space, Note, (note.uid for note in notes))
