"""Which notes a checkpoint holds, stored so that a checkpoint costs what has changed since an earlier one.

A few are links of the checkpoint itself. More are a record of the type `note_set`, which never changes, is shared by
checkpoints of the same notes, and lists only how it differs from the set that it extends.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from contextui.model.records import Fields, StoredRecord, merged
from contextui.model.vocabulary import HOLDS
from contextui.store import merge, replay
from contextui.store.database import Store
from contextui.store.journal import Transaction
from contextui.text import lead, shorten

DROPPED = ""
"""The version of a note that an earlier set holds and this one does not."""

_MEMBER = "member"
_MOST_LINKS, _CANDIDATES = 20, 4
_MEMBERS = f"""
    WITH RECURSIVE chain (uid, depth) AS (
        SELECT ?1, 0 UNION ALL SELECT extra ->> 'extends', depth + 1 FROM chain JOIN record USING (uid)
        WHERE depth < (SELECT count(*) FROM record WHERE project = ?2 AND record = 'note_set')
    )
    SELECT target, value ->> '$' FROM chain CROSS JOIN link ON source = uid AND kind = '{_MEMBER}' {{}}
    ORDER BY depth DESC"""
# Those made elsewhere are left out, since undoing an import can take them away.
_RECENT = """
    SELECT made.uid FROM record AS made WHERE project = ?1 AND record = 'note_set' AND deleted_at IS NULL AND EXISTS (
        SELECT 1 FROM operation WHERE operation.uid = made.heads AND origin = ?1
    ) ORDER BY touched_at DESC LIMIT ?2"""


def held_versions(store: Store, checkpoint: StoredRecord, among: Collection[str] | None = None) -> dict[str, str]:
    """The version of each of its notes, by uid."""
    own = store.run("SELECT target, value ->> '$' FROM link WHERE source = ? AND kind = ?", [checkpoint.uid, HOLDS])
    versions = _members(store, checkpoint.project, checkpoint.get("note_set"), among) | dict(own)
    return {uid: version for uid, version in versions.items() if version != DROPPED}


def note_count(store: Store, checkpoint: StoredRecord) -> int:
    """How many notes it holds, without reading all of its set."""
    own = "SELECT target FROM link WHERE source = ? AND kind = ?"
    if not (uid := checkpoint.get("note_set")):
        return int(store.value(f"SELECT count(*) FROM ({own})", [checkpoint.uid, HOLDS]))
    purged = set(store.column("SELECT uid FROM record WHERE gone = 'purged'"))
    exceptions = purged.union(store.column(own, [checkpoint.uid, HOLDS]))
    size = store.value("SELECT extra ->> 'note_count' FROM record WHERE uid = ?", [uid]) or 0
    if not exceptions:
        return int(size)
    replaced = _members(store, checkpoint.project, uid, exceptions)
    return int(size) - len(replaced) + len(held_versions(store, checkpoint, exceptions).keys() - purged)


def with_note_set(action: Transaction, checkpoint: Fields) -> Fields:
    """The fields of a new checkpoint, with its links to notes moved into a set if they are many."""
    versions = StoredRecord.unsaved(checkpoint).members(HOLDS)
    # An automatic checkpoint stays on this machine, so it must make nothing that a shared one could come to need.
    if len(versions) <= _MOST_LINKS or "automatic" in checkpoint:
        return checkpoint
    rest = {name: value for name, value in checkpoint.items() if not name.startswith(f"{HOLDS}:")}
    return rest | {"note_set": _set_of(action, versions)}


def _set_of(action: Transaction, versions: Mapping[str, str]) -> str:
    store, project = action.store, action.origin.project
    base, difference = None, dict(versions)
    for uid in store.column(_RECENT, [project, _CANDIDATES]):
        members = _members(store, project, uid)
        changed = {note: version for note, version in versions.items() if members.get(note) != version}
        changed |= dict.fromkeys(members.keys() - versions.keys(), DROPPED)
        if not changed:
            return str(uid)
        if len(changed) < len(difference):
            base, difference = uid, changed
    uid = store.new_uid()
    fields = {"record": "note_set", "handle": uid, "touched_at": action.now, "extends": base}
    links = {f"{_MEMBER}:{note}": version for note, version in difference.items()}
    return action.create(uid, merged(fields | links, {"note_count": len(versions)})).uid


def _members(store: Store, project: str, note_set: str | None, among: Collection[str] | None = None) -> dict[str, str]:
    if note_set is None:
        return {}
    if among is None:
        rows = store.run(_MEMBERS.format(""), [note_set, project])
    else:
        query = _MEMBERS.format("AND target IN (SELECT value FROM json_each(?3))")
        rows = store.run(query, [note_set, project, json.dumps(list(among))])
    newest: dict[str, str] = dict(rows)
    return {uid: version for uid, version in newest.items() if version != DROPPED}


Line = str | list[str]
"""A line of a section: the user's own text, or the uid and version of the record that it quotes."""


