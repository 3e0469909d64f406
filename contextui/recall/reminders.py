"""What an agent is told about a file that it is about to edit."""

import json
from collections.abc import Sequence
from contextlib import suppress

from contextui.core import usage
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, StoreError
from contextui.model.items import Note
from contextui.recall import gists, why
from contextui.recall.why import Entry, places
from contextui.recall.why.places import Place
from contextui.store import meta_keys
from contextui.store.handles import derived_uid

MOST_BYTES = 1_500
_MOST_RECORDS, _MOST_FILES, _MOST_CONVERSATIONS = 4, 10, 30


def reminder(space: Workspace, conversation: str, paths: Sequence[str], replaced: str = "") -> str | None:
    """What cites the files, and has not been told in this conversation. `replaced` is the text that will change."""
    name = _name(space, conversation)
    told = _told(space).get(name, [])
    found: dict[str, tuple[str, Entry]] = {}
    for path in paths[:_MOST_FILES]:
        with suppress(BadInput):
            place = _place(space, places.relative(space, path), replaced)
            found |= {e.item.uid: (place.path, e) for e in why.cited(space, place) if _is_news(e, told)}
    text = "contextui remembers this about the code being edited; its `why` tool has more."
    said: list[str] = []
    for uid, (path, entry) in list(found.items())[:_MOST_RECORDS]:
        if len((longer := f"{text}\n{_line(path, entry)}").encode()) <= MOST_BYTES or not said:
            text = longer.encode()[:MOST_BYTES].decode(errors="ignore")
            said.append(uid)
    if not said:
        return None
    _keep(space, name, [*told, *said])
    usage.record_read(space, said)
    return text


def forget(space: Workspace, conversation: str) -> None:
    """After a compaction, the agent no longer has what it was told."""
    if (name := _name(space, conversation)) in _told(space):
        _keep(space, name, [])


def _name(space: Workspace, conversation: str) -> str:
    return derived_uid(conversation or space.actor.instance)


def _told(space: Workspace) -> dict[str, list[str]]:
    return dict(json.loads(space.store.get_meta(meta_keys.TOLD + space.project) or "[]"))


def _keep(space: Workspace, name: str, uids: list[str]) -> None:
    with suppress(StoreError), space.store.transaction(timeout=0.1, durable=False):
        others = [pair for pair in _told(space).items() if pair[0] != name]
        space.store.set_meta(meta_keys.TOLD + space.project, json.dumps([*others[-_MOST_CONVERSATIONS:], (name, uids)]))


def _place(space: Workspace, path: str, replaced: str) -> Place:
    content = (places.read(space, path) or "").replace("\r\n", "\n") if replaced else ""
    if not replaced or content.count(replaced) != 1:
        return Place(path)
    first = content.count("\n", 0, content.index(replaced)) + 1
    return Place(path, first, first + replaced.rstrip("\n").count("\n"))


def _is_news(entry: Entry, told: list[str]) -> bool:
    item = entry.item
    is_minor = isinstance(item, Note) and (item.expired or item.kind in ("progress", "scratch", "trace"))
    return item.uid not in told and entry.section != "replaced" and (entry.section == "dead_end" or not is_minor)


def _line(path: str, entry: Entry) -> str:
    item, facts = entry.item, [entry.section.replace("_", " "), f"{path}: {entry.ties[0].text}"]
    if isinstance(item, Note):
        facts += ["that code has changed since"] * item.drifted + [f"on unmerged {item.branch}"] * item.unmerged
    details = "".join(f" · {label}: {gists.flat(text, 140)}" for label, text in entry.details)
    return f"- [{item.id}] {gists.flat(item.title, 140)}{details} ({gists.flat('; '.join(facts), 200)})"
