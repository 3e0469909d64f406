"""Serving a toolset through the MCP SDK, over standard input and output or another transport."""

import asyncio
import gc
import json
import os
import re
from asyncio import to_thread
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from contextui.actions.agents import Source
from contextui.actions.workspace import Workspace
from contextui.errors import BadInput, ContextuiError, NotFound
from contextui.mcp import listings, replies, tools
from contextui.mcp.caller import Caller, Executors
from contextui.mcp.handshake import REPLAY_ID
from contextui.mcp.tools import Resources, Tool, Toolset
from contextui.mcp.wording import for_agent
from contextui.text import did_you_mean, quoted

T = TypeVar("T")
Context = ServerRequestContext[Any]
_GRACE_SECONDS = 1.0
MAX_MESSAGE_BYTES = 16_000_000
"""Enough for a note of the largest size, however it is escaped."""
_END_BYTES = 500
_OPENCODE_CONVERSATION = "_conversation"
"""The argument that our OpenCode plugin adds to each call, since a plugin cannot set a request's `_meta`."""
_GEMINI_ORDERING = "wait_for_previous"
"""An argument that Gemini CLI adds to every tool for its own scheduling, and then passes on."""
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[\w .:/-]{1,200}")'


def build(toolset: Toolset, executors_for: Callable[[Context], Executors]) -> Server[Any]:
    """Return an SDK server for the toolset. `executors_for` returns the executors of a request's caller."""
    handlers = _Handlers(toolset, executors_for)
    offered: dict[str, Any] = {"on_list_tools": handlers.list_tools, "on_call_tool": handlers.call_tool}
    if toolset.prompts:
        offered |= {"on_list_prompts": handlers.list_prompts, "on_get_prompt": handlers.get_prompt}
    if toolset.resources:
        offered |= {
            "on_list_resources": handlers.list_resources,
            "on_list_resource_templates": handlers.list_templates,
            "on_read_resource": handlers.read_resource,
        }
    return Server(toolset.name, version=version("contextui"), instructions=toolset.instructions, **offered)


def enable_garbage_collection() -> None:
    """Set the collector up for a long-running process. The command line all but turns it off."""
    gc.freeze()
    gc.set_threshold(10_000)


class _Handlers:
    def __init__(self, toolset: Toolset, executors_for: Callable[[Context], Executors]) -> None:
        self._toolset = toolset
        self._executors_for = executors_for
        self._lists = listings.fixed(toolset)

    @property
    def _resources(self) -> Resources:
        assert self._toolset.resources
        return self._toolset.resources

    async def list_tools(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate(self._lists["tools/list"])

    async def call_tool(self, context: Context, request: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            tool = _named("tool", request.name, self._toolset.tools)
        except NotFound as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        executors, arguments = self._executors_for(context), dict(request.arguments or {})
        arguments.pop(_GEMINI_ORDERING, None)
        source = _source(context, arguments.pop(_OPENCODE_CONVERSATION, None))
        reply = await executors.run(lambda: executors.caller.call(tool, arguments, source), read_only=tool.read_only)
        return types.CallToolResult(content=[_content(replies.render(reply, self._toolset))], is_error=reply.failed)

    async def list_prompts(self, *_: object) -> types.ListPromptsResult:
        return types.ListPromptsResult.model_validate(self._lists["prompts/list"])

    async def get_prompt(self, context: Context, request: types.GetPromptRequestParams) -> types.GetPromptResult:
        def write(space: Workspace) -> str:
            prompt = _named("prompt", request.name, self._toolset.prompts)
            given = tools.check_arguments(prompt.name, prompt.parameters, request.arguments or {})
            return str(prompt.function(space, **given))

        text = await self._read(context, write)
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=_content(text))])

    async def list_templates(self, *_: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult.model_validate(self._lists["resources/templates/list"])

    async def list_resources(self, context: Context, _: object) -> types.ListResourcesResult:
        executors = self._executors_for(context)
        workspace = partial(executors.caller.workspace, _source(context))
        found = await executors.run(lambda: listings.resources(self._resources, workspace), read_only=True)
        return types.ListResourcesResult.model_validate(found)

    async def read_resource(
        self, context: Context, request: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        text = await self._read(context, lambda space: self._resources.read(space, request.uri))
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=request.uri, text=text, mime_type=listings.MARKDOWN)]
        )

    async def _read(self, context: Context, function: Callable[[Workspace], T]) -> T:
        executors, source = self._executors_for(context), _source(context)
        try:
            return await executors.run(lambda: function(executors.caller.workspace(source)), read_only=True)
        except ContextuiError as error:
            code = types.INVALID_PARAMS if isinstance(error, BadInput | NotFound) else types.INTERNAL_ERROR
            raise MCPError(code, for_agent(error.message)) from None


