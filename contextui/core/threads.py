"""Threads: open questions, and things to watch."""

from collections.abc import Sequence

from peewee import SQL, fn

from contextui.core import cleaning, filters, loading, references
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace, create
from contextui.errors import BadInput
from contextui.model.items import Thread
from contextui.model.records import Fields
from contextui.model.vocabulary import THREAD_STATES, choose
from contextui.store import conditions, records
from contextui.store.models import Record
from contextui.text import fold

DECAYED = ("stale", "expired-watch")


def open_thread(space: Workspace, title: str, *, watch: bool = False) -> Thread:
    """Open a thread, or touch the unclosed one on the same subject."""
    given = cleaning.clean(space, "thread", {"title": title})
    with space.action("thread.open") as action:
        same = [
            state
            for state in records.where(space.store, "name", fold(given["title"]))
            if (state.record, state.project) == ("thread", space.project)
            and state.live
            and state.get("status") != "closed"
        ]
        if same:
            touch = {"status": "open", "touched_at": action.now, "branch": action.origin.branch}
            thread = action.update(same[0].uid, touch)
            space.notices.add(f"Thread {thread.handle} is already on this subject; its clock starts again.")
        else:
            thread = create(action, "thread", {**given, "kind": "watch" if watch else "open", "status": "open"})
    return loading.load(space, Thread, thread.uid)


def close(space: Workspace, threads: Sequence[str], answer: str | None = None) -> list[Thread]:
    return _set(
        space,
        "thread.close",
        threads,
        {"status": "closed", **cleaning.clean(space, "thread", {"answer": answer or None})},
    )


def archive(space: Workspace, threads: Sequence[str]) -> list[Thread]:
    return _set(space, "thread.archive", threads, {"status": "archived"})


def restore(space: Workspace, threads: Sequence[str] | None = None) -> list[Thread]:
    """Make threads live and restart their clocks; with None, all that are stale or expired."""
    with space.action("thread.restore") as action:
        if threads is None:
            decayed = conditions.live(space, "thread") & conditions.thread_state(space).in_(DECAYED)
            threads = Listing.of(space, Thread, decayed).uids
            if not threads:
                space.notices.add("No thread is stale or expired.")
                return []
        return _set(space, "thread.restore", threads, {"status": "open", "touched_at": action.now})


def listing(space: Workspace, filter: str = "", state: str | None = None) -> Listing[Thread]:
    """Threads in one state, or `all`. By default the live ones, unless the filter says otherwise."""
    wanted = filters.read(space, filter)
    condition = filters.matching(space, "thread", wanted)
    by_filter = wanted.mentions("status") or wanted.mentions("is", "deleted")
    state = choose("state", state or ("all" if by_filter else "live"), (*THREAD_STATES, "all"))
    return Listing.of(
        space, Thread, condition if state == "all" else condition & (conditions.thread_state(space) == state)
    )


def counts(space: Workspace) -> dict[str, int]:
    """How many threads are in each state."""
    query = Record.select(conditions.thread_state(space), fn.count()).where(conditions.live(space, "thread"))
    return dict.fromkeys(THREAD_STATES, 0) | dict(space.store.run(query.group_by(SQL("1"))))


def _set(space: Workspace, verb: str, threads: Sequence[str], change: Fields) -> list[Thread]:
    if not threads:
        raise BadInput("Name at least one thread.")
    with space.action(verb) as action:
        uids = [action.update(s.uid, change).uid for s in references.resolve_all(space, threads, "thread")]
    return loading.load_all(space, Thread, uids)
