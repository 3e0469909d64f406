"""Finding the copies that contextui made of a text that is being purged.

Equal text is not necessarily a copy: someone else may have written it. A *copy* is text that an action, such as a clone
or a wrap-up, carried from one record into another. The search follows a copy through that record's later versions and
into copies of the copy. A *place* is a span of one field in one change. Only the journal is read, so copies that
earlier releases made are found too.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

from peewee import Case, Node, fn

from contextui.model import comments
from contextui.model.records import Fields
from contextui.store import purge_rules
from contextui.store.database import Store
from contextui.store.models import Change, Operation
from contextui.store.purge_rules import NAMED_FIELDS, REMAINING, TEXT_FIELDS, VALUE_FIELDS, PurgeSet, Span
from contextui.store.records import encode
from contextui.store.sqlite import compile_query
from contextui.text import fold, lead, quoted

Spans = dict[str, list[Span]]
"""The parts of lines that are copied text, by line. A tag, a cited file, an item or a JSON value counts as a line."""
Match = Callable[[Collection[str]], Spans]

_ALL_FIELDS = (*TEXT_FIELDS, *VALUE_FIELDS, *NAMED_FIELDS, REMAINING, comments.PREFIX)
_CLOSING_VERBS = ("wrap-up", "handoff")
_DISTINCTIVE_LENGTH = 8
_SHORTEST_CUT = 50
"""Wherever contextui shortens a text, it keeps at least this many characters."""
_MAX_SEARCHED = 20
_CHANNEL_LENGTH = 20
_STEP_FIELDS = ("title", "body", "details")
_DEFAULT_SUMMARIES = ("Wrapped up “", "Handed off “")
"""The prefixes of the default note that a wrap-up or handoff saves. The session's name follows."""
_WORD = re.compile(r"\w+")
_TOKEN = re.compile(r"\S+")
_CODE_LIKE = re.compile(r"(?=.*\d)(?=.*[^\W\d]).{6}")


class _Change(NamedTuple):
    operation: str
    record: str
    project: str
    clock: int
    verb: str
    fields: Fields


class _Suspect(NamedTuple):
    """A change that may have copied text, how to recognise that text, and the fields to look in."""

    change: _Change
    match: Match
    fields: Collection[str] = _ALL_FIELDS


@dataclass
class Copies:
    """The copies of purged text that a search found."""

    places: dict[str, PurgeSet] = field(default_factory=dict)
    """The positions of the copies, by the project whose operations contain them."""
    texts: set[str] = field(default_factory=set)
    """Each line or part of a line that is erased, in the records and in their copies."""


def find(store: Store, project: str, purged: PurgeSet) -> Copies:
    """Find the copies of the text that these purges erase. The purges must not have been applied yet."""
    search = _Search(store)
    for uid in sorted(purged.records):
        history = search.history(uid)
        lines = _whole_lines([line for one in history for _, _, line in _lines(one.fields, _ALL_FIELDS)])
        search.found.texts.update(_values(history, "key"))
        search.follow(history, lines, is_whole=True)
    for record in sorted({record for _, record in purged.places}):
        history = search.history(record or project)
        lines = search.trace(history, [_Suspect(one, _at_places(one, purged)) for one in history])
        search.follow(history, lines, is_whole=False)
    return search.found


def places_of_fields(store: Store, uid: str, names: Collection[str]) -> PurgeSet:
    """Return the positions in the journal of every value that these fields of a record have ever had."""
    search = _Search(store)
    history = search.history(uid)
    search.trace(history, [_Suspect(one, _whole_lines, names) for one in history])
    return search.found.places.get(history[0].project, PurgeSet())


