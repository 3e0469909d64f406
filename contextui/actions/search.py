"""Searching by words and meaning, and building the index that search by meaning needs."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, NamedTuple

from contextui.actions.arguments import check_page
from contextui.core import usage
from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.model.filters import Query
from contextui.model.vocabulary import SEARCH_MODES, Progress, choose
from contextui.recall import search as engine
from contextui.recall import semantic_search
from contextui.recall.search import DEFAULT_LIMIT, Hit, Results
from contextui.text import counted

if TYPE_CHECKING:
    from contextui.actions.past import HistorySize
    from contextui.recall.llm_summaries import Summarised
    from contextui.recall.vector_index import Indexed

__all__ = ["DEFAULT_LIMIT", "Hit", "Results"]


class IndexResult(NamedTuple):
    """The results of embedding and of summarising, each None if it is turned off, and of reading history."""

    vectors: "Indexed | None"
    summaries: "Summarised | None"
    history: "HistorySize"


def search(
    space: Workspace,
    text: str | Query,
    *,
    mode: str = "hybrid",
    threshold: float | None = None,
    deep: bool = False,
    all_projects: bool = False,
    limit: int | None = DEFAULT_LIMIT,
    offset: int = 0,
    has_indexer: bool = False,
    count_read: bool = True,
    progress: Progress | None = None,
) -> Results:
    """Find records, best first, and count the best hits as read unless `count_read` is false.

    This first downloads the search model and embeds new records, unless `has_indexer` says that a background indexer
    does so.
    """
    check_page(limit, offset)
    if deep:
        semantic_search.download_reranker(space, progress)
    if not has_indexer and choose("mode", mode, SEARCH_MODES) != "words":
        semantic_search.prepare(space, progress)
    found = engine.search(
        space,
        text,
        mode=mode,
        threshold=threshold,
        deep=deep,
        all_projects=all_projects,
        limit=limit or None,
        offset=offset,
        compare=count_read,  # A search that only previews, as someone types, writes nothing.
    )
    if count_read:
        usage.record_read(space, found.best_uids)
    return found


def embed(space: Workspace) -> int:
    """Embed the records that have no vector yet, without summarising, and return how many there were."""
    from contextui.recall.vector_index import index_all

    return index_all(space).embedded


def index(space: Workspace, progress: Progress | None = None, *, rebuild: bool = False) -> IndexResult:
    """Read history, embed records, find look-alikes and have notes summarised now, as a background indexer does.

    If embedding fails, the rest is still done. Raises an error if embedding failed, or if summarising failed before it
    wrote any summary.
    """
    from contextui.actions import past
    from contextui.recall import look_alikes, models
    from contextui.recall.llm_summaries import Endpoint, summarise_all
    from contextui.recall.vector_index import index_all

    endpoint = Endpoint.configured(space.settings)
    history, vectors, failures = past.read_all(space, progress), None, []
    try:
        if models.configured(space.settings):
            vectors = index_all(space, progress, rebuild=rebuild)
    except models.ModelUnavailable as error:
        failures.append(error.message)
    look_alikes.compare_all(space, progress)
    if endpoint is None:
        if failures:
            raise models.ModelUnavailable(failures[0])
        return IndexResult(vectors, None, history)
    summaries = summarise_all(space.store, endpoint, progress)
    if summaries.problem:
        problem = f"{summaries.problem} Extracted summaries stay for {counted(summaries.left, 'note')}."
        if summaries.written and not failures:
            space.notices.add(problem)
        else:
            failures.append(f"{problem} The vectors are up to date." if vectors else problem)
    if failures:
        raise ContextuiError(" ".join(failures))
    return IndexResult(vectors, summaries, history)


def background_indexer(space: Workspace) -> AbstractContextManager[object]:
    """Return a context in which history is read, and new records are embedded and summarised, on threads."""
    from contextui.recall.indexer import Indexer

    return Indexer(space)
