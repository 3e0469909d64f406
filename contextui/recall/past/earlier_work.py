"""What a briefing says about the earlier work that is related to its task, and about the files that this changed."""

import re
from collections.abc import Iterator, Sequence

from contextui.clock import ago
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.model.past import LikelyFile, PastCommit, commit_source, conversation_source
from contextui.recall.formatting import quotation
from contextui.recall.past import likely_files, reading, similar_work
from contextui.recall.past.similar_work import Task, Work
from contextui.store import past_search

_RELATED = 0.5
"""The least closeness at which a commit or conversation is named."""
_MAX_COMMITS, _MAX_CONVERSATIONS = 3, 2
_TITLE_LENGTH, _PATH_LENGTH = 100, 120


def describe(space: Workspace, task: str) -> tuple[list[str], list[LikelyFile]]:
    """Return the lines about a task's earlier work, the most useful first, and its likely files, best first.

    It reads no new transcripts, since the briefing has just done that for its handover.
    """
    try:
        works, files = _find(space, task) if reading.has_past(space) else ([], {})
    except StoreError:  # The records matter more.
        return [], []
    lines = [f"Likely files: {', '.join(map(_shown_path, files))}"] if files else []
    lines += [_line(space, work) for work in _related(works)]
    return lines, [LikelyFile(path, _because(voters)) for path, voters in files.items()]


def _find(space: Workspace, text: str) -> tuple[list[Work], dict[str, list[Work]]]:
    uses_commits, uses_conversations = space.settings["history.commits"], space.settings["history.conversations"]
    if not (uses_commits or uses_conversations):
        return [], {}
    works: list[Work] = []
    words: dict[str, float] = {}
    with reading.opened(space, conversations=False) as file, file.snapshot():
        if uses_conversations:
            task, own = Task(file, "turn", text), past_search.number_of(file, reading.own_conversation(space, file))
            works, words = list(similar_work.conversations(file, task, own)), task.weights
        if uses_commits and (commits := similar_work.commits(file, task := Task(file, "commit", text))):
            works, words = works + commits, task.weights
        return works, likely_files.rank(space.root, file, works, words)


def _related(works: Sequence[Work]) -> Iterator[Work]:
    """Yield the few closest commits and conversations. A revert and a copy of a commit add nothing to it."""
    close = sorted((work for work in works if work.closeness >= _RELATED), key=lambda work: -work.closeness)
    reverts = {work.source.reverted_by for work in close if isinstance(work.source, PastCommit)}
    commit_titles: set[str] = set()
    conversation_titles: set[str] = set()
    for work in close:
        titles, most = conversation_titles, _MAX_CONVERSATIONS
        if isinstance(work.source, PastCommit):
            titles, most = commit_titles, 0 if work.source.commit in reverts else _MAX_COMMITS
        if work.title not in titles and len(titles) < most:
            titles.add(work.title)
            yield work


def _line(space: Workspace, work: Work) -> str:
    source, remarks = work.source, [ago(work.at, space.now())]
    if not isinstance(source, PastCommit):
        remarks.insert(0, source.client)
    else:
        remarks += source.caveats
    return f"{_name(work)} ({', '.join(remarks)}): {quotation(work.title, _TITLE_LENGTH)}"


def _because(voters: Sequence[Work]) -> str:
    best = max(voters, key=lambda work: work.vote)
    others = f", and {len(voters) - 1} more like it" if len(voters) > 1 else ""
    return f"Changed in {_name(best)} {quotation(best.title, _TITLE_LENGTH)}{others}"


def _name(work: Work) -> str:
    """Return the reference that `show` takes."""
    source = work.source
    return commit_source(source.commit[:7]) if isinstance(source, PastCommit) else conversation_source(source.short_id)


def _shown_path(path: str) -> str:
    """Return a path, in quotation marks if it could be read as prose."""
    return path if re.fullmatch(rf"[\w./@+-]{{1,{_PATH_LENGTH}}}", path) else quotation(path, _PATH_LENGTH)