def records_containing(store: Store, texts: Iterable[str]) -> list[str]:
    """Return the uids of the records that have ever held one of the longest of these texts."""
    # Records share ordinary tags as a matter of course. Only a tag that could be a secret is worth reporting.
    candidates = (text for text in texts if not text.startswith("tag:") or _CODE_LIKE.match(text.removeprefix("tag:")))
    longest = sorted((text for text in candidates if len(text) >= _DISTINCTIVE_LENGTH), key=len)[-_MAX_SEARCHED:]
    query = """
        SELECT DISTINCT record FROM change
        WHERE EXISTS (SELECT 1 FROM json_each(?) WHERE instr(fields, value)) ORDER BY n"""
    return store.column(query, [json.dumps([encode(text)[1:-1] for text in longest])])


def beginnings(texts: Collection[str]) -> list[str]:
    """Return strings of which a document has one if it repeats any of these texts, apart from the shortest."""
    return sorted({text[:_SHORTEST_CUT] for text in {*texts, *map(lead, texts)} if len(text) >= _DISTINCTIVE_LENGTH})


def remove_from_document(document: str, texts: Collection[str], *, is_related: bool) -> str:
    """Return a file's content with the texts erased, also where they are truncated or lack their Markdown markers.

    `is_related` says that the content is known to be about the purged record. Otherwise, a short text is erased
    only where it is a whole line.
    """
    lines = list(purge_rules.lines(document))
    spans = [(at, at + len(line)) for at, line in lines if line in texts and _WORD.search(line)]
    searched = [text for text in {*texts, *map(lead, texts)} if len(text) >= (1 if is_related else _DISTINCTIVE_LENGTH)]
    for text in filter(_WORD.search, searched):
        if text[:_SHORTEST_CUT] in document:
            spans += _occurrences(text, lines)
    if not is_related:
        edited = _edited([text for text in searched if text not in document], {line for _, line in lines})
        spans += [(at + start, at + end) for at, line in lines for start, end in edited.get(line, ())]
    return purge_rules.without(document, spans) if spans else document


def _occurrences(text: str, lines: list[tuple[int, str]]) -> Iterator[Span]:
    """Yield the span of each occurrence of a text in the lines. A long text also matches where it is truncated."""
    start = text[:_SHORTEST_CUT]
    pattern = _whole_words(text) if start == text else re.compile(re.escape(start))
    for at, line in lines:
        for first in (found.start() for found in pattern.finditer(line)):
            rest = line[first:]
            differing = (n for n, (own, other) in enumerate(zip(text, rest, strict=False)) if own != other)
            yield at + first, at + first + next(differing, min(len(text), len(rest)))


