"""Threads: open questions, and things to watch.

An open thread goes stale, and a watch expires, as time passes and notes are saved. See `conditions.thread_state`.
"""

from collections.abc import Sequence

from contextui.core import cleaning, filters, loading, references
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace, create
from contextui.errors import BadInput
from contextui.model.items import Thread
from contextui.model.records import Fields, StoredThread
from contextui.model.vocabulary import THREAD_STATES, choose
from contextui.store import note_queries, records
from contextui.text import fold

DECAYED = ("stale", "expired-watch")
"""The states that a thread reaches by itself, without being closed."""


def open_thread(space: Workspace, title: str, *, watch: bool = False) -> Thread:
    """Open a thread. If an unclosed thread has the same title, make that thread live again instead."""
    given = cleaning.clean(space, "thread", {"title": title})
    with space.action("thread.open") as action:
        named = StoredThread.among(records.where(space.store, "name", fold(given["title"])))
        same = [one for one in named if one.project == space.project and one.live and one.status != "closed"]
        if same:
            touch = {"status": "open", "touched_at": action.now, "branch": action.origin.branch}
            thread = action.update(same[0].uid, touch)
            space.notices.add(f"Thread {thread.handle} is already on this subject; its clock starts again.")
        else:
            thread = create(action, "thread", {**given, "kind": "watch" if watch else "open", "status": "open"})
    return loading.load(space, Thread, thread.uid)


def close(space: Workspace, threads: Sequence[str], answer: str | None = None) -> list[Thread]:
    """Close threads, with the answer if there is one."""
    given = cleaning.clean(space, "thread", {"answer": answer or None})
    return _update(space, "thread.close", threads, {"status": "closed", **given})


def archive(space: Workspace, threads: Sequence[str]) -> list[Thread]:
    return _update(space, "thread.archive", threads, {"status": "archived"})


def restore(space: Workspace, threads: Sequence[str] | None = None) -> list[Thread]:
    """Make threads live again, and restart the time until they go stale.

    The default is all stale or expired threads.
    """
    with space.action("thread.restore") as action:
        if threads is None:
            threads = note_queries.threads_in_states(filters.bind(space), DECAYED)
            if not threads:
                space.notices.add("No thread is stale or expired.")
                return []
        return _update(space, "thread.restore", threads, {"status": "open", "touched_at": action.now})


def listing(
    space: Workspace, filter: str = "", state: str | None = None, *, sort: str | None = None
) -> Listing[Thread]:
    """Return the threads in one state, or in `all`. The default is `live`, unless the filter asks about status."""
    wanted = filters.bind(space, filter)
    filter_decides = wanted.query.mentions("status") or wanted.query.mentions("is", "deleted")
    state = choose("state", state or ("all" if filter_decides else "live"), (*THREAD_STATES, "all"))
    return Listing(space, Thread, note_queries.threads_in_states(wanted, None if state == "all" else [state], sort))


def counts(space: Workspace) -> dict[str, int]:
    """Return how many threads are in each state."""
    return dict.fromkeys(THREAD_STATES, 0) | note_queries.thread_counts(space)


def _update(space: Workspace, verb: str, threads: Sequence[str], change: Fields) -> list[Thread]:
    if not threads:
        raise BadInput("Name at least one thread.")
    with space.action(verb) as action:
        uids = [action.update(s.uid, change).uid for s in references.resolve_all(space, threads, "thread")]
    return loading.load_all(space, Thread, uids)
