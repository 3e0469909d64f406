"""Putting one journal together from several copies of it, any of which may have holes."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby, pairwise
from operator import itemgetter

from contextui.model.fields import is_uid
from contextui.model.records import Fields
from contextui.store import erasure, handles, journal, operations, withdrawal
from contextui.store.database import Store
from contextui.store.journal import Origin
from contextui.store.salvage import DamagedStore, NamedRow

_SYSTEM, _LOST = "system", operations.PLACEHOLDER
_LOCAL_TABLES = ("folder", "local", "claim", "original", "summary", "use", "reader", "stretch", "alias")
_GAPS = """
    SELECT project, replica, origin, before + 1, sequence, clock, at FROM (
        SELECT *, lag(sequence, 1, 0) OVER (PARTITION BY project, replica, origin ORDER BY sequence) AS before
        FROM operation WHERE replica != ?
    ) WHERE sequence > before + 1"""
_PROJECTS_NEVER_MADE = """
    SELECT project FROM (SELECT DISTINCT project FROM operation)
    WHERE NOT EXISTS (SELECT 1 FROM change WHERE record = project AND replaces = '')"""


class Reassembly:
    """Fills an empty store, inside one transaction of the caller's."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._seen: set[str] = set()
        """Operations of which something could be read, in some copy."""
        self.in_last_copy: set[str] = set()

    def add_operations(self, wreck: DamagedStore) -> int:
        """Those that are new and whole. Returns how many that were."""
        found = {
            row["uid"]: row
            for row in wreck.numbered("operation")
            if all(is_uid(row[name]) for name in ("uid", "project", "origin"))
            and all(type(row[name]) is int for name in ("sequence", "clock", "at", "format"))
            and all(type(row[name]) is str for name in ("replica", "actor", "instance", "verb"))
        }
        self.in_last_copy = set(found)
        wanted = found.keys() - set(self._store.column("SELECT uid FROM operation"))
        whole, in_part = set(), set()
        for uid, changes, has_neighbours in _runs_of_changes(wreck):
            if uid in wanted and uid not in whole and _are_all(wreck, changes, has_neighbours=has_neighbours):
                self._insert("change", changes)
                whole.add(uid)
            elif is_uid(uid):
                in_part.add(uid)
        whole |= {uid for uid in wanted - whole - in_part if _changed_nothing(wreck, found[uid])}
        self._insert("operation", (row for uid, row in found.items() if uid in whole))
        self._seen |= wanted | in_part
        return len(whole)

    def add_local_tables(self, wreck: DamagedStore, *, prevailing: bool) -> None:
        """Where copies differ, the first to be added stands, unless a later is `prevailing`."""
        for table in _LOCAL_TABLES:
            rows = wreck.named(table)
            if table == "folder":
                known = set(self._store.run("SELECT token, project FROM folder WHERE path IS NULL"))
                rows = (row for row in rows if row["path"] or (row["token"], row["project"]) not in known)
            self._insert(table, rows, "REPLACE" if prevailing else "IGNORE")
        if prevailing:  # An older copy's may have been taken in since.
            self._insert("set_aside", wreck.named("set_aside"))

    def finish(self) -> int:
        """Make the store usable. Returns how many operations are known to be lost."""
        store = self._store
        torn = store.value(
            "SELECT count(*) FROM json_each(?) WHERE value NOT IN (SELECT uid FROM operation)",
            [json.dumps([*self._seen])],
        )
        self._drop_withdrawn()
        lost = max(int(torn), self._fill_gaps())
        for table in ("operation", "change"):
            if store.value(f"SELECT max(n) > count(*) FROM {table}"):
                withdrawal.close_gaps(store, table, 1)
        store.run("UPDATE use SET dependents = 0")  # The rebuild counts them.
        erasure.reapply_all(store)
        journal.rebuild(store)
        if lost:  # The next sync then compares the whole journal, and so fetches what the remote still has.
            store.run("UPDATE local SET value = '{}' WHERE name LIKE 'agreed:%'")
        return lost

    def remake_projects(self) -> None:
        """Those of which nothing says what they were. Their records would be out of reach without them."""
        store = self._store
        for project in store.column(_PROJECTS_NEVER_MADE):
            with journal.transaction(store, Origin(project, _SYSTEM, _SYSTEM), "project.create") as transaction:
                fields: Fields = {"record": "project", "title": "recovered", "prefix": "RECO"}
                transaction.create(project, fields | {"handle": handles.new_handle(store, project)})
            journal.write_histories(store, project, journal.histories(store, [project]))

    def _drop_withdrawn(self) -> None:
        """An older copy may still have the operations of an import that was undone since."""
        store = self._store
        withdrawn = {*store.column("SELECT operation FROM set_aside WHERE undo IS NOT NULL")} - self.in_last_copy
        changed = {uid for operation in withdrawn for uid in journal.changed_by(store, operation)}
        for uid, history in journal.histories(store, changed).items():
            dropped = withdrawal.with_followers(history, withdrawn)
            store.run_many("DELETE FROM change WHERE record = ? AND operation = ?", ((uid, one) for one in dropped))
        store.run_many("DELETE FROM operation WHERE uid = ?", ([uid] for uid in withdrawn))

    def _insert(self, table: str, rows: Iterable[NamedRow], on_conflict: str = "IGNORE") -> None:
        """A row keeps its number unless another has it, so that cursors and automatic backups stay valid."""
        columns = self._store.run('SELECT name, "notnull" FROM pragma_table_info(?)', [table])
        names, required = [name for name, _ in columns], [name for name, is_required in columns if is_required]
        values = [f"?{place}" for place in range(1, len(names) + 1)]
        if names[0] == "n":
            values[0] = f"nullif(?1, (SELECT n FROM {table} WHERE n = ?1))"
        self._store.run_many(
            f"INSERT OR {on_conflict} INTO {table} ({', '.join(map(json.dumps, names))}) VALUES ({', '.join(values)})",
            ([row.get(name) for name in names] for row in rows if all(row.get(name) is not None for name in required)),
        )

    def _fill_gaps(self) -> int:
        """With empty operations, since a remote takes nothing that follows a gap."""
        blank = {"n": None, "actor": _SYSTEM, "instance": _SYSTEM, "verb": _LOST, "format": operations.FORMAT}
        rows = [
            blank
            | {"uid": self._store.new_uid(), "project": project, "replica": replica, "origin": origin}
            | {"sequence": sequence, "clock": clock - (end - sequence), "at": at}
            for project, replica, origin, start, end, clock, at in self._store.run(_GAPS, [operations.LOCAL])
            for sequence in range(start, end)
        ]
        self._insert("operation", rows)
        return len(rows)