class _Search:
    """One search through the journal, which collects its results in `found`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._followed: dict[str, set[str]] = {}
        self._known: dict[tuple[object, ...], list[_Change]] = {}
        self.found = Copies()

    def history(self, uid: str) -> list[_Change]:
        return self._changes(Change.record == uid)

    def follow(self, history: list[_Change], lines: Spans, *, is_whole: bool) -> None:
        """Find the copies of these lines of a record, and then the copies of those copies."""
        waiting = [(history, lines, is_whole)]
        while waiting:
            history, lines, is_whole = waiting.pop()
            if not lines or lines.keys() <= (followed := self._followed.setdefault(history[0].record, set())):
                continue
            followed.update(lines)
            self.found.texts.update(_fragments(lines))
            by_record: dict[str, list[_Suspect]] = {}
            for suspect in self._suspects(history, lines, is_whole=is_whole):
                if suspect.change.record not in ("", history[0].record):
                    by_record.setdefault(suspect.change.record, []).append(suspect)
            for uid, suspects in by_record.items():
                if any(one.match([line for *_, line in _lines(one.change.fields, one.fields)]) for one in suspects):
                    waiting.append((self.history(uid), self.trace(self.history(uid), suspects), False))

    def trace(self, history: list[_Change], suspects: list[_Suspect]) -> Spans:
        """Add the positions of copied text in each version of a record to `found`. Returns the lines with such text.

        A line is checked only when it first appears in a field, so text that the record already had is not a copy.
        """
        judged: dict[str, Spans] = {name: {} for name in _ALL_FIELDS}
        for change in history:
            own = [one for one in suspects if one.change.operation == change.operation]
            erased = []
            for kind, verdicts in judged.items():
                lines = list(_lines(change.fields, [kind]))
                verdicts |= _judge_new_lines(change, kind, {line for _, _, line in lines}, verdicts, own)
                erased += [(name, at + a, at + b) for name, at, line in lines for a, b in verdicts[line]]
            self._add_places(change, erased)
        return {line: spans for verdicts in judged.values() for line, spans in verdicts.items() if spans}

    def _add_places(self, change: _Change, erased: list[tuple[str, int, int]]) -> None:
        kept = change.fields.keys() - {name for name, _, _ in erased}
        for name, start, end in erased:
            if name.startswith(NAMED_FIELDS):
                name = purge_rules.selector(name, filter(lambda other: other.startswith(NAMED_FIELDS), kept))
            places = self.found.places.setdefault(change.project, PurgeSet())
            is_text = purge_rules.is_text_field(name)
            places.add_place(change.operation, change.record, name, start, end if is_text else start + 1)

    def _suspects(self, history: list[_Change], lines: Spans, *, is_whole: bool) -> Iterator[_Suspect]:
        """Yield the changes that may have copied these lines of a record.

        `is_whole` means the whole record is purged.
        """
        same, embedded = partial(_same_lines, lines), partial(_embedded_lines, lines)
        match min(_values(history, "record"), default=None):
            case "note":
                yield from self._from_note(history, same, embedded, is_whole=is_whole)
            case "checkpoint":
                yield from self._from_checkpoint(history, same, is_whole=is_whole)
            case "issue" | "plan" as record:
                yield from self._moved_with_plan(history[0], same)
                if record == "issue":
                    yield from self._clones(history, lines, is_whole=is_whole)
                if is_whole:
                    yield from self._plan_and_steps(history)
            case "session":
                yield from self._named_after(history[0].record, lines, embedded)
            case "branch":
                for one in self._alongside(history, "branch.abandon", "branch.merge"):
                    if "record" in one.fields:  # The note that closing the branch created.
                        yield _Suspect(one, embedded, TEXT_FIELDS)

    def _from_note(self, history: list[_Change], same: Match, embedded: Match, *, is_whole: bool) -> Iterator[_Suspect]:
        """Yield the changes that may have copied a note's text.

        They come from its versions on context branches, and from merges, resolved conflicts and wrap-ups.
        """
        yield from (_Suspect(one, same) for one in self._referring_to(history[0].record, "based_on"))
        identities = _identities(history)
        for one in self._alongside(history, "branch.merge", "branch.abandon", "edit", "resolve"):
            if identities & _identities(self.history(one.record)):
                yield _Suspect(one, embedded, TEXT_FIELDS) if one.verb == "resolve" else _Suspect(one, same)
        if is_whole:
            yield from (_Suspect(one, same) for one in self._replaced_by_merging(history))
            for duplicate in map(self.history, {one.record for one in self._alongside(history, "note.unite")}):
                if identities & _identities(duplicate):  # The two became one note.
                    yield from (_Suspect(one, same) for one in duplicate)
        saves = [one for one in history if "touched_at" in one.fields]
        yield from (_Suspect(one, same, ["body"]) for one in self._alongside(saves, *_CLOSING_VERBS))

    def _from_checkpoint(self, history: list[_Change], same: Match, *, is_whole: bool) -> Iterator[_Suspect]:
        """Yield the changes that may have copied a checkpoint's text.

        They come from the next checkpoint, the parts of a split, issues made from its remaining work, and its wrap-up.
        """
        first = history[0]
        yield from (_Suspect(one, same, [REMAINING]) for one in self._referring_to(first.record, "previous"))
        inherited = (REMAINING, *VALUE_FIELDS)
        yield from (_Suspect(one, same, inherited) for one in self._referring_to(first.record, "parent"))
        items = {line for one in history for _, _, line in _lines(one.fields, [REMAINING])}
        for one in self._created_by("issue.create", first):
            if one.fields.get("title") in items and not {"body", "parent", "plan"} & _given(one.fields):
                yield _Suspect(one, same, ["title"])
        if is_whole:
            closing = self._alongside(history, *_CLOSING_VERBS)
            yield from (_Suspect(one, _whole_lines, ["body"]) for one in closing if "record" in one.fields)
            yield from (_Suspect(one, _closing_tags, ["tag:"]) for one in closing)

    def _moved_with_plan(self, creation: _Change, same: Match) -> Iterator[_Suspect]:
        """Yield the copies that moving a plan to another project made of the plan or of one of its issues."""
        for one in self._created_by("plan.arrive", creation):
            if all(one.fields.get(name) == creation.fields.get(name) for name in ("handle", "created_at")):
                yield _Suspect(one, same)

    def _replaced_by_merging(self, history: list[_Change]) -> Iterator[_Change]:
        """Yield the changes of the notes that the given note replaced when its context branch was merged."""
        seen = {history[0].record}
        while (base := history[0].fields.get("based_on")) and base[0] not in seen:
            is_merged = any(one.fields.get("scope", True) is None for one in history)
            if not (history := self.history(base[0]) if is_merged else []):
                return
            seen.add(base[0])
            yield from history

    def _clones(self, history: list[_Change], lines: Spans, *, is_whole: bool) -> Iterator[_Suspect]:
        """Yield the changes that cloned an issue.

        A clone has no link to its original, so it is recognised by its parent and by a text that both have.
        """
        first = history[0]
        if is_whole and first.verb == "issue.clone":  # Earlier text came from the original, not from this clone.
            earlier = self._changes((Operation.project == first.project) & (Change.clock < first.clock))
            had = {line for one in earlier for _, _, line in _lines(one.fields, _ALL_FIELDS)}
            lines = {line: spans for line, spans in lines.items() if line not in had}
        names = ("title", "body", "details")
        texts = {(name, one.fields[name]) for one in history for name in names if one.fields.get(name)}
        parents = {None, *_values(history, "parent")}

        def match(candidates: Collection[str]) -> Spans:
            titles = [line for line in candidates if line.startswith("Copy of ")]
            return _resembling(_fragments(lines), titles) | _same_lines(lines, candidates)

        for clone in self._created_by("issue.clone", first):
            title, body = (clone.fields.get(name) or "" for name in ("title", "body"))
            own = {(name, clone.fields.get(name)) for name in names} | {("title", title.removeprefix("Copy of "))}
            is_appended_to = any(one.fields.get("+body") and one.fields["+body"] in body for one in history)
            if (own & texts or is_appended_to) and clone.fields.get("parent") in parents:
                yield _Suspect(clone, match)

    def _plan_and_steps(self, history: list[_Change]) -> Iterator[_Suspect]:
        """Yield the changes to a plan's issues, or to an issue's plan, that were made when the plan was written.

        Creating or revising a plan copies parts of its text into the issues that are its steps.
        """
        uid, plans = history[0].record, _values(history, "plan")
        for change in (one for one in history if one.verb in ("plan.create", "plan.revise")):
            for other in self._changes(Change.operation == change.operation):
                if other.record in plans:
                    texts = _read_from(other, [line for _, _, line in _lines(change.fields, _STEP_FIELDS)])
                    yield _Suspect(other, partial(_resembling, texts), TEXT_FIELDS)
                elif not plans and uid in _values(self.history(other.record), "plan"):
                    yield _Suspect(other, partial(_read_from, change), _STEP_FIELDS)

    def _named_after(self, session: str, lines: Spans, embedded: Match) -> Iterator[_Suspect]:
        """Yield the fields that may hold a copy of a session's name.

        They are its notes' channel, and the checkpoint title, tag and default summary of its wrap-ups.
        """
        labels = {"-".join(re.findall(r"[^\W_]+", text.lower()))[:_CHANNEL_LENGTH].rstrip("-") for text in lines}

        def channels(candidates: Collection[str]) -> Spans:
            return _whole_lines([one for one in candidates if one in lines or one in labels])

        made = self._changes(Operation.session == session)
        named = {one.operation for one in made if one.verb in _CLOSING_VERBS and one.fields.get("title") in lines}
        for one in made:
            yield _Suspect(one, channels, ["channel"])
            if one.operation in named:
                yield _Suspect(one, _whole_lines, ["title"])
                yield _Suspect(one, _closing_tags, ["tag:"])
            if one.verb in _CLOSING_VERBS and (one.fields.get("body") or "").startswith(_DEFAULT_SUMMARIES):
                yield _Suspect(one, embedded, ["body"])

    def _alongside(self, history: list[_Change], *verbs: str) -> list[_Change]:
        """Return all changes of the operations in `history` that have one of these verbs."""
        operations = (one.operation for one in history if one.verb in verbs)
        return [change for uid in operations for change in self._changes(Change.operation == uid)]

    def _referring_to(self, uid: str, name: str) -> list[_Change]:
        """Return the changes in which the field `name` refers to the record `uid`."""
        has_field = fn.json_extract(Change.fields, f"$.{name}").is_null(False)
        return [one for one in self._changes(has_field) if uid in one.fields[name]]

    def _created_by(self, verb: str, since: _Change) -> list[_Change]:
        """Return the changes after `since` that created a record in an operation with this verb."""
        creations = self._changes((Operation.verb == verb) & (Change.replaces == ""))
        return [one for one in creations if one.clock > since.clock]

    def _changes(self, condition: Node) -> list[_Change]:
        """Return the changes that meet a condition, oldest first. Each query runs only once in a search."""
        condition_sql, parameters = compile_query(condition)
        if (key := (condition_sql, *parameters)) not in self._known:
            record = Case(None, [(Change.record == Operation.project, "")], Change.record)
            query = (
                Change.select(Change.operation, record, Operation.project, Change.clock, Operation.verb, Change.fields)
                .join(Operation, on=Operation.uid == Change.operation)
                .where(condition)
                .order_by(Change.clock, Change.operation)
            )
            self._known[key] = [_Change._make([*row, json.loads(fields)]) for *row, fields in self._store.run(query)]
        return self._known[key]


def _judge_new_lines(change: _Change, kind: str, present: set[str], known: Spans, suspects: list[_Suspect]) -> Spans:
    """Return the spans of copied text, if any, in each line that a change newly adds to one kind of field."""
    new = present - known.keys()
    found: Spans = {}
    if new and kind in TEXT_FIELDS and kind in change.fields:  # A new line may be an edit of one that has gone.
        found = _edited(_fragments({line: known[line] for line in known.keys() - present}), new)
    for suspect in suspects:
        if kind in suspect.fields:
            found |= suspect.match(new)
    return {line: found.get(line, []) for line in new}


def _identities(history: list[_Change]) -> set[str]:
    """Return the values by which a merge matches a note: its uid, its keys and the uids of the notes it is based on."""
    bases = (one.fields["based_on"][0] for one in history if one.fields.get("based_on"))
    return {*map(fold, _values(history, "key")), *(one.record for one in history), *bases}


def _values(history: list[_Change], name: str) -> set[str]:
    return {one.fields[name] for one in history if one.fields.get(name)}


def _read_from(plan: _Change, candidates: Collection[str]) -> Spans:
    """Match the lines whose words also appear, consecutively, in a plan's body."""
    text = _bare_words(plan.fields.get("body") or "")
    return _whole_lines([line for line in candidates if text and " ".join(_WORD.findall(line)) in text])


