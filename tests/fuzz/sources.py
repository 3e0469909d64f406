"""Writing a seed, sound or damaged, where an importer can read it."""

import sqlite3
from contextlib import closing

from tests.fuzz.mutations import as_json
from tests.importing.stores import START


def write_files(folder, files):
    """Write the files. A lone surrogate becomes bytes that are not UTF-8."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode(errors="surrogatepass"))
    return folder


def write_rows(folder, rows):
    return write_files(folder, {"rows.jsonl": "".join(f"{as_json(row)}\n" for row in rows)}) / "rows.jsonl"


def write_tables(folder, tables):
    """Write a database, skipping values that are not tables or rows."""
    folder.mkdir(exist_ok=True)
    (path := folder / "source.db").unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("BEGIN")
        for table, given in tables.items():
            rows = (
                [{"created_at": START} | row for row in given if isinstance(row, dict)]
                if isinstance(given, list)
                else []
            )
            columns = list(dict.fromkeys(["created_at", *(name for row in rows for name in row)]))
            connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            values = ([_cell(row.get(name)) for name in columns] for row in rows)
            connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", values)
    return path


def _cell(value):
    return value.encode(errors="surrogatepass") if isinstance(value, str) and not value.isascii() else value
