"""What a client sends a hook on standard input."""

import json
import os
import re
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any, NamedTuple, TextIO

MOST_BYTES = 16_000_000
_WAIT_SECONDS = 0.4


class Payload(NamedTuple):
    fields: dict[str, Any]
    fault: str | None = None
    """Why there are no fields."""

    def text(self, *path: str) -> str:
        """The text at a path of names, in snake or camel case; empty if anything else is there."""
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


def read(stream: TextIO | None) -> Payload:
    """Returns as soon as a whole object has come, since a client may leave the pipe open."""
    chunks: SimpleQueue[bytes] = SimpleQueue()
    received = bytearray()
    if stream is not None and not stream.isatty():
        Thread(target=_pump, args=(stream, chunks), daemon=True).start()  # Windows cannot poll a pipe.
        deadline = monotonic() + _WAIT_SECONDS
        with suppress(Empty):
            while (left := deadline - monotonic()) > 0 and (chunk := chunks.get(timeout=left)):
                received += chunk
                if len(received) > MOST_BYTES:
                    return Payload({}, f"Standard input is over the limit of {MOST_BYTES // 1_000_000} MB.")
                if chunk.rstrip().endswith(b"}") and (fields := _object(received)) is not None:
                    return Payload(fields)
    if (fields := _object(received)) is not None:
        return Payload(fields)
    return Payload({}, f"Standard input {'is not a' if received.strip() else 'had no'} JSON object.")


def _pump(stream: TextIO, chunks: "SimpleQueue[bytes]") -> None:
    size = 0
    with suppress(OSError, ValueError):
        # Not through the stream, whose lock Python needs to exit.
        while size <= MOST_BYTES and (chunk := os.read(stream.fileno(), 1 << 20)):
            size += len(chunk)
            chunks.put(chunk)
    chunks.put(b"")


def _object(received: bytearray) -> dict[str, Any] | None:
    try:
        value = json.loads(received.decode(json.detect_encoding(received), errors="replace"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
