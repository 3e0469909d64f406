"""The line between what is shared and what stays on this machine. Every operation that leaves passes through here.

What someone chose to save is shared. What contextui picked up by itself is not: automatic checkpoints with their
compaction summaries, the names of files that git does not have, unpushed commits and lines of cited files.
"""

import json
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

from contextui.model.records import Fields, StoredRecord
from contextui.store.database import Store

if TYPE_CHECKING:
    from contextui.store.operations import Operation

_STATISTICS = ("staged", "unstaged")
"""All that is shared of format 1's git state, which listed new files and unpushed commits among the others."""
_SHARED_GIT_STATE = (*_STATISTICS, "changed_files", "recent_commits")
_LOCAL_RECORDS = """
    SELECT uid FROM json_each(?) CROSS JOIN record ON uid = value
    WHERE record = 'checkpoint' AND extra ->> 'automatic' IS NOT NULL"""


def is_local_record(state: StoredRecord) -> bool:
    return state.record == "checkpoint" and "automatic" in state.fields


def local_records(store: Store, uids: Iterable[str]) -> set[str]:
    return set(store.column(_LOCAL_RECORDS, [json.dumps(list(uids))]))


def shared_part(operation: "Operation", local: Collection[str] = ()) -> "Operation":
    """An operation without its changes to the `local` records, and without the local parts of other changes."""
    return {
        **operation,
        "changes": [
            {**change, "fields": _shared_fields(change["fields"], operation["format"])}
            for change in operation["changes"]
            # Its purge is shared, since format 1 may have sent the record.
            if change["record"] not in local or change["fields"].get("gone") == "purged"
        ],
    }


def _shared_fields(fields: Fields, format: int) -> Fields:
    shared = dict(fields)
    for name, value in fields.items():
        if name == "git" and isinstance(value, dict):
            parts = _SHARED_GIT_STATE if format > 1 else _STATISTICS
            shared[name] = {part: value[part] for part in parts if part in value}
        elif isinstance(value, dict) and name.startswith("cites:") and isinstance(value.get("versions"), list):
            shared[name] = value | {"versions": list(map(_without_excerpt, value["versions"]))}
    return shared


def _without_excerpt(version: Any) -> Any:
    """Format 1 kept the cited lines of an uncommitted file with the citation."""
    return {name: part for name, part in version.items() if name != "excerpt"} if isinstance(version, dict) else version