def _named(what: str, name: str, choices: Sequence[Tool]) -> Tool:
    known = {one.name: one for one in choices}
    if name not in known:
        raise NotFound(f"There is no {what} {quoted(name)}.{did_you_mean(name, known)} There are: {', '.join(known)}.")
    return known[name]


def _content(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)


def _source(context: Context, opencode_conversation: object = None) -> Source:
    """Return a request's client and, if that is Codex or OpenCode, its conversation."""
    if opencode_conversation:
        return Source("opencode", str(opencode_conversation))
    meta = context.meta or {}
    # A subagent of Codex has a thread of its own, and its parent's session.
    if thread := meta.get("threadId"):
        return Source("codex", str(meta.get("sessionId") or thread))
    client = context.session.client_params
    return Source(client.client_info.name if client and client.client_info else None)


def serve_stdio(toolset: Toolset, caller: Caller, readline: Callable[[int], bytes]) -> None:
    """Answer the requests that `readline` gives on standard output, until they end."""
    executors = Executors(caller)
    server = build(toolset, lambda _: executors)

    async def run() -> None:
        lines: Any = _read_lines(readline, lambda error: outgoing.send(SessionMessage(error)))
        async with stdio_server(lines) as (incoming, outgoing):
            filtered: Any = _WithoutReplay(outgoing)
            await server.run(incoming, filtered, server.create_initialization_options())

    enable_garbage_collection()
    try:
        asyncio.run(run())
    except* BrokenPipeError:
        pass  # The client has gone without closing our input first.
    caller.stop_indexing()
    if not executors.close(_GRACE_SECONDS):
        os._exit(0)  # A write is still waiting for the lock. Its client has gone, and SQLite rolls it back.


class _WithoutReplay:
    """The SDK's outgoing stream, less its reply to the replayed request, which the client has had already."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def send(self, outgoing: SessionMessage) -> None:
        if getattr(outgoing.message, "id", None) != REPLAY_ID:
            await self._stream.send(outgoing)

    async def aclose(self) -> None:
        await self._stream.aclose()

    async def __aenter__(self) -> "_WithoutReplay":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


async def _read_lines(
    readline: Callable[[int], bytes], refuse: Callable[[types.JSONRPCError], Awaitable[None]]
) -> AsyncIterator[str]:
    """Yield the lines of standard input. A line over the limit is dropped, and answered through `refuse`.

    The SDK's own reader would hold a line of any length in memory.
    """
    while line := await to_thread(readline, MAX_MESSAGE_BYTES):
        if len(line) < MAX_MESSAGE_BYTES or line.endswith(b"\n"):
            yield line.decode(errors="replace")
            continue
        start = line[:_END_BYTES]
        while not line.endswith(b"\n") and (more := await to_thread(readline, MAX_MESSAGE_BYTES)):
            line = line[-_END_BYTES:] + more
        await refuse(_refusal(start, line[-_END_BYTES:]))


def _refusal(start: bytes, end: bytes) -> types.JSONRPCError:
    """Return the error for a message that is too long. Clients put its id before the parameters, or last."""
    found = re.search(_ID, start.partition(b'"params"')[0]) or re.search(_ID + rb"[^{}]*\}\s*$", end)
    message = (
        f"That message is over the limit of {MAX_MESSAGE_BYTES // 1_000_000} MB. Nothing was done; send less at a time."
    )
    error = types.ErrorData(code=types.INVALID_REQUEST, message=message)
    return types.JSONRPCError(jsonrpc="2.0", id=json.loads(found[1]) if found else None, error=error)
