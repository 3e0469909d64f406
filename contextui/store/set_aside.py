"""Operations from a remote that cannot be taken in. Each is kept in `set_aside`, and the rest go on syncing.

A placeholder without changes takes its place in its stream, until a later attempt succeeds, as after an upgrade.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from contextui.errors import Conflict
from contextui.store import arrivals, erasure, forks, operations, sharing, validation
from contextui.store.arrivals import Ingested
from contextui.store.database import Store
from contextui.store.operations import Operation
from contextui.text import counted, quoted

_IDENTITY = ("uid", "origin", "replica", "sequence")
_REFUSED = "FROM set_aside WHERE project = ? AND undo IS NULL"


class Receiver:
    """One sync's way into a project."""

    def __init__(self, store: Store, project: str) -> None:
        self._store, self._project = store, project
        self._refused: dict[str, tuple[Any, str]] = {}
        self.problems: list[str] = []
        """Sentences on what was newly set aside, could not even be identified, or had forked."""

    def checked(self, given: Sequence[Any]) -> list[Operation]:
        """With a placeholder for each that is invalid. One of a newer format raises `validation.TooNew`."""
        usable = []
        for one in given:
            try:
                usable.append(_checked(one))
            except validation.TooNew:
                raise
            except validation.Invalid as fault:
                if isinstance(one, dict) and all(validation.is_sound(name, one.get(name)) for name in _IDENTITY):
                    usable.append(self._refuse(one, str(fault)))
                else:
                    self.problems.append(f"Skipped something that the remote holds. {fault}")
        return usable

    def take_in(self, checked: Sequence[Operation]) -> list[Ingested]:
        store, project = self._store, self._project
        with store.transaction():
            following = operations.contiguous_prefix(operations.positions(store, project), checked)
            if missing := len(checked) - len(following):
                self.problems.append(f"Left {counted(missing, 'operation')} for later: the remote lacks earlier ones.")
            if moved := forks.resolve_forks(store, project, following):
                self.problems.append(
                    f"A copy of a store, as from a disk snapshot, reused the numbers of {counted(moved, 'operation')}. "
                    "The work of both is kept."
                )
            taken = list(self._halving(following))
            for one in following:
                if refused := self._refused.pop(one["uid"], None):
                    self._keep(*refused)
        return taken

    def _refuse(self, given: Any, reason: str) -> Operation:
        self._refused[given["uid"]] = given, reason
        return _placeholder(given)

    def _halving(self, some: Sequence[Operation]) -> Iterator[Ingested]:
        """Take them in, in ever smaller parts until each that is refused stands alone."""
        try:
            with self._store.savepoint():
                arrival = arrivals.apply_operations(self._store, self._project, some)
        except Conflict as refusal:
            if len(some) == 1:
                reason = str(refusal).partition(arrivals.NOTHING_TAKEN)[0].strip()
                arrivals.apply_operations(self._store, self._project, [self._refuse(some[0], reason)])
            else:
                yield from self._halving(some[: len(some) // 2])
                yield from self._halving(some[len(some) // 2 :])
        else:
            yield arrival

    def _keep(self, given: Any, reason: str) -> None:
        store, row = self._store, [self._project, given["uid"]]
        is_missing = store.value("SELECT verb FROM operation WHERE uid = ?", row[1:]) == operations.PLACEHOLDER
        if is_missing and not store.run(f"SELECT 1 {_REFUSED} AND operation = ?", row):
            insert = "INSERT INTO set_aside (project, operation, reason, line) VALUES (?, ?, ?, ?)"
            store.run(insert, [*row, reason, json.dumps(erasure.known_purges(store).applied_to(given))])
            self.problems.append(_sentence(given, reason))


def retry_quarantined(store: Store, project: str) -> Iterator[Ingested]:
    for n, line in store.run(f"SELECT n, line {_REFUSED} ORDER BY n", [project]):
        arrival = None
        with suppress(validation.Invalid, Conflict), store.transaction(), store.savepoint():
            arrival = arrivals.apply_operations(store, project, [_checked(json.loads(line))])
            store.run("DELETE FROM set_aside WHERE n = ?", [n])
        if arrival:
            yield arrival


def list_quarantined(store: Store, project: str) -> list[str]:
    """A sentence for each."""
    rows = store.run(f"SELECT line, reason {_REFUSED} ORDER BY n", [project])
    return [_sentence(json.loads(line), reason) for line, reason in rows]


def prepare_to_send(operation: Operation) -> tuple[Operation, str | None]:
    """Format 1 could write what others refuse. Such an operation leaves as a placeholder, with a sentence on why."""
    try:
        return validation.checked(operation) if operation["format"] < 2 else operation, None
    except validation.Invalid as fault:
        return _placeholder(operation), f"Held back {_named(operation)}, which other stores cannot take in. {fault}"


def _placeholder(given: Any) -> Operation:
    times = {name: given[name] if validation.is_sound(name, given.get(name)) else 0 for name in ("clock", "at")}
    return operations.placeholder({name: given[name] for name in _IDENTITY} | times)


def _checked(given: Any) -> Operation:
    try:
        return validation.checked(given)
    except validation.TooLarge:  # Format 1 sent the names of all changed files, however many they were.
        return validation.checked(sharing.shared_part(given))


def _sentence(given: Any, reason: str) -> str:
    return f"Set aside {_named(given)}, which cannot be taken in. {reason}"


def _named(given: Any) -> str:
    verb, actor = (quoted(str(given.get(name)).encode(errors="replace").decode()) for name in ("verb", "actor"))
    return f"operation {given['uid'][:8]} ({verb} by {actor})"
