"""Queries on the commits in a `PastFile`."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from contextui.clock import to_datetime
from contextui.model.past import PastCommit
from contextui.store import fts
from contextui.store.past_file import PastFile
from contextui.store.records import derived_uid

_AMONG = "IN (SELECT value FROM json_each(?1))"
_ADD = """
    INSERT INTO git_commit (id, authored_at, author, reverts, subject, body, paths, is_learned) VALUES (
        ?1, ?2, ?3, ?4, ?5, ?6, ?7,
        EXISTS (SELECT 1 FROM git_commit WHERE subject = ?5 AND authored_at = ?2 AND is_learned)
            OR EXISTS (SELECT 1 FROM state WHERE name = ?8)
    ) RETURNING n"""
_INDEX_WORDS = "REPLACE INTO commit_words (rowid, subject, body, paths) VALUES (?, ?, ?, ?)"
_LINK_REVERTS = """
    UPDATE git_commit AS revert SET reverts = coalesce(
        (SELECT id FROM git_commit WHERE id > revert.reverts AND id < revert.reverts || 'g'),
        (SELECT id FROM git_commit WHERE subject = substr(revert.subject, 9, length(revert.subject) - 9)
            AND revert.subject GLOB 'Revert "*"' AND authored_at <= revert.authored_at ORDER BY authored_at DESC),
        reverts
    ) WHERE reverts IS NOT NULL AND NOT EXISTS (SELECT 1 FROM git_commit WHERE id = revert.reverts)"""
_COPIES = """
    git_commit AS own CROSS JOIN git_commit AS copy
    ON (copy.subject, copy.authored_at, copy.paths) = (own.subject, own.authored_at, own.paths)"""
"""Pairs each commit with itself, and with the copies of it that a rebase or a cherry-pick made."""
_MAX_REVERT_DEPTH = 8


class NewCommit(NamedTuple):
    """A commit to add, with its texts masked."""

    id: str
    authored_at: int
    author: str
    reverts: str | None
    subject: str
    body: str
    paths: list[str]
    renames: Mapping[str, str]
    """The new path for each old one."""


def add(file: PastFile, commits: Sequence[NewCommit], skipped: Collection[str]) -> None:
    """Add commits, and remember the ids of the `skipped` ones as read.

    A commit counts as learned from if one with its author time and subject did, as before a rebase.
    """
    words, renames = [], []
    for commit in commits:
        paths = json.dumps(commit.paths, ensure_ascii=False)
        number = file.value(_ADD, [*commit[:6], paths, _learned_mark(commit.authored_at, commit.subject)])
        words.append((number, *_words(commit.subject, commit.body, commit.paths)))
        renames += [(number, old, new) for old, new in commit.renames.items()]
    file.run_many(_INDEX_WORDS, words)
    file.run_many("INSERT INTO renamed_path VALUES (?, ?, ?)", renames)
    file.run_many("INSERT INTO skipped_commit VALUES (?)", ([id] for id in skipped))


def drop(file: PastFile, ids: Collection[str]) -> None:
    """Remove commits. Those that were learned from pass that on to their rewritten versions, present or future."""
    dropped, values = f"FROM git_commit WHERE id {_AMONG}", [json.dumps(list(ids))]
    for authored_at, subject in file.run(f"SELECT authored_at, subject {dropped} AND is_learned", values):
        file.set_state(_learned_mark(authored_at, subject), None)
        file.run("UPDATE git_commit SET is_learned = 1 WHERE subject = ? AND authored_at = ?", [subject, authored_at])
    file.run(f"DELETE FROM commit_words WHERE rowid IN (SELECT n {dropped})", values)
    file.run(f"DELETE FROM renamed_path WHERE git_commit IN (SELECT n {dropped})", values)
    file.run(f"DELETE {dropped}", values)
    file.run(f"DELETE FROM skipped_commit WHERE id {_AMONG}", values)


def rewrite_message(file: PastFile, number: int, subject: str, body: str) -> None:
    paths = file.value(
        "UPDATE git_commit SET subject = ?, body = ? WHERE n = ? RETURNING paths", [subject, body, number]
    )
    file.run(_INDEX_WORDS, [number, *_words(subject, body, json.loads(paths))])


def link_reverts(file: PastFile) -> None:
    """Find the commits that reverts name by a short id, or by an id from before a rebase."""
    file.run(_LINK_REVERTS)


def unread(file: PastFile, ids: Collection[str]) -> set[str]:
    """Return those of the ids that have been neither added nor skipped."""
    query = """
        SELECT value FROM json_each(?)
        WHERE value NOT IN (SELECT id FROM git_commit) AND value NOT IN (SELECT id FROM skipped_commit)"""
    return set(file.column(query, [json.dumps(list(ids))]))


def read_ids(file: PastFile) -> set[str]:
    """Return the ids of all commits that have been added or skipped."""
    return set(file.column("SELECT id FROM git_commit UNION ALL SELECT id FROM skipped_commit"))


def count(file: PastFile, *, with_skipped: bool = False) -> int:
    skipped = file.value("SELECT count(*) FROM skipped_commit") if with_skipped else 0
    return int(file.value("SELECT count(*) FROM git_commit") + skipped)


def numbered(file: PastFile, numbers: Collection[int]) -> dict[int, PastCommit]:
    return _where(file, f"n {_AMONG}", json.dumps(list(numbers)))


def with_id_prefix(file: PastFile, prefix: str, limit: int = 10) -> list[PastCommit]:
    """Return the commits whose id starts with a prefix, or is it."""
    return list(_where(file, "id >= ?1 AND id < ?1 || 'g' LIMIT ?2", prefix.lower(), limit).values())


def recent_paths(file: PastFile, commits: int) -> list[list[str]]:
    """Return the paths of each of the latest commits, newest first."""
    rows = file.column("SELECT paths FROM git_commit ORDER BY authored_at DESC, n LIMIT ?", [commits])
    paths: list[list[str]] = json.loads(f"[{','.join(rows)}]")
    return paths


def later_names(file: PastFile, path: str) -> list[str]:
    """Return the names that a file has had since it had this one."""
    query = """
        WITH RECURSIVE name (path) AS (SELECT ? UNION SELECT new FROM renamed_path, name WHERE old = path)
        SELECT path FROM name"""
    return file.column(query, [path])[1:]


def old_copies(file: PastFile) -> dict[int, str]:
    """Return the ids, by number, of the unmerged commits that have a copy in HEAD's history, as after a rebase."""
    query = f"SELECT own.n, own.id FROM {_COPIES} WHERE own.id {_AMONG} AND copy.id NOT {_AMONG}"
    return dict(file.run(query, [json.dumps(list(file.unmerged()))])) if file.unmerged() else {}


