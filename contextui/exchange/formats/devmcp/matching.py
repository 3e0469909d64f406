"""Which note each entry of a folder stands for, and which of its parts were edited there."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from contextui.exchange.formats.devmcp import entries
from contextui.exchange.formats.devmcp.baseline import Baseline, Print, print_of
from contextui.exchange.formats.devmcp.pages import Entry
from contextui.exchange.intake import planning
from contextui.exchange.intake.incoming import Batch
from contextui.memory import derived
from contextui.memory.workspace import Workspace
from contextui.store import handles, journal, records
from contextui.store.models import Record
from contextui.store.records import State

T = TypeVar("T")

_SIGNS = (("category", "key", "created"), ("category", "key"), ("created", "updated", "value"), ("created", "updated"))
"""Surest first. The times find an entry that was renamed or moved to another file."""


@dataclass
class Match:
    entry: Entry
    uid: str
    state: State | None
    there: Print
    base: Print
    here: Print

    @property
    def is_new(self) -> bool:
        """Also if its import was undone. A note whose save was undone is as good as deleted."""
        return self.state is None or (self.state.get("gone") == "unmade" and self.state.get("actor") == "devmcp")

    @property
    def edited(self) -> set[str]:
        """The parts that changed in the folder, and that the note does not have so already."""
        parts = (self.there.keys() | self.base.keys()) - {"created"}
        return {part for part in parts if self.there.get(part) not in (self.base.get(part), self.here.get(part))}


def project_notes(space: Workspace) -> list[State]:
    """Those of a session or a context branch are not the repository's to keep."""
    query = Record.select(Record.uid).where(derived.live(space, "note"), Record.scope.is_null(), Record.kind != "trace")
    return records.where(space.store, "uid", *space.store.column(query))


def match(space: Workspace, batch: Batch, baseline: Baseline, found: list[Entry]) -> list[Match]:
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
            while uid in taken or (baseline.was_exported and _is_made(space, uid)):
                uid = handles.derived_uid(uid, "again")  # The key has been another note's.
            uids[entry] = derived_uids[entry.category, entry.key] = uid
            taken.add(uids[entry])
    states = {state.uid: state for state in records.where(space.store, "uid", *uids.values())}
    matches = []
    for entry in found:
        uid = uids[entry]
        base = baseline.prints.get(uid) or (
            _when_written(space, states[uid], there[entry], here[uid]) if uid in here else {}
        )
        matches.append(Match(entry, uid, states.get(uid), there[entry], base, here.get(uid, {})))
    return matches


def _is_made(space: Workspace, uid: str) -> bool:
    return (state := records.get(space.store, uid)) is not None and state.get("gone") != "unmade"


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


def _when_written(space: Workspace, note: State, there: Print, here: Print) -> Print:
    """For want of a baseline: the version of the note that the entry is most like, the newest of equals."""
    if there == here:
        return here
    history = journal.histories(space.store, [note.uid])[note.uid]
    versions = [note._replace(fields=journal.fold(history[:end])) for end in range(len(history), 0, -1)]
    past = [print_of(entries.as_read(e)) for one in versions for e in entries.of_notes(space, [one]).values()]
    return max([here, *past], key=lambda one: sum(one.get(part) == there.get(part) for part in here | there))
