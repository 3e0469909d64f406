"""What each sort of record must have, and may point to. Every change is held to it, so readers rely on it."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from contextui.model import vocabulary as words
from contextui.store.database import Store
from contextui.store.purges import KEPT_FIELDS
from contextui.store.records import Fields
from contextui.text import quoted


class _Sort(NamedTuple):
    texts: tuple[str, ...]
    choices: Mapping[str, Collection[str]]
    """It must have these and the texts."""
    targets: Mapping[str, Collection[str]] = {}
    """For each pointer and kind of link that it may have, the sorts that it may lead to."""


_SORTS = {
    "note": _Sort(
        ("body",),
        {"kind": words.NOTE_KINDS},
        {"scope": ("session", "branch"), **dict.fromkeys(("superseded_by", "caused_by", "conflicts_with"), ("note",))},
    ),
    "thread": _Sort(("title",), {"kind": words.THREAD_KINDS, "status": ("open", "closed", "archived")}),
    "plan": _Sort(("title",), {"status": words.PLAN_STATUSES}),
    "issue": _Sort(
        ("title",),
        {"kind": words.ISSUE_TYPES, "status": words.ISSUE_STATUSES},
        {"plan": ("plan",), "parent": ("issue",), "blocked_by": ("issue",)},
    ),
    "checkpoint": _Sort(
        ("title",),
        {},
        {"parent": ("checkpoint",), "previous": ("checkpoint",), "holds": ("note",), "note_set": ("note_set",)},
    ),
    "note_set": _Sort(("note_count",), {}, {"extends": ("note_set",), "member": ("note",)}),
    "session": _Sort(("title",), {"status": words.SESSION_STATUSES}),
    "branch": _Sort(("title",), {"status": ("active", "merged", "abandoned")}),
    "project": _Sort(("title", "prefix"), {}),
}
_LEADING = frozenset(name for sort in _SORTS.values() for name in sort.targets)
_QUOTING = {
    "remaining": ("issue", "thread"),
    **dict.fromkeys(("drafted_summary", "drafted_decisions", "drafted_remarks"), ("note",)),
}


def first_fault(store: Store, changes: Iterable[tuple[str, str, Fields, bool]]) -> tuple[str, str] | None:
    """Of changes, each as its record's uid and type, its fields and whether it makes the record: a uid and a fault."""
    known: dict[str, str] = {}
    leads: list[tuple[str, str, Collection[str]]] = []
    for uid, record, fields, is_making in changes:
        if found := fault(record, fields, is_making=is_making):
            return uid, found
        if fields.get("record", record) != record:
            return uid, "it is made twice, as two types of record"
        known[uid] = record
        leads += ((uid, *target) for target in targets(record, fields))
    if others := list({target for _, target, _ in leads} - known.keys()):
        query = "SELECT uid, record FROM record WHERE uid IN (SELECT value FROM json_each(?))"
        known |= dict(store.run(query, [json.dumps(others)]))
    for uid, target, allowed in leads:
        if target in known and known[target] not in allowed:
            return uid, f"it leads to a record of the type {known[target]}, not {' or '.join(allowed)}"
    return None


def fault(record: str, change: Fields, *, is_making: bool) -> str | None:
    """Why a record of that sort cannot have the change."""
    if (sort := _SORTS.get(record)) is None:
        return f"{quoted(record)} is no sort of record"
    if record == "project" and (change.get("gone") == "purged" or (is_making and "title" not in change)):
        return "a project cannot be purged whole"
    if is_making and change.keys() <= KEPT_FIELDS:  # A purge has blanked it.
        return None
    for name in (*sort.texts, *sort.choices):
        if (is_making or name in change) and not change.get(name):
            return f"the {record} would have no {name}"
        if name in sort.choices and name in change and change[name] not in sort.choices[name]:
            return f"{quoted(change[name])} is no {record}'s {name}"
    for name, kind in _leading(tuple(change)):
        is_allowed = kind in sort.targets or kind in ("session", *_QUOTING) or (name == "key" and record == "note")
        if change[name] is not None and not is_allowed:
            return f"no {record} has {kind}"
    return None


def targets(record: str, change: Fields) -> Iterator[tuple[str, Collection[str]]]:
    """The uid of each record that a faultless change leads to, and the sorts that it may be of."""
    allowed = _SORTS[record].targets
    for name, kind in _leading(tuple(change)):
        if not (value := change[name]):
            continue
        if kind in allowed or kind == "session":
            yield name[len(kind) + 1 :] if name != kind else value, allowed.get(kind, ("session",))
        elif name in _QUOTING:
            yield from ((line[0], _QUOTING[name]) for line in value if isinstance(line, list))


@lru_cache(maxsize=256)
def _leading(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """The fields that may lead to another record, and the key, each with its kind. Bulk changes repeat their names."""
    kinds = ((name, name.partition(":")[0]) for name in names)
    return [(name, kind) for name, kind in kinds if kind in _LEADING or kind == "session" or name in ("key", *_QUOTING)]
