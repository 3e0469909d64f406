"""The tool `save`."""

import re
from typing import Any

from contextui.actions import saving
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.mcp.native import lines
from contextui.mcp.tools import Tool, flag, text, texts
from contextui.model.vocabulary import NOTE_KINDS, SCOPES

_DEAD_END = r"dead[\s_-]*ends?|fail(?:ed|ure)"


def save(space: Workspace, body: str, **options: Any) -> str:
    if re.fullmatch(_DEAD_END, options.get("kind", "").strip(), re.IGNORECASE):
        raise BadInput(
            "A dead end is not a kind, so nothing was saved. Call again without kind, with what was tried and why it "
            "failed in what_failed, and any way round it in what_worked."
        )
    saved = saving.save(space, body, **options)
    verb = "Saved" if saved.created else "Updated"
    return "\n".join([f"{verb} {saved.note.kind} {lines.named(saved.note)}", *saved.expiry])


SAVE = Tool(
    "save",
    "Remember a decision, dead end, fact or finished step.",
    {
        "body": text("The point on line one, then why. Under 1,000 characters", required=True),
        "key": text("A name; saving to it again replaces the text"),
        "kind": text(choices=NOTE_KINDS),
        "tags": texts(),
        "priority": text("critical, high, normal or low"),
        "rationale": text(),
        "what_failed": text("What was tried or rejected, and why"),
        "what_worked": text(),
        "files": texts("Cited code: path or path:10-20"),
        "supersedes": texts("Notes that this makes untrue"),
        "caused_by": text("A note"),
        "pinned": flag("In every briefing"),
        "ttl": text("7d, never"),
        "scope": text(choices=SCOPES),
        "opens": texts("Questions to open as threads"),
        "closes": texts("Threads answered"),
        "completes": texts("Issues finished"),
    },
    save,
    always_loaded=True,
)
