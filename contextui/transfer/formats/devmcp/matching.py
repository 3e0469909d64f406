"""Which note each entry of a folder stands for, and which of its parts were edited there."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from contextui.core.workspace import Workspace
from contextui.model.records import StoredRecord
from contextui.store import conditions, handles, merge, records, replay
from contextui.store.models import Record
from contextui.transfer.formats import times
from contextui.transfer.formats.devmcp import entries
from contextui.transfer.formats.devmcp.baseline import Baseline, Print, hashed, print_of
from contextui.transfer.formats.devmcp.checkout import Checkout
from contextui.transfer.formats.devmcp.pages import Entry
from contextui.transfer.intake import origins, planning
from contextui.transfer.intake.incoming import Batch

T = TypeVar("T")

_SIGNS = (("category", "key", "created"), ("category", "key"), ("created", "updated", "value"), ("created", "updated"))
"""Surest first. The times find an entry that was renamed or moved to another file."""


@dataclass
class Match:
    entry: Entry
    uid: str
    state: StoredRecord | None
    there: Print
    base: Print
    here: Print
    is_outdated: bool = False
    """The entry is an older version than the one that the store last saw in the folder."""

    @property
    def is_new(self) -> bool:
        """Also if its import was undone. A note whose save was undone is as good as deleted."""
        return self.state is None or (self.state.get("gone") == "unmade" and self.state.get("actor") == "devmcp")

    @property
    def edited(self) -> set[str]:
        """The parts that changed in the folder, and that the note does not have so already."""
        parts = (self.there.keys() | self.base.keys()) - {"created"}
        return {part for part in parts if self.there.get(part) not in (self.base.get(part), self.here.get(part))}


def project_notes(space: Workspace) -> list[StoredRecord]:
    """Those of a session or a context branch are not the repository's to keep."""
    query = Record.select(Record.uid).where(
        conditions.live(space, "note"), Record.scope.is_null(), Record.kind != "trace"
    )
    return records.where(space.store, "uid", *space.store.column(query))


def match(space: Workspace, batch: Batch, baseline: Baseline, checkout: Checkout, found: list[Entry]) -> list[Match]:
    there = {entry: print_of(entry) for entry in found}
    ours = entries.of_notes(space, project_notes(space))
    here = {uid: print_of(entries.as_read(entry)) for uid, entry in ours.items()}
    uids: dict[Entry, str] = {}
    for signs in _SIGNS:
        _pair(uids, there, baseline.prints, signs)
    # In a folder that is new to this store, only the time of its making tells our note from a namesake.
    for signs in (_SIGNS[0], _SIGNS[2], ("category", "key", "value"), _SIGNS[3]):
        _pair(uids, there, {uid: one for uid, one in here.items() if uid not in baseline.prints}, signs)
    derived_uids = planning.uids_of(space, batch, [(entry.category, entry.key) for entry in found])
    taken = set(uids.values())
    for entry in found:
        if entry not in uids:
            uid = derived_uids[entry.category, entry.key]
            while uid in taken or _is_anothers(space, baseline, uid, entry):
                uid = handles.derived_uid(uid, "again")  # The key has been another note's.
            uids[entry] = derived_uids[entry.category, entry.key] = uid
            taken.add(uids[entry])
    states = {state.uid: state for state in records.where(space.store, "uid", *uids.values())}
    matches = []
    for entry in found:
        uid = uids[entry]
        one = Match(entry, uid, states.get(uid), there[entry], baseline.prints.get(uid, {}), here.get(uid, {}))
        if one.state and one.here and one.there != one.base:
            _allow_for_age(space, checkout, one, one.state)
        matches.append(one)
    return matches


def _allow_for_age(space: Workspace, checkout: Checkout, one: Match, note: StoredRecord) -> None:
    """An entry of an older checkout or copy has only the edits that set it apart from the note as it was then."""
    if one.there == one.here:
        one.base = one.base or one.here
        return
    history = replay.histories(space.store, [note.uid])[note.uid]
    written = times.moment(one.entry.meta.get("updated"))
    saves = (entry.fields["touched_at"] for entry in history if "touched_at" in entry.fields)
    is_earlier = any(written and written < time and hashed(time) == one.base.get("updated") for time in saves)
    if checkout.is_older(one.there, one.base) or (is_earlier and checkout.is_committed(one.there)):
        one.is_outdated = True
    elif not one.base or is_earlier or checkout.is_behind(one.base):
        seen, one.base = one.base, _when_written(space, note, history, one.there, one.here)
        one.is_outdated = bool(seen) and not one.edited


def _is_anothers(space: Workspace, baseline: Baseline, uid: str, entry: Entry) -> bool:
    """Whether the uid that an unmatched entry's key gives belongs to another entry, of this folder or another."""
    if (note := records.get(space.store, uid)) is None or note.get("gone") == "unmade":
        return False
    if baseline.was_exported or note.get(origins.ORIGIN, baseline.origin) != baseline.origin:
        return note.live or baseline.was_exported
    created = times.moment(entry.meta.get("created"))
    return origins.ORIGIN not in note.fields and note.live and created not in (None, note.get("created_at"))


def _pair(uids: dict[Entry, str], there: dict[Entry, Print], known: dict[str, Print], signs: tuple[str, ...]) -> None:
    """Pair those that are alone in having the same signs."""

    def sign(one: Print) -> tuple[str, ...] | None:
        return tuple(one[name] for name in signs) if all(name in one for name in signs) else None

    taken = set(uids.values())
    candidates = _sole((uid for uid in known if uid not in taken), lambda uid: sign(known[uid]))
    for said, entry in _sole((entry for entry in there if entry not in uids), lambda entry: sign(there[entry])).items():
        if said and said in candidates:
            uids[entry] = candidates[said]


def _sole(things: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, T]:
    groups: dict[Hashable, list[T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return {said: group[0] for said, group in groups.items() if len(group) == 1}


def _when_written(space: Workspace, note: StoredRecord, history: list[merge.Entry], there: Print, here: Print) -> Print:
    """The version of the note that the entry is most like, the newest of equals."""
    versions = [note._replace(fields=merge.fold(history[:end])) for end in range(len(history), 0, -1)]
    past = [print_of(entries.as_read(e)) for one in versions for e in entries.of_notes(space, [one]).values()]
    return max([here, *past], key=lambda one: sum(one.get(part) == there.get(part) for part in here | there))
