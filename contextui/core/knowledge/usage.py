"""What has been read, and whether each stretch of work read memory before it wrote. None of it is journaled."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from contextui.clock import local_date, to_datetime
from contextui.core.workspace import Workspace
from contextui.errors import StoreError

_COUNT = (
    "INSERT INTO use SELECT uid, project, 1, ?, 0 FROM record "
    "WHERE uid IN (SELECT value FROM json_each(?)) AND +record = 'note' "
    "ON CONFLICT DO UPDATE SET reads = reads + 1, read_at = excluded.read_at, home = excluded.home"
)


@dataclass(frozen=True)
class ReadFirst:
    """Of the `total` stretches that wrote, how many read first. One is a session or, outside one, an agent's run."""

    count: int
    total: int


def record_read(space: Workspace, uids: Iterable[str] = ()) -> None:
    """The caller has consulted memory, and been shown these records. It gives up rather than wait or fail."""
    if not space.project:
        return
    store, attendance, now = space.store, space.attendance, space.now()
    with suppress(StoreError), store.transaction(timeout=0, durable=False):
        store.run("REPLACE INTO reader VALUES (?, ?)", [attendance, now])
        store.run(_COUNT, [now, json.dumps(list(uids))])


def read_first(space: Workspace) -> ReadFirst:
    query = "SELECT coalesce(sum(read_first), 0), count(*) FROM stretch WHERE project = ?"
    return ReadFirst(*space.store.run(query, [space.project])[0])


def latest_stretches(space: Workspace, limit: int) -> list[tuple[datetime, bool]]:
    """When each began, and whether it read first. Oldest first."""
    query = "SELECT began_at, read_first FROM stretch WHERE project = ? ORDER BY began_at DESC LIMIT ?"
    return [(to_datetime(at), bool(read)) for at, read in reversed(space.store.run(query, [space.project, limit]))]


def settle_read_first(space: Workspace) -> bool:
    """Record it now, as a first write would, unless one has. An actor who is only a name has a stretch a day."""
    with space.action("read") as action:
        origin = action.origin
        day = f"@{local_date(action.now)}" if origin.instance == origin.actor else ""
        stretch = origin.session or origin.instance + day
        space.begin_stretch(stretch, action.now)
        return bool(session_read_first(space, stretch))


def session_read_first(space: Workspace, session: str) -> bool | None:
    """For a session's uid. None before its first write."""
    found = space.store.value("SELECT read_first FROM stretch WHERE project = ? AND name = ?", [space.project, session])
    return None if found is None else bool(found)


def record_past(space: Workspace, stretches: Mapping[int, bool]) -> None:
    """Another tool's count of whether memory was read first, by the moment that each stretch began."""
    rows = ((space.project, f"imported:{moment}", read, moment) for moment, read in stretches.items())
    space.store.run_many("INSERT OR IGNORE INTO stretch VALUES (?, ?, ?, ?)", rows)