class Sections(NamedTuple):
    summary: str
    decisions: str
    remaining: list[tuple[str, str | None]]
    """Each text, with the uid of the issue or thread that it came from."""
    remarks: str


def quote(state: StoredRecord) -> Line:
    return [state.uid, state.heads]


def held_notes(store: Store, checkpoint: StoredRecord) -> list[StoredRecord]:
    """Newest first."""
    states = records_at(store, checkpoint.project, held_versions(store, checkpoint))
    return sorted(states, key=lambda state: (state.get("touched_at"), state.uid), reverse=True)


def records_at(store: Store, project: str, wanted: Mapping[str, str]) -> list[StoredRecord]:
    """Records as they were at the given versions, less those purged since."""
    states = [
        StoredRecord(None, uid, project, wanted[uid], merge.fields_at(history, wanted[uid]))
        for uid, history in replay.histories(store, wanted).items()
    ]
    return [state for state in states if state.get("body") or state.get("title")]


def sections(store: Store, checkpoint: StoredRecord, *, cited: bool = False) -> Sections:
    """With `cited`, a drafted line starts with its note's id."""
    drafts: dict[str, list[Line]] = {
        name: checkpoint.get(f"drafted_{name}", []) for name in ("summary", "decisions", "remarks")
    }
    remaining: list[Line] = checkpoint.get("remaining", [])
    quotes = {line[0]: line[1] for lines in (*drafts.values(), remaining) for line in _quotes(lines)}
    quoted = {state.uid: state for state in records_at(store, checkpoint.project, quotes)}

    def drafted(name: str) -> list[str]:
        notes = [quoted[uid] for uid, _ in _quotes(drafts[name]) if uid in quoted]
        return [f"[{note.handle}] {_sentence(note)}" if cited else _sentence(note) for note in notes]

    return Sections(
        summary=checkpoint.get("body") or "\n\n".join(drafted("summary")),
        decisions=checkpoint.get("decisions") or _bullets(drafted("decisions")),
        remaining=[
            (line, None) if isinstance(line, str) else (quoted[line[0]].get("title"), line[0])
            for line in remaining
            if isinstance(line, str) or line[0] in quoted
        ],
        remarks=checkpoint.get("remarks") or _bullets(drafted("remarks")),
    )


def _quotes(lines: Iterable[Any]) -> list[list[str]]:
    return [line for line in lines if not isinstance(line, str)]


def _bullets(sentences: list[str]) -> str:
    return "\n".join(f"- {sentence}" for sentence in sentences)


def _sentence(note: StoredRecord) -> str:
    parts = [lead(note.get("body"))]
    for label, name in (("Why", "rationale"), ("Failed", "what_failed"), ("Worked", "what_worked")):
        if note.get(name):
            parts.append(f"{label}: {shorten(lead(note.get(name)), 200)}")
    return " · ".join(parts)
