"""Which notes a checkpoint holds, stored so that a checkpoint costs what has changed since an earlier one.

A few are links of the checkpoint itself. More are a record of the type `note_set`, which never changes, is shared by
checkpoints of the same notes, and lists only how it differs from the set that it extends.
"""

import json
from collections.abc import Collection, Mapping

from contextui.store import records
from contextui.store.database import Store
from contextui.store.journal import Transaction
from contextui.store.records import Fields, State

HOLDS = "holds"
"""The kind of link from a checkpoint to a note. Its value is the note's version, and overrides the note set's."""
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


def held(store: Store, checkpoint: State, among: Collection[str] | None = None) -> dict[str, str]:
    """The version of each of its notes, by uid."""
    own = store.run("SELECT target, value ->> '$' FROM link WHERE source = ? AND kind = ?", [checkpoint.uid, HOLDS])
    versions = _members(store, checkpoint.project, checkpoint.get("note_set"), among) | dict(own)
    return {uid: version for uid, version in versions.items() if version != DROPPED}


def count(store: Store, checkpoint: State) -> int:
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
    return int(size) - len(replaced) + len(held(store, checkpoint, exceptions).keys() - purged)


def compacted(action: Transaction, checkpoint: Fields) -> Fields:
    """The fields of a new checkpoint, with its links to notes moved into a set if they are many."""
    versions = State(None, "", "", "", checkpoint).members(HOLDS)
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
    return action.create(uid, records.merged(fields | links, {"note_count": len(versions)})).uid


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
