"""Turning an incoming record into stored fields: secrets masked, and everything fitted within the limits."""

import json
import re
from typing import Any, NamedTuple

from contextui.errors import BadInput
from contextui.exchange.incoming import Batch, Incoming
from contextui.memory import fields
from contextui.memory.workspace import Workspace
from contextui.store.records import Fields
from contextui.text import shorten
from contextui.vocabulary import MAX_BODY_BYTES, MAX_TAGS, MAX_TITLE_LENGTH

_LINES = ("title", "name", "key", "source", "channel")
_CUT_NOTICE = "\n\n[Cut at the limit of 1 MB when imported.]"


class Cleaned(NamedTuple):
    source: Incoming
    fields: Fields
    """All but its links, whose targets are only known under the write lock."""


def clean(space: Workspace, batch: Batch, record: Incoming) -> Cleaned | None:
    """None, and a finding, for a record that nothing can make acceptable."""
    masked = space.masked_secrets
    try:
        return Cleaned(record, _fields(space, batch, record, record.values, record.tags))
    except BadInput:
        pass
    try:
        values, tags = _fitted(space, batch, record)
        space.masked_secrets = masked
        return Cleaned(record, _fields(space, batch, record, values, tags))
    except BadInput as error:
        space.masked_secrets = masked
        batch.skipped.add(f"row that cannot be stored: {error}", record)
        batch.left_out.add(record.identity)
        return None


def _fields(space: Workspace, batch: Batch, record: Incoming, values: dict[str, Any], tags: list[str]) -> Fields:
    found = fields.clean(space, record.record, values)
    if record.stored:
        found |= fields.masked_json(space, "field", record.stored)
    if tags:
        found |= fields.retagged(None, add=fields.tags(space, tags))
    found |= {
        "external_id": record.external_id and fields.line(space, "id", record.external_id),
        "actor": (record.actor and fields.line(space, "author", record.actor)) or batch.format,
        "created_at": record.created_at,
        "updated_at": record.updated_at,
        "closed_at": record.closed_at,
        "touched_at": record.touched_at
        or ((record.closed_at or record.created_at) if record.record == "issue" else record.updated_at),
    }
    return {name: value for name, value in found.items() if value is not None}


def _fitted(space: Workspace, batch: Batch, record: Incoming) -> tuple[dict[str, Any], list[str]]:
    """Values and tags that break no limit. What does not fit goes to the metadata while there is room."""
    given = [record.values, record.tags, record.actor, record.stored]
    values, tags, actor, record.stored = _valid_unicode(batch, record, given)
    record.actor = actor and shorten(actor, MAX_TITLE_LENGTH)
    overflow: dict[str, Any] = {}
    has_metadata = "metadata" in fields.FIELDS[record.record]
    for name, value in values.items():
        if not isinstance(value, str):
            continue
        if len(value.encode()) > MAX_BODY_BYTES:
            value = values[name] = _cut(value)
            batch.skipped.add(f"the end of a {name.replace('_', ' ')} over 1 MB", record)
        if name in _LINES and len(value.strip()) > MAX_TITLE_LENGTH:
            # Masked first, since half a secret has no shape to be known by.
            values[name] = shorten(fields.long_text(space, name, value.strip()) or "", MAX_TITLE_LENGTH)
            overflow[f"full_{name}"] = value
            whole = "; whole in metadata" * has_metadata
            batch.mapped.add(f"{name} over {MAX_TITLE_LENGTH} characters → shortened{whole}", record)
    parts = list(dict.fromkeys(part for tag in tags for part in tag.split(",")))
    kept = [tag for tag in parts if len(tag) <= MAX_TITLE_LENGTH][:MAX_TAGS]
    if len(kept) < len(parts):
        overflow["more_tags"] = [tag for tag in parts if tag not in kept]
        batch.mapped.add("tags over the limits → metadata", record)
    if has_metadata and (metadata := (values.get("metadata") or {}) | overflow):
        values["metadata"] = _within_size(batch, record, metadata)
    return values, kept


def _valid_unicode(batch: Batch, record: Incoming, value: Any) -> Any:
    try:
        text = json.dumps(value, ensure_ascii=False)
    except RecursionError:
        raise BadInput("It is nested too deeply.") from None
    mended, count = re.subn("[\ud800-\udfff]", "\ufffd", text)
    if count:
        batch.mapped.add("invalid Unicode → replacement character", record)
    return json.loads(mended, parse_constant=str)


def _cut(text: str) -> str:
    """At a space if one is near, so as not to split a secret."""
    start = text.encode()[: MAX_BODY_BYTES - len(_CUT_NOTICE)].decode(errors="ignore")
    return start[:-1000] + re.sub(r"\s\S*$", "", start[-1000:]) + _CUT_NOTICE


def _within_size(batch: Batch, record: Incoming, metadata: dict[str, Any]) -> dict[str, Any]:
    for name in sorted(metadata, key=lambda name: -len(json.dumps(metadata[name]))):
        if len(json.dumps(metadata)) <= MAX_BODY_BYTES:
            break
        del metadata[name]
        batch.skipped.add("a field that would take the metadata over 1 MB", record, name)
    return metadata
