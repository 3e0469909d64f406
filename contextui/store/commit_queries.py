"""Queries for the commits that records were saved at, and a local cache of answers from git.

The cache is not journaled. It keeps facts that git forgets when reflogs expire or `git gc` runs. Entries are JSON,
grouped by topic. Most of this runs whenever notes are loaded, so it is SQL text.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from contextui.errors import StoreError
from contextui.store import meta_keys
from contextui.store.database import Store
from contextui.store.models import Operation

_pending: dict[tuple[str, str], str] = {}
"""Entries that could not be written because the store was busy, by store path and name. Reads see them too."""


def cached(store: Store, topic: str, keys: Iterable[str]) -> dict[str, Any]:
    """Return the cached values of those of the keys that have one."""
    names = [f"{meta_keys.GIT}{topic}:{key}" for key in keys]
    query = "SELECT name, value FROM local WHERE name IN (SELECT value FROM json_each(?))"
    found: dict[str, str] = dict(store.run(query, [json.dumps(names)]))
    found |= {name: text for name in names if (text := _pending.get((str(store.path), name)))}
    return {name.partition(":")[2]: json.loads(text) for name, text in found.items()}


def cached_text(store: Store, topic: str, key: str) -> str | None:
    """Return one cached value as JSON text, without parsing it."""
    name = f"{meta_keys.GIT}{topic}:{key}"
    return _pending.get((str(store.path), name)) or store.get_meta(name)


def cache(store: Store, *, timeout: float = 0, **topics: Mapping[str, Any]) -> None:
    """Cache entries, given as `topic={key: value}`. If the store is busy, they are written by a later call."""
    path = str(store.path)
    for topic, entries in topics.items():
        _pending.update({(path, f"{meta_keys.GIT}{topic}:{key}"): json.dumps(value) for key, value in entries.items()})
    if waiting := {key: value for key, value in _pending.copy().items() if key[0] == path}:
        with suppress(StoreError):
            with store.transaction(timeout=timeout, durable=False):
                store.run_many("REPLACE INTO local VALUES (?, ?)", ((name, v) for (_, name), v in waiting.items()))
            for key in waiting:
                _pending.pop(key, None)


def positions_since(store: Store, project: str, operation: int) -> list[tuple[str | None, str | None, int]]:
    """Return each branch and commit that operations after this number were made at, and the number of the last one."""
    query = 'SELECT branch, "commit", max(n) FROM operation WHERE project = ? AND n > ? GROUP BY 1, 2 ORDER BY 3'
    return [(branch, commit, last) for branch, commit, last in store.run(query, [project, operation])]


def positions(store: Store, project: str) -> list[tuple[str | None, str | None]]:
    """Return each branch and commit that any of the project's operations was made at."""
    query = Operation.select(Operation.branch, Operation.commit).where(Operation.project == project).distinct()
    return [(branch, commit) for branch, commit in store.run(query)]
