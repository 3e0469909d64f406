"""What this store has learnt from git. It outlives reflogs and `git gc`, and is not journaled."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from contextui.errors import StoreError
from contextui.store import meta_keys
from contextui.store.database import Store

_unwritten: dict[tuple[str, str], str] = {}
"""What a busy store did not take, so that this process need not ask git again."""


def cached(store: Store, topic: str, keys: Iterable[str]) -> dict[str, Any]:
    names = [f"{meta_keys.GIT}{topic}:{key}" for key in keys]
    query = "SELECT name, value FROM local WHERE name IN (SELECT value FROM json_each(?))"
    found: dict[str, str] = dict(store.run(query, [json.dumps(names)]))
    found |= {name: text for name in names if (text := _unwritten.get((str(store.path), name)))}
    return {name.partition(":")[2]: json.loads(text) for name, text in found.items()}


def cached_text(store: Store, topic: str, key: str) -> str | None:
    name = f"{meta_keys.GIT}{topic}:{key}"
    return _unwritten.get((str(store.path), name)) or store.get_meta(name)


def cache(store: Store, *, timeout: float = 0, **topics: Mapping[str, Any]) -> None:
    """It gives up rather than wait or fail."""
    path = str(store.path)
    for topic, entries in topics.items():
        _unwritten.update(
            {(path, f"{meta_keys.GIT}{topic}:{key}"): json.dumps(value) for key, value in entries.items()}
        )
    if waiting := {key: value for key, value in _unwritten.copy().items() if key[0] == path}:
        with suppress(StoreError):
            with store.transaction(timeout=timeout, durable=False):
                store.run_many("REPLACE INTO local VALUES (?, ?)", ((name, v) for (_, name), v in waiting.items()))
            for key in waiting:
                _unwritten.pop(key, None)
