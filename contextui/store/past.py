"""A project as it was at one point in its journal, as a separate store in memory.

It is filled by SQL text, since the statements copy between two attached databases.
"""

import threading
from typing import NamedTuple

from contextui.model.records import StoredRecord
from contextui.store import fts, merge, records, replay, sqlite
from contextui.store.database import Store
from contextui.store.models import Operation, Record

_COPY_OPERATIONS = "INSERT INTO operation SELECT * FROM present.operation WHERE project = ?1 AND clock <= ?2"
# A record that has not changed since is copied as it is, which is many times faster than replaying its history.
_COPY_UNCHANGED_RECORDS = """
    INSERT INTO record SELECT * FROM present.record WHERE project = ?1 AND (gone = 'purged' OR uid NOT IN (
        SELECT DISTINCT change.record FROM present.operation
        CROSS JOIN present.change ON change.operation = operation.uid
        WHERE operation.clock > ?2 AND operation.project = ?1
    ))"""
_COPY_CHANGES = "INSERT INTO change SELECT * FROM present.change WHERE +operation IN (SELECT uid FROM main.operation)"
_COPY_LINKS = "INSERT INTO link SELECT * FROM present.link WHERE source IN (SELECT uid FROM main.record)"
_NOT_COPIED = "SELECT DISTINCT record FROM change WHERE record NOT IN (SELECT uid FROM record)"


class PastStore(Store):
    """A store with a project's operations up to a logical `clock`, in which the time stands at `moment`.

    It has only what is journaled: no claims, drift, reads or vectors. A record that was purged later is purged here
    too. Nothing of it is written to a file. Not thread-safe.
    """

    def __init__(self, present: Store, project: str, clock: int, moment: int) -> None:
        from contextui.store import migrations

        vars(self).update(vars(present))
        self.clock = lambda: moment
        self._thread = threading.local()
        try:
            self.run_script(migrations.creation_script())
            self.run("ATTACH ? AS present", [str(present.path)])
            self.run("BEGIN")  # So that everything is read from one state of the present.
            self._fill(project, clock)
            self.run("COMMIT")
            self.run("DETACH present")
        except BaseException:
            self.close()
            raise

    def index_words(self) -> None:
        """Fill the full-text index, which only a search needs."""
        if self.run("SELECT 1 FROM stems LIMIT 1"):
            return
        live = self.column(Record.select(Record.uid).where(Record.deleted_at.is_null()))
        with self.transaction():
            fts.index(self, records.where(self, "uid", *live, without="holds"))

    def _fill(self, project: str, clock: int) -> None:
        self.run(_COPY_OPERATIONS, [project, clock])
        self.run(_COPY_UNCHANGED_RECORDS, [project, clock])
        self.run(_COPY_CHANGES)
        self.run(_COPY_LINKS)
        for uid, history in replay.histories(self, self.column(_NOT_COPIED)).items():
            fields = merge.fold(history)
            records.write(self, StoredRecord(None, uid, project, merge.heads(history), fields), fields)

    def _inode(self) -> int:
        return 0  # It has no file, so no recovery can replace it.

    def _new_connection(self) -> tuple[sqlite.Connection, bool]:
        return self._connect_to(":memory:", "PRAGMA temp_store = MEMORY"), False


class Write(NamedTuple):
    """When and where in git an operation was made."""

    clock: int
    at: int
    branch: str | None
    commit: str | None


def writes(store: Store, project: str) -> list[Write]:
    """Return all of a project's operations except its creation, oldest first."""
    query = Operation.select(Operation.clock, Operation.at, Operation.branch, Operation.commit).where(
        Operation.project == project, Operation.verb != "project.create"
    )
    return [Write(*row) for row in store.run(query.order_by(Operation.clock))]
