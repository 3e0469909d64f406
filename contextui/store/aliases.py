"""Local uids for records that two projects of this store both have.

An imported record's uid follows from its source, so that teammates who import it get one record. A store has only one
record for each uid. A second project with that record therefore keeps it under an alias, which never leaves the store.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from contextui.store.database import Store
from contextui.store.handles import derived_uid

if TYPE_CHECKING:
    from contextui.store.operations import Operation

_UID = "[0-9a-f]{32}"
_TAKEN = "SELECT uid FROM json_each(?) CROSS JOIN record ON uid = value WHERE project != ?"


def project_aliases(store: Store, project: str) -> dict[str, str]:
    """Each alias, by the uid that other stores know."""
    return dict(store.run("SELECT shared, local FROM alias WHERE project = ?", [project]))


def needed_aliases(store: Store, project: str, uids: Iterable[str]) -> dict[str, str]:
    """An alias for each of these uids that another project has. It starts as the uid does, which merging goes by."""
    taken = store.column(_TAKEN, [json.dumps(list(uids)), project])
    return {uid: uid[:16] + derived_uid(uid, project)[16:] for uid in taken}


def add_aliases(store: Store, project: str, aliases: Mapping[str, str]) -> None:
    store.run_many("INSERT OR IGNORE INTO alias VALUES (?, ?, ?)", ((project, *pair) for pair in aliases.items()))


def with_local_uids(store: Store, project: str, arriving: Sequence["Operation"]) -> list["Operation"]:
    """The operations with this store's uids. The caller holds the write lock."""
    made = (
        c["record"] for one in arriving for c in one["changes"] if not c["replaces"] and c["record"] != one["origin"]
    )
    add_aliases(store, project, needed_aliases(store, project, made))
    aliases = project_aliases(store, project)
    return [with_uids_replaced(one, aliases) for one in arriving]


def with_uids_replaced(operation: "Operation", uids: Mapping[str, str]) -> "Operation":
    """A uid may stand anywhere in a change: as its record, in a field's name or inside a value."""
    if not uids:
        return operation
    translated: Operation = json.loads(re.sub(_UID, lambda found: uids.get(found[0], found[0]), json.dumps(operation)))
    return translated
