"""The tool `list`."""

from collections.abc import Callable, Sequence

from contextui.clock import age, local_time
from contextui.core import edits
from contextui.core.checkpointing import checkpoints
from contextui.core.history import activity
from contextui.core.knowledge import branches, notes, threads, usage
from contextui.core.places import sessions
from contextui.core.work import claims, issues, plans
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.mcp import replies
from contextui.mcp.native import lines
from contextui.mcp.tools import Tool, number, text
from contextui.model.items import Item
from contextui.model.vocabulary import choose
from contextui.text import with_id

_RECORDS: dict[str, Callable[[Workspace, str], Sequence[Item]]] = {
    "notes": notes.listing,
    "threads": threads.listing,
    "plans": plans.listing,
    "issues": issues.listing,
    "ready": issues.ready,
    "checkpoints": checkpoints.listing,
}
_EMPTY = {
    "threads": 'No thread is live. filter="status:stale,expired-watch,closed" lists others.',
    "issues": 'No issue is unclosed. filter="status:closed" lists the closed ones.',
    "ready": 'No issue is ready. `list(what="issues")` shows what is blocked or claimed.',
}


def held(claim: claims.Claim) -> str:
    holder = "you" if claim.mine else claim.claimed_by
    return with_id(claim.issue, f"{lines.brief(claim.title)} (held by {holder} until {local_time(claim.expires_at)})")


def _claims(space: Workspace, part: slice) -> tuple[list[str], int]:
    found = claims.listing(space)
    return [f"- {held(claim)}" for claim in found[part]], len(found)


def _rows(space: Workspace, found: Sequence[Item], part: slice) -> tuple[list[str], int]:
    return [lines.row(space, item) for item in found[part]], len(found)


def _tags(space: Workspace, part: slice) -> tuple[list[str], int]:
    found = list(edits.tags_in_use(space).items())
    return [f"- {lines.brief(tag)} ({count:,})" for tag, count in found[part]], len(found)


def _log(space: Workspace, part: slice) -> tuple[list[str], int]:
    shown = [
        f"- {one.actor} {lines.brief(one.summary)} ({'undone, ' * one.undone}{age(one.at, space.now())})"
        for one in activity.log(space, part.stop - part.start, part.start)
    ]
    return shown, activity.log_length(space)


_UNFILTERED: dict[str, Callable[[Workspace, slice], tuple[list[str], int]]] = {
    "claims": _claims,
    "sessions": lambda space, part: _rows(space, sessions.listing(space), part),
    "branches": lambda space, part: _rows(space, branches.listing(space), part),
    "tags": _tags,
    "log": _log,
}
_WHAT = (*_RECORDS, *_UNFILTERED)


def browse(space: Workspace, what: str = "notes", filter: str = "", limit: int | None = None, offset: int = 0) -> str:
    what, part = choose("list", what, _WHAT), slice(offset, offset + replies.rows_wanted(limit))
    if what in _RECORDS:
        shown, total = _rows(space, _RECORDS[what](space, filter), part)
    elif filter:
        raise BadInput(f"The list of {what} takes no filter. Call again without it.")
    else:
        shown, total = _UNFILTERED[what](space, part)
    usage.record_read(space)
    return replies.page(
        shown, total, offset, "Nothing matches that filter." if filter else _EMPTY.get(what, "None yet.")
    )


LIST = Tool(
    "list",
    "Page through notes (the default; newest first) or others. ready = issues free to start.",
    {
        "what": text(choices=_WHAT),
        "filter": text(
            "Words and kind: tag: key:GLOB status: type: priority: plan: parent: branch: by: file: since:2d "
            "is:pinned|drifted|superseded|expired|deleted; a,b = either; - negates"
        ),
        "limit": number(),
        "offset": number(),
    },
    browse,
    read_only=True,
)
