"""Other tools' databases for tests, with just the tables and columns that their rows name."""

import json
import sqlite3
from contextlib import closing

from contextui.actions import transfer

START = 1_700_000_000_000


def write_database(path, **tables):
    """A table without rows is given as its column names. Rows get a `created_at`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        for table, given in tables.items():
            rows = [] if isinstance(given, str) else [{"created_at": START} | row for row in given]
            columns = list(dict.fromkeys(name for row in rows for name in row)) or given.split()
            connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            values = ([row.get(name) for name in columns] for row in rows)
            connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", values)
    return path


def run_import(memory, format, path, **options):
    return transfer.import_data(memory.space, format, path, **options)


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def operations(memory):
    return memory.store.value("SELECT count(*) FROM operation")


def reasons(findings):
    return {finding.reason: finding.count for finding in findings}
