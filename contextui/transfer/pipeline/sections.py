"""Matching the sections of Markdown files with the notes of earlier imports.

A section has no id. It is recognised by its text, or else by its heading, or else by a similar text.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from contextui.core import secrets
from contextui.core.origins import is_markdown, origin_of
from contextui.core.workspace import Workspace
from contextui.model.records import Fields, StoredRecord
from contextui.model.vocabulary import ADR_TAG, NOT_IN_FORCE_TAG, SECTION
from contextui.store import briefing_queries, merge, record_queries, records
from contextui.transfer.pipeline import conversion, origins
from contextui.transfer.pipeline.batch import OUTDATED, Batch, Identity, Incoming, Place, Step
from contextui.transfer.pipeline.conversion import Cleaned

_SIMILAR_IN_FILE, _SIMILAR_ELSEWHERE = 70, 90
"""The similarity, out of 100, at which a text under another heading, or in another file, counts as an edit."""
_MAX_COMPARISONS = 250_000
_TEXTS = ("body", "rationale", "what_worked", "what_failed")

UidsOf = Callable[[Iterable[Identity]], dict[Identity, str]]
Imports = Callable[[Iterable[str]], Mapping[str, list[merge.Entry]]]


class Matches(NamedTuple):
    """The records to import with their uids, and the steps that delete the notes of removed sections."""

    cleaned: Sequence[Cleaned]
    uids: dict[Identity, str]
    removals: list[Step]


@dataclass(eq=False)
class _Earlier:
    """A note that an earlier import made from a file, or from a section of one."""

    state: StoredRecord
    fields: Fields
    """What imports wrote to it."""
    origin: str
    imports: list[merge.Entry]

    @property
    def is_edited(self) -> bool:
        return any(self.state.fields.get(name) != self.fields.get(name) for name in _TEXTS)

    @property
    def was_removed(self) -> bool:
        return "deleted_at" in self.fields


def match(space: Workspace, batch: Batch, cleaned: Sequence[Cleaned], uids_of: UidsOf, imports: Imports) -> Matches:
    """Find the stored record that each incoming record updates."""
    if not any(page.origin for page in batch.pages):
        return Matches(cleaned, origins.Recognizer(space, uids_of).uids(cleaned), [])
    return _Matcher(space, batch, uids_of, imports).match(cleaned)


def divided_before(space: Workspace | None) -> Callable[[Path], set[tuple[str, ...]]]:
    """Return a function that gives the paths of headings under which earlier imports have divided a file.

    The empty path stands for the file. What was divided stays so, since verdicts and links refer to the sections.
    """
    found: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for origin, name in briefing_queries.imported_sections(space) if space and space.project else ():
        headings = tuple(name.split(" › "))
        found[origin].update(headings[:count] for count in range(len(headings)))
    if not (space and found):
        return lambda _: set()
    root = space.root.resolve()
    return lambda path: found[origin_of(root, path.parent.resolve() / path.name)]


def _section(fields: Fields) -> str | None:
    heading = (fields.get("metadata") or {}).get(SECTION)
    return heading if isinstance(heading, str) else None


def _text(fields: Fields) -> str:
    """Return a note's text without its heading, which changes when the section is renamed or moved."""
    body: str = fields.get("body", "")
    return " ".join((body.partition("\n")[2] if body.startswith("#") else body).split())


