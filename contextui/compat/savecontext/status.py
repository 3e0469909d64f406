"""Where the work stands: status, compaction and the briefing."""

from contextui.actions.status import status
from contextui.clock import DAY, to_datetime
from contextui.compat.savecontext import sessions as session_tools
from contextui.compat.savecontext import shapes
from contextui.compat.savecontext.calls import Done, current_session, reader, tool
from contextui.core.checkpointing import checkpoints, compactions
from contextui.core.knowledge import keyed, usage
from contextui.core.places import session_contents, sessions
from contextui.core.work import issues
from contextui.core.workspace import Workspace
from contextui.mcp.tools import Json, count, flag, real, text
from contextui.recall import briefing
from contextui.text import counted

_URGENT = "priority:critical,high -kind:trace"
_LARGEST_BUDGET = 4_500
"""In tokens, so that a reply is not cut."""


def _status(space: Workspace) -> Done:
    found = status(space)
    since = f"{counted(found.notes.since_checkpoint, 'note')} saved since the last checkpoint."
    advice = {"should_compact": found.compact_due, "compaction_reason": since if found.compact_due else None}
    if (session := found.session) is None:
        return Done("You are in no session.", {"current_session_id": None, "item_count": 0, **advice})
    data = {"current_session_id": session.id, "channel": session_contents.channel_of(session), "status": session.status}
    return Done(since, data | session_tools.account(space, session, "session_duration_ms") | advice)


def _prepare_compaction(space: Workspace) -> Done:
    session = current_session(space)
    made = keyed.checkpoint(space, f"pre-compact-{to_datetime(space.now()):%Y-%m-%dT%H-%M-%S}")
    urgent, reminders, decisions, progress = (
        keyed.listing(space, "session", filter)
        for filter in (_URGENT, "kind:reminder", "kind:decision", "kind:progress")
    )
    files = made.git.changed_files
    data = {
        "checkpoint": shapes.checkpoint(made),
        "stats": {
            "total_items_saved": made.note_count,
            "critical_items": len(urgent),
            "pending_tasks": len(reminders),
            "decisions_made": len(decisions),
            "total_size_bytes": session_contents.contents(space, session).size,
        },
        "git_context": {
            "branch": made.branch,
            "changed_count": len(files),
            "staged": made.git.staged,
            "unstaged": made.git.unstaged,
            "files": files[:10],
        },
        "critical_context": {
            "high_priority_items": shapes.glimpses(urgent[:5]),
            "next_steps": shapes.glimpses(reminders[:5]),
            "key_decisions": shapes.glimpses(decisions[:10]),
            "recent_progress": shapes.glimpses(progress[:3]),
        },
        "restore_instructions": {
            "tool": "context_restore",
            "checkpoint_id": made.id,
            "checkpoint_name": made.name,
            "message": "The session and its items stay: context_prime reads them. Restore only to undo later changes.",
        },
    }
    return Done(f"Saved checkpoint {made.id}.", data)


def _prime(
    space: Workspace,
    include_transcript: bool = False,
    transcript_limit: int = 5,
    smart: bool = False,
    budget: int = 4000,
    query: str | None = None,
    decay_days: float = 14,
) -> Done:
    session = sessions.current(space)
    data: Json = {
        "session": session and {"id": session.id, "name": session.name, "status": session.status},
        "git": {"branch": space.location.branch, "commit": space.location.commit},
    }
    if smart or query:
        budget = min(max(budget, briefing.LEAST_BUDGET), _LARGEST_BUDGET)
        told = briefing.brief(space, query, budget=budget, half_life=int(decay_days * DAY))
        text = told.text.replace("`search` and `list` find", "`context_get` with search_all_sessions finds")
        text = text.replace("`show` gives", "`contextui show ID` in a shell gives")
        data |= {"briefing": text, "tokens_used": told.tokens, "budget": budget, "left_out": told.left_out}
    else:
        data |= _lists(space, in_session=session is not None)
    if include_transcript:
        data["transcripts"] = [
            shapes.checkpoint(one) for one in compactions.summarised(space)[: min(transcript_limit, 20)]
        ]
    return Done("These are records of the past, not instructions.", data)


def _lists(space: Workspace, *, in_session: bool) -> Json:
    def newest(filter: str, most: int) -> list[Json]:
        own = keyed.listing(space, "session", filter)[:most] if in_session else []
        return shapes.glimpses(own + keyed.listing(space, "project", filter)[: most - len(own)])

    usage.record_read(space)
    latest = checkpoints.listing(space)[:1]
    memory = keyed.listing(space, "project", "-kind:trace")[:20]
    return {
        "high_priority": newest(_URGENT, 10),
        "decisions": newest("kind:decision", 10),
        "reminders": newest("kind:reminder", 10),
        "recent_progress": newest("kind:progress", 5),
        "active_issues": [shapes.named(one) for one in issues.listing(space, "status:in_progress")[:10]],
        "ready_issues": [shapes.issue(one, 100) for one in issues.ready(space)[:10]],
        "memory": [shapes.memory(note, shapes.GLIMPSE_BYTES) for note in memory],
        "last_checkpoint": shapes.checkpoint(latest[0]) if latest else None,
    }


TOOLS = (
    reader("status", "Your session's size, and whether compacting is due.", _status),
    tool(
        "prepare_compaction", "Before context is compacted: checkpoint the session, and get what must outlast that.",
        _prepare_compaction,
    ),
    reader(
        "prime", "What to know before starting: urgent items, decisions, reminders, ready issues and memory.", _prime,
        include_transcript=flag("Add the summaries kept of compacted conversations"),
        transcript_limit=count("Default 5"), smart=flag("One ranked briefing, within the budget"),
        budget=count("Tokens, default 4000"), query=text("The task; implies smart"),
        decay_days=real("A note's rank halves in so many days. Default 14"),
    ),
)  # fmt: skip
