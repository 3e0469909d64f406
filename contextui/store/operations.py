"""Operations in the form in which they leave the store and enter another: one JSON object each, with its changes."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any, TypedDict

from contextui.store.database import Store

COLUMNS = (
    "uid", "origin", "replica", "sequence", "clock", "at", "actor", "instance", "session", "branch", "commit", "verb",
    "reverts", "format",
)  # fmt: skip
LOCAL = "local"
"""The replica of operations that only mark something for this store, and never leave it."""

_BATCH = 500


class Change(TypedDict):
    record: str
    """A change to the project's own record names the operation's `origin`."""
    replaces: str
    fields: dict[str, Any]


class Operation(TypedDict):
    uid: str
    origin: str
    """The project as the store that made the operation knew it. Each store keeps its own uid for a shared project."""
    replica: str
    sequence: int
    clock: int
    at: int
    actor: str
    instance: str
    session: str | None
    branch: str | None
    commit: str | None
    verb: str
    reverts: str | None
    format: int
    changes: list[Change]


def numbers(store: Store, project: str) -> list[int]:
    """Of all a project's operations, in an order that is the same in every store and puts causes first."""
    query = "SELECT n FROM operation WHERE project = ? AND replica != ? ORDER BY clock, uid"
    return store.column(query, [project, LOCAL])


def read(store: Store, numbers: list[int]) -> Iterator[Operation]:
    columns = ", ".join(f'"{name}"' for name in COLUMNS)
    for start in range(0, len(numbers), _BATCH):
        wanted = [json.dumps(numbers[start : start + _BATCH])]
        rows = store.run(f"SELECT project, {columns} FROM json_each(?) CROSS JOIN operation ON n = value", wanted)
        changes = store.run(
            "SELECT operation, record, replaces, fields FROM json_each(?) CROSS JOIN operation ON operation.n = value "
            "CROSS JOIN change ON operation = uid ORDER BY operation, change.n",
            wanted,
        )
        by_operation = {uid: list(own) for uid, own in groupby(changes, key=lambda row: row[0])}
        for project, *values in rows:
            operation: Any = dict(zip(COLUMNS, values, strict=True))
            operation["changes"] = [
                Change(
                    record=operation["origin"] if uid == project else uid, replaces=replaces, fields=json.loads(fields)
                )
                for _, uid, replaces, fields in by_operation.get(operation["uid"], ())
            ]
            yield operation