@lru_cache(maxsize=1)
def _bare_words(text: str) -> str:
    return " ".join(_WORD.findall(text))


def _given(fields: Fields) -> set[str]:
    return {name for name, value in fields.items() if value is not None}


def _lines(fields: Fields, kinds: Collection[str]) -> Iterator[tuple[str, int, str]]:
    """Yield the field, position and text of each line in the fields of these kinds."""
    for name, value in fields.items():
        kind = "".join(name.removeprefix("+").partition(":")[:2])
        if kind not in kinds:
            continue
        if kind in NAMED_FIELDS:
            yield name, 0, name
        elif kind == REMAINING and value:
            yield from ((name, at, item) for at, item in enumerate(value) if isinstance(item, str))
        elif kind in VALUE_FIELDS and value:
            yield from ((name, 0, encode(part)) for part in (value if isinstance(value, list) else [value]))
        elif isinstance(value, str):
            yield from ((name, at, line) for at, line in purge_rules.lines(value))


def _fragments(lines: Spans) -> list[str]:
    return sorted({line[start:end] for line, spans in lines.items() for start, end in spans})


def _whole_lines(candidates: Collection[str]) -> Spans:
    return {line: [(0, len(line))] for line in candidates}


def _same_lines(lines: Spans, candidates: Collection[str]) -> Spans:
    return {line: lines[line] for line in candidates if line in lines}


