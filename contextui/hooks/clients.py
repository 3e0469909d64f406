"""How each client takes text for its model from a hook, and how much."""

import json
from typing import NamedTuple

from contextui.errors import BadInput
from contextui.hooks.payloads import Payload
from contextui.text import quoted


class Client(NamedTuple):
    most_bytes: int = 10_000
    """Claude Code's limit in characters, which serves too for clients that publish none."""
    is_flat: bool = False

    def reply(self, event: str, context: str) -> str:
        nested = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}
        return json.dumps({"additional_context": context} if self.is_flat else nested)


CLIENTS = {
    "claude-code": Client(),
    "codex": Client(most_bytes=8_000),  # About 2,500 tokens, and ids take more tokens than prose does.
    "cursor": Client(is_flat=True),
    "gemini": Client(),
    "vscode": Client(),
}


def choose(name: str | None, payload: Payload) -> Client:
    """The one named, else the one whose marks the input bears. Gemini and VS Code take what Claude Code does."""
    if name is None:
        is_codex = "turn_id" in payload.fields or ".codex" in payload.text("transcript_path")
        name = "cursor" if "cursor_version" in payload.fields else "codex" if is_codex else "claude-code"
    if name not in CLIENTS:
        raise BadInput(f"There is no client {quoted(name)}. Use one of: {', '.join(CLIENTS)}.")
    return CLIENTS[name]
