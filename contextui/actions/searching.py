"""A search by a caller that has no background indexer: a command or a script."""

from typing import Any

from contextui.core import usage
from contextui.core.workspace import Workspace
from contextui.model.vocabulary import SEARCH_MODES, choose
from contextui.recall import by_meaning, reranking
from contextui.recall import search as recalling
from contextui.recall.meaning.models import Progress


def search(
    space: Workspace, text: str, *, mode: str, deep: bool, progress: Progress | None = None, **choices: Any
) -> recalling.Results:
    """It first fetches the models that it needs, and counts its best hits as read."""
    if deep:
        reranking.prepare(space, progress)
    if choose("mode", mode, SEARCH_MODES) != "words":
        by_meaning.prepare(space, progress)
    found = recalling.search(space, text, mode=mode, deep=deep, **choices)
    usage.record_read(space, found.best_uids)
    return found