class _Matcher:
    def __init__(self, space: Workspace, batch: Batch, uids_of: UidsOf, imports: Imports) -> None:
        self._space, self._batch, self._uids_of, self._imports = space, batch, uids_of, imports
        self._stored: dict[str, list[str]] = defaultdict(list)
        for uid, origin, *_ in record_queries.imported_records(space.store, space.project):
            self._stored[origin].append(uid)
        self._pages = {page.origin or "": page for page in batch.pages}
        self._uids: dict[Identity, str] = {}
        self._free: dict[Identity, str] = {}
        """The uid for each file that has no note yet."""
        self._matched: dict[Identity, _Earlier] = {}

    def match(self, cleaned: Sequence[Cleaned]) -> Matches:
        notes: dict[str, list[Cleaned]] = {origin: [] for origin in self._pages}
        others: list[Cleaned] = []
        for one in cleaned:
            (notes.get(one.source.origin or "", others) if one.source.record == "note" else others).append(one)
        earlier = self._load({uid: origin for origin in notes for uid in self._stored.get(origin, ())})
        divided = {one.origin for one in earlier if _section(one.fields) is not None}
        earlier = [one for one in earlier if one.origin in divided]
        earlier += self._whole_files({origin: notes[origin] for origin in notes.keys() - divided}, others)
        is_behind = self._batch.checkout.is_behind
        behind = {one.origin for one in earlier if is_behind(one.origin, self._pages[one.origin].name, one.imports)}
        incoming = [one for some in notes.values() for one in some]
        left = self._pair_all([one for one in incoming if one.source.identity not in self._uids], earlier)
        known = {one.origin for one in earlier}
        for origin, some in notes.items():
            if origin in behind:
                notes[origin] = some = [one for one in some if self._is_current(one)]
            self._complete(self._pages[origin], some, is_known=origin in known)
        self._keep_successors(incoming)
        removals = [step for one in left if one.origin not in behind and (step := self._removal(one))]
        return Matches([*others, *(one for some in notes.values() for one in some)], self._uids, removals)

    def _load(self, origins_by_uid: Mapping[str, str]) -> list[_Earlier]:
        states = [one for one in records.where(self._space.store, "uid", *origins_by_uid) if one.record == "note"]
        imports = self._imports(one.uid for one in states)
        return [
            _Earlier(one, merge.fold(entries), origins_by_uid[one.uid], entries)
            for one in sorted(states, key=lambda one: (not one.live, one.n))
            if not one.gone and (entries := imports.get(one.uid))
        ]

    def _whole_files(self, notes: Mapping[str, list[Cleaned]], others: list[Cleaned]) -> list[_Earlier]:
        """Recognise the files that were never divided. Return the notes of those that are no longer one note.

        A note that was changed here is not divided, since its sections would undo the change.
        """
        pages = [page for origin, page in self._pages.items() if origin in notes]
        whole = [
            some[0] if (some := notes[page.origin or ""]) and some[0].source is page else _as_written(page)
            for page in pages
        ]
        uids = origins.Recognizer(self._space, self._uids_of).uids([*others, *whole])
        self._uids |= {one.source.identity: uids[one.source.identity] for one in others if one.source.identity in uids}
        found = {uids[page.identity]: page.origin or "" for page in pages}
        states = {one.uid: one for one in records.where(self._space.store, "uid", *found) if one.gone != "unmade"}
        self._free = {identity: uid for identity, uid in uids.items() if uid not in states}
        earlier = {one.state.uid: one for one in self._load(found)}
        dividing = []
        for page in pages:
            if (state := states.get(uid := uids[page.identity])) is None:
                continue
            some, old = notes[page.origin or ""], earlier.get(uid)
            if some and some[0].source.identity == page.identity:
                self._uids[page.identity] = uid
                self._matched |= {page.identity: old} if old else {}
            elif old and not old.is_edited and (old.was_removed or (state.live and not _is_superseded_here(old))):
                dividing.append(old)
            elif some:
                some[:] = filter(None, [conversion.clean(self._space, self._batch, page)])
                self._uids[page.identity] = uid
                if state.live:
                    self._batch.mapped.add("long file whose note was changed here → still one note", page)
        return dividing

    def _pair_all(self, incoming: list[Cleaned], earlier: list[_Earlier]) -> list[_Earlier]:
        """Pair incoming notes with earlier ones, surest first. Return the earlier ones that are left over."""
        left = list(earlier)
        self._pair_equal(incoming, left, lambda origin, fields: (origin, _section(fields), _text(fields)))
        self._pair_equal(incoming, left, lambda origin, fields: (origin, _text(fields)))
        self._pair_equal(incoming, left, lambda origin, fields: (origin, _section(fields)), only_unique=True)
        for origin in {one.source.origin for one in incoming} & {one.origin for one in left}:
            self._pair_similar(incoming, left, origin)
        self._pair_whole(incoming, left)
        if incoming:
            left += self._of_missing_files(earlier)
            self._pair_equal(incoming, left, lambda _, fields: _text(fields))
            self._pair_similar(incoming, left, None)
        still_read = set(earlier)
        return [one for one in left if one in still_read]

    def _pair(self, incoming: list[Cleaned], left: list[_Earlier], pairs: Iterable[tuple[Cleaned, _Earlier]]) -> None:
        """Accept each pair whose two sides are still free, and remove them from the lists."""
        taken: set[_Earlier] = set()
        for new, old in pairs:
            if new.source.identity not in self._uids and old not in taken:
                self._uids[new.source.identity], self._matched[new.source.identity] = old.state.uid, old
                taken.add(old)
        incoming[:] = [one for one in incoming if one.source.identity not in self._uids]
        left[:] = [one for one in left if one not in taken]

    def _pair_equal(
        self,
        incoming: list[Cleaned],
        left: list[_Earlier],
        key: Callable[[str | None, Fields], Hashable],
        *,
        only_unique: bool = False,
    ) -> None:
        by_key = defaultdict(list)
        for old in reversed(left):
            by_key[key(old.origin, old.fields)].append(old)
        keys = [key(new.source.origin, new.fields) for new in incoming]
        counts = Counter(keys)
        pairs = [
            (new, by_key[own].pop())
            for new, own in zip(incoming, keys, strict=True)
            if by_key[own] and not (only_unique and counts[own] + len(by_key[own]) > 2)
        ]
        self._pair(incoming, left, pairs)

    def _pair_similar(self, incoming: list[Cleaned], left: list[_Earlier], origin: str | None) -> None:
        """Pair the notes with similar texts, in one file or else in any."""
        news = [(one, _text(one.fields)) for one in incoming if origin in (None, one.source.origin)]
        olds = [(one, _text(one.fields)) for one in left if origin in (None, one.origin) and not one.was_removed]
        if len(news) * len(olds) > _MAX_COMPARISONS:
            return
        least = _SIMILAR_IN_FILE if origin else _SIMILAR_ELSEWHERE
        scored = [
            (score, new, old)
            for new, text in news
            for old, before in olds
            # A new section must not be kept out because it resembles one that was deleted here.
            if (score := origins.similarity(text, before, least if old.state.live else _SIMILAR_ELSEWHERE))
        ]
        self._pair(incoming, left, (pair[1:] for pair in sorted(scored, key=lambda pair: -pair[0])))

    def _pair_whole(self, incoming: list[Cleaned], left: list[_Earlier]) -> None:
        """Give a file's note to its first section, and a section's note to a file that has lost its headings."""
        by_origin: dict[str, list[_Earlier]] = defaultdict(list)
        for old in sorted(left, key=lambda old: "key" not in old.fields):
            by_origin[old.origin] += [old] if old.state.live and not old.is_edited else []
        pairs = [
            (new, old)
            for new in incoming
            for old in by_origin[new.source.origin or ""]
            if None in (_section(new.fields), _section(old.fields))
        ]
        self._pair(incoming, left, pairs)

    def _of_missing_files(self, earlier: list[_Earlier]) -> list[_Earlier]:
        """Return the notes of the Markdown files that are gone, and so may have been renamed."""
        unread = filter(is_markdown, self._stored.keys() - self._pages)
        missing = [origin for origin in unread if not origins.exists(self._space, origin)]
        taken = {*self._uids.values(), *(one.state.uid for one in earlier)}
        return self._load({uid: origin for origin in missing for uid in self._stored[origin] if uid not in taken})

    def _is_current(self, note: Cleaned) -> bool:
        """Return whether a section of an outdated file is still in the newer one. Report it if not."""
        old = self._matched.get(note.source.identity)
        if old is None or old.was_removed:
            self._batch.skipped.add(OUTDATED, note.source)
        return not (old is None or old.was_removed)

    def _complete(self, page: Incoming, notes: list[Cleaned], *, is_known: bool) -> None:
        """Give the new notes of a file their uids, and leave the file's key with the note that has it."""
        is_known = is_known or any(one.source.identity in self._matched for one in notes)
        for index, (source, fields) in enumerate(notes):
            old = self._matched.get(source.identity)
            if source.identity not in self._uids:
                self._uids[source.identity] = self._free.get(source.identity) or self._new_uid(page, source, index)
            if source is not page:
                source.uid = self._uids[source.identity]
            if _section(fields) is not None and is_known:
                fields.pop("key", None)
                fields |= {"key": old.fields["key"]} if old and "key" in old.fields else {}
            if old and old.state.imported_from not in (None, source.origin):
                fields[origins.ORIGIN] = source.origin
            elif old and old.state.imported_from and old.fields.get("source") != fields.get("source"):
                _keep_names(fields, old.fields)

    def _keep_successors(self, notes: list[Cleaned]) -> None:
        """Keep an ADR superseded if its successor was not read, since only the successor may have said so."""
        arriving = set(self._uids.values())
        for source, fields in notes:
            old = self._matched.get(source.identity)
            successor = old.fields.get("superseded_by") if old and ADR_TAG in source.tags else None
            if old and successor and successor not in arriving:
                fields.pop(f"tag:{NOT_IN_FORCE_TAG}", None)
                fields |= {
                    name: old.fields[name] for name in ("superseded_by", "kind", "priority") if name in old.fields
                }
                fields.pop("what_failed", None)
                if fields["body"].partition("\n")[2] == old.fields["body"].partition("\n")[2]:
                    fields["body"] = old.fields["body"]

    def _new_uid(self, page: Incoming, source: Incoming, index: int) -> str:
        """Return an unused uid for a section, or else the uid of its purged note, which has nothing else left."""
        path = ("path", page.origin or "")
        identity: Identity = (*path, "section", *source.identity[len(page.identity) :])
        # The first section may have been purged after it took over the file's note.
        whole = self._uids_of([path, page.identity]).values() if index == 0 else ()
        for one in records.where(self._space.store, "uid", *whole):
            if one.gone == "purged" and one.project == self._space.project:
                return one.uid
        while (state := records.get(self._space.store, uid := self._uids_of([identity])[identity])) and not state.gone:
            identity += ("again",)
        return uid

    def _removal(self, old: _Earlier) -> Step | None:
        """Return the step that deletes a note whose text has left its file, unless the note is to stay."""
        page = self._pages[old.origin]
        if not old.state.live or old.was_removed or _text(old.fields) == _text(_as_written(page).fields):
            return None
        place = Place(0, ": ".join(filter(None, (page.name, _section(old.fields)))))
        if self._batch.checkout.has_missed(old.origin, old.imports, {}, old.fields):
            self._batch.skipped.add(OUTDATED, place)
            return None
        if old.is_edited:
            self._batch.skipped.add("removed from its file but edited here; it stays", place)
            return None
        self._batch.mapped.add("removed from its file → deleted", place)
        return Step(page, old.state.uid, old.state, old.fields, {})


def _as_written(page: Incoming) -> Cleaned:
    """Return as much of a whole file's record as it takes to recognise the file's note."""
    return Cleaned(page, {"body": secrets.mask(page.values["body"])[0], "created_at": page.created_at or 0})


def _is_superseded_here(old: _Earlier) -> bool:
    return old.state.fields.get("superseded_by") != old.fields.get("superseded_by")


def _keep_names(fields: Fields, earlier: Fields) -> None:
    """Keep what depends only on the folder that was named: a file's relative path, its key and its links' targets."""
    fields["source"] = earlier.get("source")
    if fields.get("body") == earlier.get("body"):
        fields |= {name: value for name, value in earlier.items() if name == "key" or name.startswith("related:")}
        if relations := (earlier.get("metadata") or {}).get("relations"):
            fields["metadata"] = (fields.get("metadata") or {}) | {"relations": relations}