def _runs_of_changes(wreck: DamagedStore) -> Iterator[tuple[str, list[NamedRow], bool]]:
    """An operation's changes have consecutive numbers. With each run comes whether no hole is in it or touches it."""
    rows = (row for row in wreck.numbered("change") if type(row["clock"]) is int)
    runs = (list(run) for _, run in groupby(rows, key=itemgetter("operation")))
    before = 0
    for run, following in pairwise(chain(runs, [[]])):
        last = run[-1]["n"]
        is_closed = following[0]["n"] == last + 1 if following else "change" not in wreck.cut_short
        yield run[0]["operation"], run, is_closed and last == before + len(run)
        before = last


def _are_all(wreck: DamagedStore, changes: list[NamedRow], *, has_neighbours: bool) -> bool:
    """Damage can hide rows without an error, so the index is asked too."""
    if not all(is_uid(row["record"]) and type(row["replaces"]) is str and _is_object(row["fields"]) for row in changes):
        return False
    numbers, indexed = {row["n"] for row in changes}, wreck.changes_of(changes[0]["operation"])
    return indexed == numbers or (has_neighbours and (indexed or set()) <= numbers)


def _changed_nothing(wreck: DamagedStore, operation: NamedRow) -> bool:
    """As against having lost its changes."""
    could_be_empty = operation["reverts"] or operation["verb"] == _LOST
    is_mark = operation["replica"] == operations.LOCAL
    return is_mark or wreck.is_sound or (could_be_empty and wreck.changes_of(operation["uid"]) == set())


def _is_object(fields: object) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(fields, str) and isinstance(json.loads(fields), dict)
    return False
