"""A project's past conversations and commits, in a SQLite file of its own that is never synced or exported.

Its texts are masked before they get here. FTS5 is beyond Peewee and the rest is small, so its queries are SQL text.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from contextui.errors import Action, NextStep, StoreError
from contextui.paths import PAST_DIR, create_private
from contextui.store import sqlite
from contextui.store.sqlite import Connection

_TIMEOUT_SECONDS = 5
_WORDS = "content = '', contentless_delete = 1, tokenize = 'porter ascii'"
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS state (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS transcript (
    place TEXT PRIMARY KEY, client TEXT NOT NULL, folder TEXT NOT NULL, is_ours INTEGER NOT NULL,
    changed_at INTEGER NOT NULL, stamp TEXT, cursor TEXT, conversation INTEGER, skipped_lines INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS transcript_conversation ON transcript (conversation);
CREATE TABLE IF NOT EXISTS conversation (
    n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, client TEXT NOT NULL, folder TEXT NOT NULL,
    branch TEXT, title TEXT NOT NULL DEFAULT '', prompts INTEGER NOT NULL DEFAULT 0,
    started_at INTEGER NOT NULL DEFAULT 0, ended_at INTEGER NOT NULL DEFAULT 0, secret_marks TEXT
);
CREATE INDEX IF NOT EXISTS conversation_end ON conversation (ended_at);
CREATE TABLE IF NOT EXISTS turn (
    n INTEGER PRIMARY KEY AUTOINCREMENT, conversation INTEGER NOT NULL, key TEXT NOT NULL, kind TEXT NOT NULL,
    at INTEGER NOT NULL, is_learned INTEGER NOT NULL DEFAULT 0, is_final INTEGER NOT NULL DEFAULT 0, text TEXT NOT NULL,
    UNIQUE (conversation, key)
);
CREATE INDEX IF NOT EXISTS turn_order ON turn (conversation, kind, at);
CREATE INDEX IF NOT EXISTS turn_edit ON turn (text, at) WHERE kind = 'edit';
CREATE VIRTUAL TABLE IF NOT EXISTS turn_words USING fts5 (text, {_WORDS});
CREATE TABLE IF NOT EXISTS git_commit (
    n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, authored_at INTEGER NOT NULL, author TEXT NOT NULL,
    reverts TEXT, is_learned INTEGER NOT NULL DEFAULT 0, subject TEXT NOT NULL, body TEXT NOT NULL, paths TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS git_commit_time ON git_commit (authored_at);
CREATE INDEX IF NOT EXISTS git_commit_reverts ON git_commit (reverts) WHERE reverts IS NOT NULL;
CREATE INDEX IF NOT EXISTS git_commit_subject ON git_commit (subject, authored_at);
CREATE TABLE IF NOT EXISTS skipped_commit (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS renamed_path (
    git_commit INTEGER NOT NULL, old TEXT NOT NULL, new TEXT NOT NULL, PRIMARY KEY (git_commit, old)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS renamed_path_old ON renamed_path (old);
CREATE VIRTUAL TABLE IF NOT EXISTS commit_words USING fts5 (subject, body, paths, {_WORDS});
PRAGMA user_version = 1;
"""
"""A row of `turn_words` or `commit_words` has the `n` of its turn or commit. `paths` is a JSON list.

`transcript` also lists those of other projects, so that they are not opened again. Its `stamp` is None until it has
been read to its end. A turn `is_final` once a purge has erased text from it, so that no later reading brings that back.
"""


class PastFile(Connection):
    """The file is created at the first query. If it is found damaged, it is discarded and read again."""

    def __init__(self, home: Path, project: str, unmerged: Callable[[], Mapping[str, str]] = dict) -> None:
        super().__init__(home / PAST_DIR / f"{project}.db", _TIMEOUT_SECONDS)
        self.unmerged = cache(unmerged)
        """Returns the branch of each commit that is not in the history of the caller's HEAD, by the commit's id."""

    def get_state(self, name: str) -> Any:
        return self.value("SELECT value FROM state WHERE name = ?", [name])

    def set_state(self, name: str, value: str | int | None) -> None:
        self.run("REPLACE INTO state VALUES (?, ?)", [name, value])

    def wipe_deleted_text(self) -> bool:
        """Remove all trace of deleted text from the file and its log. Return False if a reader kept the log in use."""
        for table in ("turn_words", "commit_words"):
            self.run(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
        self.run("VACUUM")
        return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")

    def discard(self) -> None:
        """Close the file and delete it."""
        self.close()
        for ending in ("", "-wal", "-shm"):
            with suppress(OSError):
                self.path.with_name(self.path.name + ending).unlink()

    def _connect(self) -> sqlite.RawConnection:
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        create_private(self.path)
        connection = self._connect_to(str(self.path), "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
        if not connection.execute_scalar("PRAGMA user_version"):
            connection.execute_simple(f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {_SCHEMA} COMMIT")
        return connection

    def _store_error(self, failure: Exception) -> StoreError:
        if sqlite.is_damage(failure):
            self.discard()
            step = NextStep("{} reads what is still on this machine again.", Action("index"))
            return StoreError(f"{self.path} was damaged, and has been discarded.", step)
        return super()._store_error(failure)