def _where(file: PastFile, condition: str, *values: object) -> dict[int, PastCommit]:
    query = f"SELECT n, id, author, authored_at, subject, body, paths, reverts FROM git_commit WHERE {condition}"
    found = {}
    for n, id, author, at, subject, body, paths, reverts in file.run(query, values):
        fate = reverts, _reverted_by(file, id), file.unmerged().get(id)
        found[n] = PastCommit(id, author, to_datetime(at), subject, body, json.loads(paths), *fate)
    return found


def _reverted_by(file: PastFile, id: str, depth: int = _MAX_REVERT_DEPTH) -> str | None:
    """Return the commit that reverts this one or a copy of it, unless it was reverted in turn.

    A commit in HEAD's history is not reverted by one outside it.
    """
    query = (
        f"SELECT revert.id FROM {_COPIES} CROSS JOIN git_commit AS revert ON revert.reverts = copy.id WHERE own.id = ?"
    )
    reverts, unmerged = file.column(query, [id]) if depth else [], file.unmerged()
    counted = (revert for revert in reverts if id in unmerged or revert not in unmerged)
    return next((revert for revert in counted if not _reverted_by(file, revert, depth - 1)), None)


def _words(subject: str, body: str, paths: Sequence[str]) -> list[str]:
    return [fts.searchable(text) for text in (subject, body, " ".join(paths))]


def _learned_mark(authored_at: int, subject: str) -> str:
    """Return the name of a state. It is a hash, so that nothing is left of a message that was rewritten."""
    return f"learned commit {derived_uid(str(authored_at), subject)}"
