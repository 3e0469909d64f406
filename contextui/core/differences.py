"""How two states of a record differ, in a person's words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from contextui import clock
from contextui.core import loading
from contextui.core.workspace import Workspace
from contextui.model import vocabulary
from contextui.model.records import Fields, StoredRecord
from contextui.model.vocabulary import PRIORITIES
from contextui.store import records
from contextui.text import counted

_UNSHOWN = frozenset(
    ("record", "handle", "actor", "session", "branch", "commit", "namespace", "created_at", "updated_at",
     "touched_at", "closed_at", "gone", "git", "selection", "plans", "previous", "duration_seconds",
     "drafted_summary", "drafted_decisions", "drafted_remarks", "based_on", "erased", "note_set",
     "imported_from", "imported_as")
)  # fmt: skip
_POINTERS = ("parent", "plan", "superseded_by", "caused_by", "scope")
_NAMES = {("issue", "body"): "description", ("issue", "kind"): "type", ("checkpoint", "body"): "summary"}


@dataclass(frozen=True)
class FieldChange:
    field: str
    before: str | None
    after: str | None

    @property
    def label(self) -> str:
        return self.field.replace("_", " ")


@dataclass(frozen=True)
class RecordChange:
    id: str
    record: str
    title: str
    change: str
    """`added`, `changed` or `removed`."""
    fields: list[FieldChange]


def difference(space: Workspace, before: Fields, after: Fields) -> RecordChange:
    """How two states of one record differ, as a person would put it. An absent record has no fields."""
    known = StoredRecord.unsaved(after or before)
    was, is_now = (bool(fields) and "deleted_at" not in fields for fields in (before, after))
    old = dict(_readable(space, before)) if was else {}
    new = dict(_readable(space, after)) if is_now else {}
    return RecordChange(
        id=known.handle,
        record=known.record,
        title=loading.label(known) or "(purged)",
        change="changed" if was == is_now else "added" if is_now else "removed",
        fields=[
            FieldChange(name, old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)
        ],
    )


def field_label(record: str, name: str) -> str:
    return field_name(record, name).replace("_", " ")


def field_name(record: str, name: str) -> str:
    """What a record's JSON calls a stored field."""
    kind = name.partition(":")[0]
    plural = {
        "tag": "tags",
        "cites": "files",
        vocabulary.HOLDS: "notes",
        "deleted_at": "deletion",
        "touched_at": "time",
    }
    return _NAMES.get((record, name)) or plural.get(kind, kind)


def diff_lines(change: FieldChange) -> list[tuple[str, str]]:
    """A field's change line by line, each after a sign: `-`, `+`, a space for context or `…` for a gap."""
    from difflib import unified_diff

    before, after = ((text or "").splitlines() for text in (change.before, change.after))
    lines = list(unified_diff(before, after, n=2, lineterm=""))[3:]
    return [("…", "") if line.startswith("@@") else (line[0], line[1:]) for line in lines]


def _readable(space: Workspace, fields: Fields) -> Iterator[tuple[str, str]]:
    record = fields["record"]
    sets: dict[str, Fields] = {}
    for name in sorted(fields, key=lambda name: (name not in ("title", "key"), name != "body", name)):
        kind, colon, target = name.partition(":")
        if colon:
            sets.setdefault(kind, {})[target] = fields[name]
        elif name not in _UNSHOWN:
            yield field_name(record, name), _value(space, name, fields[name])
    for kind, members in sets.items():
        if kind == vocabulary.HOLDS:
            yield "notes", counted(len(members), "note")
        elif kind == "tag":
            yield "tags", ", ".join(members.values())
        elif kind == "cites":
            yield "files", ", ".join(target + _confirmations(value) for target, value in members.items())
        elif kind not in ("attended_by", "spans", "settled", "unseen"):
            yield field_name(record, kind), _handles(space, members)


def _confirmations(citation: Any) -> str:
    count = len(citation.get("versions", ())) - 1 + ("absent" in citation) if isinstance(citation, dict) else 0
    return f" ({counted(count, 'change')} accepted)" if count > 0 else ""


def _value(space: Workspace, name: str, value: Any) -> str:
    if name in _POINTERS:
        return _handles(space, [value])
    match name:
        case "priority":
            return str(PRIORITIES[value])
        case "ttl":
            return clock.exact_lifetime(value)
        case "deferred_until":
            return clock.local_time(clock.to_datetime(value))
        case "pinned" | "automatic":
            return "yes"
        case "position":
            return f"{value:g}"
        case "remaining":
            return counted(len(value), "item")
    return value if isinstance(value, str) else records.encode(value)


def _handles(space: Workspace, uids: Iterable[str]) -> str:
    return ", ".join(
        sorted(state.handle for state in records.where(space.store, "uid", *uids, without=vocabulary.HOLDS))
    )
