"""The messages that a client sends on connecting, and our answers to them, without the SDK.

Only a message that the SDK would certainly accept is recognised, and the answer is the one that the SDK would give.
"""

import json
from importlib.metadata import version
from typing import Any, NamedTuple

from contextui.mcp import listings
from contextui.mcp.tools import Json, Toolset

INITIALIZE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
"""The versions in which a client begins with `initialize`."""
STATELESS_VERSION = "2026-07-28"
"""The version in which every request names the version and the client in its `_meta` instead."""
REPLAY_ID = "contextui/replayed"
"""The id under which the SDK is given the first request again. The SDK's reply to it must not be sent."""
_MOST_BRACKETS = 100
"""The SDK's parser refuses deep nesting."""
_PREFIX = "io.modelcontextprotocol/"
_VERSION, _CLIENT, _CAPABILITIES = (_PREFIX + name for name in ("protocolVersion", "clientInfo", "clientCapabilities"))

# A shape is a type, a tuple of types, or the shapes of an object's fields. "*" stands for every other field, which is
# otherwise free, and a name ending in "!" is required. Nothing has the shape ().
_OBJECTS = {"*": dict}
_CLIENT_SHAPE = {"name!": str, "version!": str, "*": str, "icons": ()}
_CAPABILITIES_SHAPE = {
    "roots": {"listChanged": bool},
    "tasks": {"requests": {"*": _OBJECTS}, "*": dict},
    **dict.fromkeys(("sampling", "elicitation", "experimental", "extensions"), _OBJECTS),
}
_META_SHAPE = {"progressToken": (str, int), "progress_token": (), _VERSION: (), f"{_PREFIX}logLevel": ()}
_PLAIN_SHAPE = {"_meta": _META_SHAPE, "*": ()}
_INITIALIZE_SHAPE = {
    **_PLAIN_SHAPE,
    "protocolVersion!": str,
    "clientInfo!": _CLIENT_SHAPE,
    "capabilities!": _CAPABILITIES_SHAPE,
}
_STATELESS_SHAPE = {
    "_meta!": {
        **_META_SHAPE,
        f"{_VERSION}!": str,
        f"{_CLIENT}!": _CLIENT_SHAPE,
        f"{_CAPABILITIES}!": _CAPABILITIES_SHAPE,
    },
    "*": (),
}
_MESSAGE_SHAPE = {"jsonrpc!": str, "method!": str, "id": (str, int), "params": dict, "*": ()}


class Message(NamedTuple):
    """A recognised message."""

    method: str
    id: str | int | None
    """None for a notification."""
    client: str
    result: Json | None
    """None for a notification, and for `resources/list`, which needs the store."""
    replay: bytes | None
    """The line that the SDK must be given, to be in the state that this message would have put it in."""


class Handshake:
    """One connection's opening. As in the SDK, the first request decides which era of the protocol is spoken."""

    def __init__(self, toolset: Toolset) -> None:
        self._server = {"name": toolset.name, "version": version("contextui")}
        self._lists: dict[str, Json | None] = {**listings.fixed(toolset)}
        capabilities = {"tools": {"listChanged": False}}
        if toolset.prompts:
            capabilities["prompts"] = {"listChanged": False}
        if toolset.resources:
            capabilities["resources"] = {"listChanged": False, "subscribe": False}
            self._lists["resources/list"] = None
        self._greeting = {"capabilities": capabilities, "instructions": toolset.instructions}
        self._version: str | None = None
        self._client = ""

    def recognise(self, line: bytes) -> Message | None:
        """Return the client's next message, or None if it and all later ones must be left to the SDK."""
        if not (message := _parse(line)):
            return None
        method, params, is_first = message["method"], message.get("params", {}), not self._version
        if "id" not in message:
            is_ready = self._version in INITIALIZE_VERSIONS and method == "notifications/initialized"
            return Message(method, None, self._client, None, line) if is_ready and not params else None
        results: dict[str, Json | None]
        if is_first and _fits(params, _INITIALIZE_SHAPE) and params["protocolVersion"] in INITIALIZE_VERSIONS:
            self._version, self._client = params["protocolVersion"], params["clientInfo"]["name"]
            results = {"initialize": {"protocolVersion": self._version, "serverInfo": self._server, **self._greeting}}
        elif self._version in INITIALIZE_VERSIONS:
            results = {"ping": {}, **self._lists} if _fits(params, _PLAIN_SHAPE) else {}
        elif _fits(params, _STATELESS_SHAPE) and params["_meta"][_VERSION] == STATELESS_VERSION:
            self._version, self._client = STATELESS_VERSION, params["_meta"][_CLIENT]["name"]
            results = {"server/discover": {"supportedVersions": [STATELESS_VERSION], **self._greeting}, **self._lists}
        else:
            return None
        if method not in results:
            return None
        # Codex's threadId says who is asking, which `protocol` works out.
        if method == "resources/list" and (is_first or "threadId" in params.get("_meta", {})):
            return None
        replay = _line(message | {"id": REPLAY_ID}) if is_first else None
        return Message(method, message["id"], self._client, results[method], replay)

    def reply(self, request: Message, result: Json) -> bytes:
        """Return the line that answers a request."""
        if self._version == STATELESS_VERSION:
            stamp = {f"{_PREFIX}serverInfo": self._server}
            result = {**result, "resultType": "complete", "cacheScope": "private", "ttlMs": 0, "_meta": stamp}
        return _line({"jsonrpc": "2.0", "id": request.id, "result": result})

    def fault(self, request: Message) -> bytes:
        """Return the line that answers a request with an internal error."""
        return _line(
            {"jsonrpc": "2.0", "id": request.id, "error": {"code": -32603, "message": "Internal server error"}}
        )


def _parse(line: bytes) -> Json | None:
    if not line.endswith(b"\n") or line.count(b"{") + line.count(b"[") > _MOST_BRACKETS:
        return None
    try:
        message: Json = json.loads(line.decode())
        _line(message)  # Python's parser accepts lone surrogates and NaN.
    except ValueError:
        return None
    return message if _fits(message, _MESSAGE_SHAPE) and message["jsonrpc"] == "2.0" else None


def _line(message: Json) -> bytes:
    return json.dumps(message, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode() + b"\n"


def _fits(value: Any, shape: Any) -> bool:
    if not isinstance(shape, dict):
        return type(value) in (shape if isinstance(shape, tuple) else (shape,))
    if not isinstance(value, dict) or any(name.endswith("!") and name[:-1] not in value for name in shape):
        return False
    fields = {name.removesuffix("!"): part for name, part in shape.items()}
    return all(_fits(part, fields.get(name, fields.get("*", type(part)))) for name, part in value.items())