def _embedded_lines(lines: Spans, candidates: Collection[str]) -> Spans:
    """Match the purged text inside longer lines, also where it was shortened to be quoted."""
    texts = _fragments(lines)
    return _resembling([*texts, *(quoted(text)[1:-1] for text in texts)], candidates)


def _closing_tags(candidates: Collection[str]) -> Spans:
    return _whole_lines([name for name in candidates if name.removeprefix("tag:") not in _CLOSING_VERBS])


def _at_places(change: _Change, purged: PurgeSet) -> Match:
    """Return a function that matches the text which the purges erase from one change."""
    places = purged.places.get((change.operation, change.record), {})
    left = {line for _, _, line in _lines(purged.left_of(change.operation, change.record, change.fields), _ALL_FIELDS)}
    found: Spans = {}
    for name, at, line in _lines(change.fields, _ALL_FIELDS) if places else ():
        if purge_rules.is_text_field(name):
            spans = ((max(start - at, 0), min(end - at, len(line))) for start, end in places.get(name, ()))
            found[line] = found.get(line) or sorted(span for span in spans if span[0] < span[1])
        elif line not in left:
            found[line] = [(0, len(line))]
    return lambda candidates: {line: found[line] for line in candidates if found.get(line)}


def _resembling(texts: Iterable[str], candidates: Collection[str]) -> Spans:
    """Find each text in the candidate lines most similar to it. A line must contain the text or most of its words."""
    words = {line: set(_WORD.findall(line)) for line in candidates}
    found: Spans = {}
    for text in texts:
        own, exact = set(_WORD.findall(text)), _whole_words(text)
        holders = [line for line in candidates if text in line and exact.search(line)]
        holders = holders or [line for line in candidates if 2 * len(own & words[line]) > len(own)]
        likeness = {line: len(own & words[line]) / (len(own | words[line]) or 1) for line in holders}
        best = max(likeness.values(), default=0)
        for line in (line for line in holders if likeness[line] == best):
            spans = [one.span() for one in exact.finditer(line)] or _tokens_with(own, line)
            found[line] = sorted({*found.get(line, ()), *spans})
    return found


def _edited(texts: list[str], candidates: Collection[str]) -> Spans:
    """Match the parts of copied texts that survive in edited lines.

    A word that mixes letters and digits, as an API key does, matches however much else changed.
    """
    found = _resembling(texts, candidates) if texts else {}
    if keys := {word for text in texts for word in _WORD.findall(text) if _CODE_LIKE.match(word)}:
        found |= {line: sorted({*found.get(line, ()), *_tokens_with(keys, line)}) for line in candidates}
    return found


def _whole_words(text: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z0-9]){re.escape(text)}(?![A-Za-z0-9])")


def _tokens_with(words: set[str], line: str) -> list[Span]:
    return [token.span() for token in _TOKEN.finditer(line) if not words.isdisjoint(_WORD.findall(token[0]))]
