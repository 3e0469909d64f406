"""Keeping the index of commits in step with the repository.

The index is to hold the commits that are reachable from the *tips*: the local branches and the worktrees' HEADs. Every
tip, and every parent of a commit that has been read, is either read or in the *frontier*, from which reading goes on.
"""

import json
import re
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from contextui import markdown
from contextui.clock import SECOND
from contextui.core import secrets
from contextui.core.workspace import Workspace
from contextui.git import commits, history
from contextui.git.commits import Commit
from contextui.model.client_text import without_client_tags
from contextui.model.vocabulary import Progress
from contextui.store import past_commits
from contextui.store.past_file import PastFile
from contextui.text import shorten

MAX_PATHS = 200
"""How many of a commit's paths are kept."""

_STATE = "commits"
_BATCH, _BATCH_IN_PASSING = 1000, 100
_MAX_RENAMES, _NAME_LENGTH, _SUBJECT_LENGTH, _BODY_LENGTH = 5000, 100, 300, 8000
_LAST_SECOND = 2**37
"""Git accepts later dates than Python can show."""

_DEFAULT_MERGE = r"Merge (?:(?:remote-tracking )?branch(?:es)? '|tag '|commit '|pull request #\d+ from |\S+ into \S+$)"
_CONFLICTS = r"(?m)^(?:# ?)?Conflicts:$|^#?\t.*"
_REVERTS = r"(?m)^This reverts commit ([0-9a-f]{7,64})\b"
_TRAILER = r"(?im)^(?:[a-z-]{1,30}-(?:by|id)|cc): .*\n?|^\W{0,4}Generated with \[.*\n?"


class _Position(NamedTuple):
    """How far the reading has come."""

    fingerprint: int | None
    tips: list[str]
    cut_off: list[str]
    frontier: list[str]


def catch_up(space: Workspace, file: PastFile, deadline: float | None, progress: Progress | None = None) -> bool:
    """Read new commits, newest first, until a `time.monotonic` deadline. Return whether none is left.

    One batch is read even if the deadline has passed, so that repeated calls get to the end.
    """
    directory, _, common_dir, _, head = space.location
    if common_dir is None:
        return True
    position = _position(file)
    if position.fingerprint != history.fingerprint(common_dir) or (head and head not in position.tips):
        while not _follow_tips(directory, common_dir, file):
            pass
        position = _position(file)
    total = history.count(directory, position.tips) if progress and position.frontier else 0
    while position.frontier:
        if progress:
            progress("Reading commits", min(past_commits.count(file, with_skipped=True), total), total)
        is_in_passing = deadline is not None and deadline - monotonic() < 1
        if not _read_batch(directory, file, position, _BATCH_IN_PASSING if is_in_passing else _BATCH):
            return False
        position = _position(file)
        if position.frontier and deadline is not None and monotonic() > deadline:
            return False
    if progress and total:
        progress("Reading commits", total, total)
    return True


def message(commit: Commit) -> tuple[str, str]:
    """Return a commit's subject and body: masked, cut to length, and without trailers such as `Co-Authored-By`."""
    # Masking comes before the cut, which could leave half of a secret that is no longer recognised.
    subject, _, body = without_client_tags(_masked(f"{commit.subject}\n{commit.body}")).partition("\n")
    return shorten(subject, _SUBJECT_LENGTH), markdown.abridged(re.sub(_TRAILER, "", body).strip(), _BODY_LENGTH)


def author_time(commit: Commit) -> int:
    return min(max(commit.authored, 0), _LAST_SECOND) * SECOND


def _position(file: PastFile) -> _Position:
    stored = file.get_state(_STATE)
    return _Position(*json.loads(stored)) if stored else _Position(None, [], [], [])


def _follow_tips(directory: Path, common_dir: Path, file: PastFile) -> bool:
    """Drop what is no longer reachable, and add the new tips to the frontier. Return False if another process wrote."""
    old, fingerprint = _position(file), history.fingerprint(common_dir)
    if (tips := history.tips(directory, common_dir)) is None:
        return True
    new = _Position(fingerprint, sorted(tips), sorted(history.cut_off(common_dir)), [])
    left, is_recut = set(old.tips) - set(new.tips), old.tips and old.cut_off != new.cut_off
    gone = history.reachable(directory, left, without=new.tips) if left else set()
    deepened: set[str] = set()
    if gone is None or is_recut:  # Git cannot tell what has gone, as after it has pruned an old tip.
        if (kept := history.reachable(directory, new.tips)) is None:
            return True
        gone = {*past_commits.read_ids(file), *old.frontier} - kept
        deepened = (set(old.cut_off) - set(new.cut_off)) & kept
    with file.transaction():
        if _position(file) != old:
            return False
        past_commits.drop(file, gone | deepened)
        _save(file, new, {*old.frontier, *new.tips, *deepened} - gone)
    return True


def _read_batch(directory: Path, file: PastFile, position: _Position, size: int) -> bool:
    """Read the newest commits behind the frontier. Return False if git cannot."""
    listed = commits.log(directory, position.frontier, f"-{size}")
    unread = past_commits.unread(file, listed)
    skipped = {id for id in unread if _is_plain_merge(listed[id])}
    # Where a shallow clone ends, git shows every file as new.
    changes = history.changes(directory, unread - skipped - set(position.cut_off))
    added = [_cleaned(one, changes.get(id, [])) for id, one in listed.items() if id in unread and id not in skipped]
    with file.transaction():
        if _position(file) != position:  # Another process was quicker.
            return True
        past_commits.add(file, added, skipped)
        _save(file, position, {*position.frontier, *(parent for id in unread for parent in listed[id].parents)})
    return bool(unread)


def _save(file: PastFile, position: _Position, frontier: set[str]) -> None:
    unread = sorted(past_commits.unread(file, frontier))
    file.set_state(_STATE, json.dumps(position._replace(frontier=unread)))
    if not unread:
        past_commits.link_reverts(file)


def _is_plain_merge(commit: Commit) -> bool:
    """Return whether a commit is a merge whose message says no more than git's or GitHub's default one."""
    is_default = len(commit.parents) > 1 and re.match(_DEFAULT_MERGE, commit.subject)
    return bool(is_default) and not re.sub(_CONFLICTS, "", re.sub(_TRAILER, "", commit.body)).strip()


def _cleaned(commit: Commit, changes: list[history.Change]) -> past_commits.NewCommit:
    reverted = re.search(_REVERTS, commit.body)
    return past_commits.NewCommit(
        commit.id,
        author_time(commit),
        shorten(_masked(commit.author_name), _NAME_LENGTH),
        reverted[1] if reverted else None,
        *message(commit),
        [_masked(change.path) for change in changes[:MAX_PATHS]],
        {_masked(old): _masked(new) for new, old in changes[:_MAX_RENAMES] if old},
    )


def _masked(text: str) -> str:
    return secrets.mask(text)[0]
