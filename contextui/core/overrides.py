"""Overrides: notes that replace an imported ADR, or a rule in a section of a rule file.

The imported note links to the one that replaces it. A section with other rules has only that link and stays current,
since superseding it would hide them too. Rewording the rule in its file and importing that ends the override. Unless
the new wording follows the note, the two are then look-alikes, for a person to judge again.
"""

import re
from collections.abc import Iterator

from contextui import markdown
from contextui.core import note_keys, origins, scopes
from contextui.core.workspace import Workspace
from contextui.model.records import Fields, StoredNote, StoredRecord
from contextui.model.vocabulary import ADR_TAG, OVERRIDDEN_BY
from contextui.store import look_alike_queries, merge, note_queries, records, replay
from contextui.text import has_negation, lead

_MIN_SHARED_WORDS = 2
"""If no rule shares this many words with a note, any of them may be the one that it is about."""
_ALTERNATIVE = r"(?i)\b(?:instead of|rather than)\b[^.:;]*"


def is_about_section(note: StoredRecord, section: StoredRecord) -> bool:
    """Return whether the second of two notes is a section of rules, and the first is from no Markdown file."""
    return origins.is_rule_section(section) and not origins.is_from_markdown(note)


def has_other_rules(old: StoredNote, new: StoredNote) -> bool:
    """Return whether a note is a section of rules, of which its replacement leaves out more than one."""
    return is_about_section(new, old) and len(_rules(old.body) - markdown.sentences(new.body)) > 1


def mark(note: StoredRecord, other: StoredRecord) -> str:
    """Return the value of a note's link to another, which holds only while the note has its present text.

    Of a section, only the rules that the other note is about count, and of an ADR only its decision. So a verdict
    outlasts changes to the rest.
    """
    if not _is_about_rule(other, note):
        return look_alike_queries.text_mark(note.body)
    rules = lead(note.body) if ADR_TAG in note.tags else " ".join(_closest_rules(note.body, other.body))
    return look_alike_queries.text_mark(" ".join(re.findall(r"[^\W_]+", rules)))


def link(old: StoredNote, new: StoredNote) -> Fields:
    """Return the change that records which wording of a rule or ADR a note replaces. It is empty for any other note."""
    return {f"{OVERRIDDEN_BY}:{new.uid}": mark(old, new)} if _is_about_rule(new, old) else {}


def has_ended(old: StoredNote, new: StoredRecord) -> bool:
    """Return whether a note replaced a rule or ADR that has been reworded since."""
    return new.uid in old.overridden_by and old.overridden_by[new.uid] != mark(old, new)


def is_corrected(space: Workspace, rule: StoredNote, note: StoredNote) -> bool:
    """Return whether a rule that a note replaced has since been removed, or been reworded to follow the note.

    An ADR is corrected in place, or by a later one that supersedes it.
    """
    if ADR_TAG in rule.tags:
        versions = StoredNote.among([rule, *records.where(space.store, "superseded_by", rule.uid)])
        replaced = (_replaced_text(space, one, note) for one in versions if note.uid in one.overridden_by)
        return any(_follows(lead(rule.body), lead(text), note) for text in replaced)
    if not has_ended(rule, note):
        return False
    before = _replaced_text(space, rule, note)
    old, new = _closest_rules(before, note.body), _closest_rules(rule.body, note.body)
    added = " ".join(_rules(rule.body) - _rules(before))
    is_removed = len(old) == 1 and old[0] not in _rules(rule.body) and _terms(added).isdisjoint(_terms(note.body))
    return is_removed or (len(new) == 1 and _follows(new[0], " ".join(old), note))


def predates(space: Workspace, section: StoredNote, note: StoredNote) -> bool:
    """Return whether a section had the rule that a note is about when the note was saved, whatever changed later."""
    if not is_about_section(note, section):
        return False
    history = replay.histories(space.store, [section.uid])[section.uid]
    bodies = [entry.fields["body"] for entry in history if entry.at <= note.touched_at and entry.fields.get("body")]
    return bool(bodies) and not _rules(bodies[-1]).isdisjoint(_closest_rules(section.body, note.body))


def names_one_rule(section: StoredRecord, text: str) -> bool:
    """Return whether it is clear which of a section's rules a text is about."""
    return len(_closest_rules(section.body, text)) == 1


def in_force(space: Workspace) -> Iterator[tuple[str, str]]:
    """Yield the uid of each current section with that of a current note that overrides it, itself or as a successor."""
    if not (linked := dict(look_alike_queries.overrides(space.store, space.project))):
        return
    pairs = {
        (section.uid, uid)
        for section in StoredNote.among(records.where(space.store, "uid", *linked))
        for note in records.where(space.store, "uid", *section.overridden_by)
        if not has_ended(section, note)
        for uid in note_keys.successors(space, note)
    }
    uids = {uid for pair in pairs for uid in pair}
    current = set(note_queries.current_notes_among(space, uids, scopes.hidden_rows(space)))
    yield from sorted(pair for pair in pairs if len(current.intersection(pair)) == 2)


def _is_about_rule(note: StoredRecord, rule: StoredRecord) -> bool:
    is_adr = origins.is_written_rule(rule) and ADR_TAG in rule.tags
    return (is_adr or origins.is_rule_section(rule)) and not origins.is_from_markdown(note)


def _replaced_text(space: Workspace, rule: StoredNote, note: StoredNote) -> str:
    """Return the text that a rule had when a note replaced it."""
    history = replay.histories(space.store, [rule.uid])[rule.uid]
    last = max(index for index, entry in enumerate(history) if f"{OVERRIDDEN_BY}:{note.uid}" in entry.fields)
    return str(merge.fold(history[: last + 1]).get("body", ""))


def _follows(new: str, old: str, note: StoredNote) -> bool:
    """Return whether a rule's new wording has taken up a word of a note's, and denies nothing."""
    new = re.sub(_ALTERNATIVE, "", new)
    return bool(_terms(new) & _terms(note.body) - _terms(old)) and not has_negation(new)


def _rules(section: str) -> set[str]:
    return markdown.sentences(markdown.without_headings(section))


def _closest_rules(section: str, text: str) -> list[str]:
    """Return the rules that share the most words with a text, or all if none shares enough."""
    from contextui.core.keywords import content_stems

    stems = content_stems(text)
    shared = {rule: len(stems & content_stems(rule)) for rule in _rules(section)}
    most = max(shared.values(), default=0)
    return sorted(rule for rule in shared if shared[rule] == most or most < _MIN_SHARED_WORDS)


def _terms(text: str) -> set[str]:
    from contextui.core.keywords import topic_stems

    return topic_stems(text) | set(re.findall(r"\d+", text))
