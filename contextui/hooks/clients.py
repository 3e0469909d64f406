"""What agent clients send to a hook on standard input, and the form in which each takes a reply."""

import json
import os
import re
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any, NamedTuple, TextIO

from contextui.errors import BadInput
from contextui.text import quoted

MAX_INPUT_BYTES = 16_000_000
_WAIT_SECONDS = 0.4
_GEMINI_EVENTS = ("BeforeAgent", "AfterTool", "PreCompress")


class Payload(NamedTuple):
    """The JSON object that a client sent."""

    fields: dict[str, Any]
    fault: str | None = None
    """Why the input could not be read, if it could not."""
    client: str = "claude-code"

    def text(self, *path: str) -> str:
        """Return the text at a path of field names, in snake or camel case, or "" if there is none."""
        value: Any = self.fields
        for name in path:
            camel = re.sub(r"_(\w)", lambda match: match[1].upper(), name)
            value = value.get(name, value.get(camel)) if isinstance(value, dict) else None
        return value.encode(errors="replace").decode() if isinstance(value, str) else ""

    @property
    def folder(self) -> str:
        roots = self.fields.get("workspace_roots")
        named = (self.fields.get("cwd"), *(roots if isinstance(roots, list) else ()))
        return next((folder for folder in named if folder and isinstance(folder, str)), ".")

    @property
    def conversation(self) -> str:
        return self.text("conversation_id") or self.text("session_id")

    @property
    def subagent(self) -> str:
        return self.text("agent_id")

    @property
    def borrower(self) -> str | None:
        """The client, if the input is plainly from one that also runs the hooks in Claude Code's settings."""
        return "cursor" if "cursor_version" in self.fields else "vscode" if self.text("source") == "new" else None

    @property
    def may_come_twice(self) -> bool:
        """Whether the client may run both its own hook and Claude Code's for one event."""
        return self.borrower is not None and bool(self.conversation)


def read_payload(stream: TextIO | None) -> Payload:
    """Read one JSON object. Return as soon as it is complete, since a client may leave the pipe open."""
    chunks: SimpleQueue[bytes] = SimpleQueue()
    received = bytearray()
    if stream is not None and not stream.isatty():
        Thread(target=_pump, args=(stream, chunks), daemon=True).start()  # Windows cannot poll a pipe.
        deadline = monotonic() + _WAIT_SECONDS
        with suppress(Empty):
            while (left := deadline - monotonic()) > 0 and (chunk := chunks.get(timeout=left)):
                received += chunk
                if len(received) > MAX_INPUT_BYTES:
                    return Payload({}, f"Standard input is over the limit of {MAX_INPUT_BYTES // 1_000_000} MB.")
                if chunk.rstrip().endswith(b"}") and (fields := _object(received)) is not None:
                    return Payload(fields)
    if (fields := _object(received)) is not None:
        return Payload(fields)
    return Payload({}, f"Standard input {'is not a' if received.strip() else 'had no'} JSON object.")


def _pump(stream: TextIO, chunks: "SimpleQueue[bytes]") -> None:
    size = 0
    with suppress(OSError, ValueError):
        # Reading through the stream would hold its lock, which Python needs in order to exit.
        while size <= MAX_INPUT_BYTES and (chunk := os.read(stream.fileno(), 1 << 20)):
            size += len(chunk)
            chunks.put(chunk)
    chunks.put(b"")


def _object(received: bytearray) -> dict[str, Any] | None:
    try:
        value = json.loads(received.decode(json.detect_encoding(received), errors="replace"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


class Client(NamedTuple):
    """How much text a client accepts from a hook, and in what form."""

    most_bytes: int = 10_000
    """The default is Claude Code's limit, which also serves for clients that publish none."""
    is_flat: bool = False

    def reply(self, event: str, context: str) -> str:
        nested = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}
        return json.dumps({"additional_context": context} if self.is_flat else nested)


CLIENTS = {
    "claude-code": Client(),
    "codex": Client(most_bytes=8_000),  # About 2,500 tokens, and ids take more tokens than prose does.
    "cursor": Client(is_flat=True),
    "gemini": Client(),
    "opencode": Client(),
    "vscode": Client(),
}


def identify(name: str | None, payload: Payload) -> str:
    """Return the name of the client that runs a hook: the given one, or else the one that its input suggests."""
    if name is not None and name not in CLIENTS:
        raise BadInput(f"There is no client {quoted(name)}. Use one of: {', '.join(CLIENTS)}.")
    if known := payload.borrower or name:
        return known
    if payload.text("hook_event_name") in _GEMINI_EVENTS:
        return "gemini"
    return "codex" if "turn_id" in payload.fields or ".codex" in payload.text("transcript_path") else "claude-code"
