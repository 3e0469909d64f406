"""Saving, loading and searching contexts."""

from typing import Any

from contextui.actions import saving
from contextui.clock import local_time
from contextui.compat.wakeiqx.projects import PROJECT, in_project, project_names
from contextui.compat.wording import block, line
from contextui.core import loading, summaries
from contextui.core.knowledge import notes, usage, value
from contextui.core.workspace import Workspace
from contextui.mcp import replies
from contextui.mcp.tools import Json, Parameter, Tool, choice, count, flag, text
from contextui.model.items import Note
from contextui.recall import search as searching
from contextui.recall import surveys
from contextui.text import counted

_MOST = 10
_AUTHOR_TYPES = ("human", "ai-agent", "ai-compositor")
_CAUSAL = {"causedBy": "caused_by", "actionType": "action_type", "rationale": "rationale"}
_MODE = choice(
    ("historian", "prophet", "archaeologist", "minimalist", "auditor"),
    "In that order: newest or best match first; most valuable first; longest unread first; summaries only; by author",
    default="historian",
)


def save(
    space: Workspace, content: str, source: str, crossProject: bool, metadata: Json | None = None, **author: str
) -> str:
    rest = {**(metadata or {}), **author, **({"crossProject": True} if crossProject else {})}
    options: dict[str, Any] = {ours: rest.pop(theirs, None) or None for theirs, ours in _CAUSAL.items()}
    kind = "decision" if str(options["action_type"]).lower() == "decision" else None
    note = saving.save(space, content, kind=kind, source=source, metadata=rest or None, **options).note
    summary = summaries.of(space, note)
    return f"Saved.\nID: {note.id}\nSummary: {line(summary.text, 600)}\nTags: {', '.join(summary.tags)}"


def load(space: Workspace, limit: int, personality_mode: str) -> str:
    limit = min(max(limit, 1), _MOST)
    if personality_mode == "prophet":
        found = loading.load_all(space, Note, value.best(space, limit))
    elif personality_mode == "archaeologist":
        found = surveys.neglected(space, limit)
    else:
        found = notes.listing(space, "-kind:trace")[:limit]
    reply = _shaped(space, found, personality_mode) or "No contexts."
    usage.record_read(space, (note.uid for note in found))
    return reply


def search(
    space: Workspace, query: str, personality_mode: str, project: str | None = None, everywhere: bool = True
) -> str:
    if project:
        return in_project(search)(space, project, query=query, personality_mode=personality_mode, everywhere=False)
    results = searching.search(space, f"type:note {query}", limit=_MOST, all_projects=everywhere)
    found = [hit.item for hit in results.hits if isinstance(hit.item, Note)]
    uids = [note.uid for note in found]
    if personality_mode == "prophet":
        found = loading.load_all(space, Note, value.of(space, uids))
    elif personality_mode == "archaeologist":
        found = surveys.neglected(space, _MOST, uids)
    reply = _shaped(space, found, personality_mode) or "Nothing matches. Try other or fewer words."
    usage.record_read(space, results.best_uids)
    return reply


def _shaped(space: Workspace, found: list[Note], mode: str) -> str:
    digests = summaries.of_all(space, found)
    if mode == "minimalist":
        return "\n".join(f"- [{note.id}] {line(digests[note.uid].text, 600)}" for note in found)
    worth = value.of(space, (note.uid for note in found))
    names = project_names(space)
    room = replies.PAGE_BYTES // max(len(found), 1)

    def entry(note: Note) -> str:
        summary, its = digests[note.uid], worth[note.uid]
        facts = {
            "Project": names[note.project_uid],
            "Saved": f"{local_time(note.saved_at)} by {line(note.actor, 60)}",
            "Tier": its.tier,
            "Action": note.action_type,
            "Caused by": note.caused_by,
            "Score": mode == "prophet" and f"{its.value / 100:.2f} ({', '.join(its.value_reasons)})",
            "Read": mode == "archaeologist" and (counted(its.reads, "time") if its.reads else "never"),
            "Tags": line(", ".join([*note.tags, *summary.new_tags])),
        }
        heading = " · ".join([f"ID: {note.id}", *(f"{label}: {fact}" for label, fact in facts.items() if fact)])
        digest = f"\nSummary: {line(summary.text, 400)}" if summary.saves_reading else ""
        return f"{heading}{digest}\n{block(note, room)}"

    if mode != "auditor":
        return "\n\n".join(map(entry, found))
    groups: dict[str, list[str]] = {name: [] for name in (*_AUTHOR_TYPES, "unattributed")}
    for note in found:
        groups.get(str(note.metadata.get("authorType")), groups["unattributed"]).append(entry(note))
    return "\n\n".join(part for name, group in groups.items() if group for part in (f"## {name}", *group))


TOOLS = (
    Tool(
        "save_context",
        "Remember something, in full. Gives its ID, a summary and suggested tags.",
        {
            "project": PROJECT,
            "content": text("The point on the first line, then the details", required=True),
            "source": text(default="mcp"),
            "metadata": Parameter(
                "object",
                "Anything. These have a meaning: causedBy (an ID, of any project), rationale, and actionType "
                "(conversation, research, decision, file_edit or tool_use)",
            ),
            "crossProject": flag("Look for its unstated causes in other projects too", default=False),
            "authorType": choice(_AUTHOR_TYPES),
        },
        in_project(save),
    ),
    Tool(
        "load_context",
        "A project's contexts, by default the newest.",
        {"project": PROJECT, "limit": count(f"At most {_MOST}", default=1), "personality_mode": _MODE},
        in_project(load),
        read_only=True,
    ),
    Tool(
        "search_context",
        f"The {_MOST} contexts that best match, by words and meaning.",
        {"query": text(required=True), "project": text("By default all"), "personality_mode": _MODE},
        search,
        read_only=True,
    ),
)
