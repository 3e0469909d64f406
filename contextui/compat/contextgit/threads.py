"""Listing, closing and restoring threads."""

from collections.abc import Sequence

from contextui.clock import local_time
from contextui.compat.wording import line
from contextui.core.knowledge import threads, usage
from contextui.core.work import assignments, claims
from contextui.core.work.claims import Claim
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.mcp.tools import Tool, choice, flag, text
from contextui.model.items import Thread

_MOST_LISTED = 100


def manage(
    space: Workspace,
    filter: str,
    close: str | None = None,
    close_subject: str | None = None,
    restore: str | None = None,
    restore_all_stale: bool = False,
) -> str:
    if sum(map(bool, (close, close_subject, restore, restore_all_stale))) > 1:
        raise BadInput("Give at most one of close, close_subject, restore and restore_all_stale. Nothing was done.")
    if subject := close or close_subject:
        return _listed(space, "Closed", threads.close(space, [subject]))
    if restore or restore_all_stale:
        wanted = [restore] if restore else threads.listing(space, state="stale").uids
        return _listed(space, "Restored", threads.restore(space, wanted)) if wanted else "No thread is stale."
    usage.record_read(space)
    # ContextGit archives a thread on closing it.
    found = (
        threads.listing(space, "status:archived,closed") if filter == "archived" else threads.listing(space, "", filter)
    )
    return _listed(space, f"Threads, {filter}", found)


def entry(thread: Thread, held: Sequence[Claim]) -> str:
    claim = assignments.claim_on(thread, held) if thread.state != "closed" else None
    facts = f"{thread.state}, {thread.kind}, {local_time(thread.touched_at)}"
    return f"- [{thread.id}] {line(thread.title)} ({facts}{f', claimed by {line(claim.claimed_by)}' if claim else ''})"


def _listed(space: Workspace, heading: str, found: Sequence[Thread]) -> str:
    held = claims.listing(space)
    rest = [f"And {len(found) - _MOST_LISTED:,} older; context_search finds them."] * (len(found) > _MOST_LISTED)
    return "\n".join([f"{heading}: {len(found):,}", *(entry(one, held) for one in found[:_MOST_LISTED]), *rest])


TOOLS = (
    Tool(
        "project_memory_threads",
        "List threads, or close or restore them. At most one action a call.",
        {
            "filter": choice(("all", "stale", "expired-watch", "live", "archived"), default="all"),
            "close": text("A handle"),
            "close_subject": text("A thread's subject"),
            "restore": text("A handle. The thread is live again, and its clock restarts"),
            "restore_all_stale": flag("Expired watches stay as they are"),
        },
        manage,
    ),
)
