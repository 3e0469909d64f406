"""A project as it was at one point of its journal: a store of its own, in memory only."""

from pathlib import Path

from contextui.model.records import StoredRecord
from contextui.store import fts, merge, records, replay
from contextui.store.database import Store, _Database
from contextui.store.migrations import MIGRATIONS

# A record that has not changed since is copied as it is, which is many times faster than folding it.
_CHANGED_SINCE = """
    SELECT DISTINCT change.record FROM present.operation CROSS JOIN present.change ON change.operation = operation.uid
    WHERE operation.clock > ?2 AND operation.project = ?1"""
_COPIES = (
    "INSERT INTO operation SELECT * FROM present.operation WHERE project = ?1 AND clock <= ?2",
    "INSERT INTO record SELECT * FROM present.record "
    f"WHERE project = ?1 AND (gone = 'purged' OR uid NOT IN ({_CHANGED_SINCE}))",
)


class PastStore(Store):
    """Holds what is journaled and nothing else: no claims, drift, reads or vectors. For one thread.

    A record that has been purged is purged here too. Nothing of it is ever written to a file.
    """

    def __init__(self, present: Store, project: str, clock: int, moment: int) -> None:
        """With the operations up to `clock`, and the time standing at `moment`."""
        vars(self).update(vars(present))
        self.clock = lambda: moment
        self._database = _Database(Path(":memory:"), present.timeout)
        self._connection().execute_simple("PRAGMA temp_store = MEMORY;" + ";".join(MIGRATIONS))
        self.run("ATTACH ? AS present", [str(present.path)])
        try:
            self.run("BEGIN")  # So that all is read from one state of the present.
            self._fill(project, clock)
            self.run("COMMIT")
            self.run("DETACH present")
        except BaseException:
            self.close()
            raise

    def index_words(self) -> None:
        """Only a search needs them."""
        if self.run("SELECT 1 FROM stems LIMIT 1"):
            return
        live = self.column("SELECT uid FROM record WHERE deleted_at IS NULL")
        with self.transaction():
            fts.index(self, records.where(self, "uid", *live, without="holds"))

    def _fill(self, project: str, clock: int) -> None:
        for statement in _COPIES:
            self.run(statement, [project, clock])
        self.run("INSERT INTO change SELECT * FROM present.change WHERE +operation IN (SELECT uid FROM main.operation)")
        self.run("INSERT INTO link SELECT * FROM present.link WHERE source IN (SELECT uid FROM main.record)")
        changed = self.column("SELECT DISTINCT record FROM change WHERE record NOT IN (SELECT uid FROM record)")
        for uid, history in replay.histories(self, changed).items():
            fields = merge.fold(history)
            records.write(self, StoredRecord(None, uid, project, merge.heads(history), fields), fields)
