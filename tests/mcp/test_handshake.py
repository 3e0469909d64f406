"""The answers that the server gives before the SDK has loaded, and the hand-over to the SDK."""

import asyncio
import json
import os
import signal
import sys
from types import SimpleNamespace

import pytest
from mcp.server.stdio import stdio_server
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from contextui import compat
from contextui.mcp import protocol
from contextui.mcp.caller import Caller, Executors
from contextui.mcp.handshake import Handshake
from contextui.mcp.native import TOOLSET
from tests.mcp.clients import HANDSHAKE, Wire
from tests.support import TIMEOUT, titles

VERSIONS = (*HANDSHAKE_PROTOCOL_VERSIONS, *MODERN_PROTOCOL_VERSIONS)
ERAS = (HANDSHAKE_PROTOCOL_VERSIONS[-1], MODERN_PROTOCOL_VERSIONS[-1])
CLIENT = {"name": "raw", "version": "1", "title": "Raw", "websiteUrl": "https://raw.example"}
CAPABILITIES = {
    "roots": {"listChanged": True},
    "elicitation": {"form": {}, "url": {}},
    "sampling": {"tools": {}},
    "experimental": {"raw/trial": {}},
    "extensions": {"raw/ui": {"mimeTypes": ["text/html"]}},
    "tasks": {"list": {}, "requests": {"sampling": {"createMessage": {}}}},
}


def request(version, method, **params):
    if version in MODERN_PROTOCOL_VERSIONS:
        envelope = {"protocolVersion": version, "clientInfo": CLIENT, "clientCapabilities": CAPABILITIES}
        params["_meta"] = {f"io.modelcontextprotocol/{name}": value for name, value in envelope.items()}
        params["_meta"]["progressToken"] = 0
    return {"jsonrpc": "2.0", "id": method, "method": method, "params": params}


def greeting(version):
    if version in MODERN_PROTOCOL_VERSIONS:
        return [request(version, "server/discover")]
    first = request(version, "initialize", protocolVersion=version, clientInfo=CLIENT, capabilities=CAPABILITIES)
    return [first, {"jsonrpc": "2.0", "method": "notifications/initialized"}]


def line(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"


def exchange(server, messages, replies=None):
    """Send the messages all at once, and return the replies by id."""
    server.process.stdin.write(b"".join(map(line, messages)))
    server.process.stdin.flush()
    count = sum("id" in message for message in messages) if replies is None else replies
    return {(reply := json.loads(server.process.stdout.readline()))["id"]: reply for _ in range(count)}


async def sdk_replies(folder, toolset, messages):
    """Return the replies, by id, of the SDK alone."""
    written, replies = asyncio.Queue(), {}

    async def lines():
        for message in messages:
            yield line(message).decode()
            if "id" in message:
                reply = json.loads(await asyncio.wait_for(written.get(), TIMEOUT))
                replies[reply["id"]] = reply

    executors = Executors(Caller(folder))
    server = protocol.build(toolset, lambda _: executors)
    output = SimpleNamespace(write=written.put, flush=lambda: asyncio.sleep(0))
    async with stdio_server(lines(), output) as streams:
        await server.run(*streams, server.create_initialization_options())
    executors.close()
    return replies


@pytest.fixture
def without(tmp_path):
    """Return a function that gives an environment in which importing these modules never finishes."""

    def environment(*modules):
        folder = tmp_path / "stuck"
        folder.mkdir()
        for module in modules:
            (folder / f"{module}.py").write_text("import threading; threading.Event().wait()")
        return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))}

    return environment


@pytest.mark.parametrize("dialect", [None, *compat.MODULES])
@pytest.mark.parametrize("version", VERSIONS)
async def test_without_the_sdk_the_server_answers_as_the_sdk_does(memory, repo, without, version, dialect):
    memory.save("Retry “five” times")
    toolset = compat.toolset(dialect)
    methods = ["tools/list", *(["ping"] if version in HANDSHAKE_PROTOCOL_VERSIONS else [])]
    methods += ["prompts/list"] if toolset.prompts else []
    methods += ["resources/list", "resources/templates/list"] if toolset.resources else []
    messages = [*greeting(version), *(request(version, method) for method in methods)]
    expected = await sdk_replies(repo, toolset, messages)
    assert all("result" in reply for reply in expected.values())
    with Wire(repo, *(["--dialect", dialect] if dialect else []), **without("mcp", "pydantic")) as server:
        assert exchange(server, messages) == expected


@pytest.mark.parametrize("version", ERAS)
def test_the_tool_list_waits_for_neither_the_store_nor_an_earlier_request_that_needs_it(repo, without, version):
    lists = [request(version, f"{what}/list") for what in ("prompts", "resources", "tools")]
    with Wire(repo, "-C", repo, **without("mcp", "pydantic", "asyncio", "peewee")) as server:
        assert len(exchange(server, [*greeting(version), *lists], 3)["tools/list"]["result"]["tools"]) == 12


def mutations(value):
    """Yield copies of a JSON value, each with one part missing, replaced or added."""
    yield from (None, True, 7, 10**30, 1.5, float("nan"), "", "odd", "\ud800", [], [{}], {}, {"odd": 1})
    yield json.loads('{"deep":' * 300 + "{}" + "}" * 300)
    if isinstance(value, dict):
        yield from (value | {name: 1} for name in ("cursor", "icons", "result", "io.modelcontextprotocol/logLevel"))
        for name, part in value.items():
            yield {other: kept for other, kept in value.items() if other != name}
            yield from (value | {name: changed} for changed in mutations(part))


@pytest.mark.parametrize("version", ERAS)
@pytest.mark.parametrize("is_first", [True, False])
async def test_a_malformed_request_is_left_to_the_sdk_or_answered_as_it_would(repo, version, is_first):
    *before, sound = greeting(version)[:1] if is_first else [*greeting(version), request(version, "tools/list")]
    answered = 0
    for message in mutations(sound):
        handshake = Handshake(TOOLSET)
        assert all(handshake.recognise(line(earlier)) for earlier in before)
        if found := handshake.recognise(line(message)):
            answered += 1
            expected = await sdk_replies(repo, TOOLSET, [*before, message])
            assert json.loads(handshake.reply(found, found.result)) == expected.get(found.id), message
    assert answered


@pytest.mark.parametrize("version", ERAS)
def test_calls_sent_at_once_run_in_order_for_the_named_client_and_are_answered_once(memory, repo, version):
    saves = [
        request(version, "tools/call", name="save", arguments={"body": f"Try {number}", "key": "try"}) | {"id": number}
        for number in range(5)
    ]
    messages = [*greeting(version), request(version, "resources/list"), *saves, request(version, "tools/list")]
    with Wire(repo, CONTEXTUI_ACTOR="") as server:
        replies = exchange(server, messages)
        assert server.hang_up() == (0, "", "")
    assert len(replies) == 8 and all("result" in reply for reply in replies.values())
    assert titles(memory.notes()) == ["Try 4"] and memory.notes()[0].actor.startswith("raw")


@pytest.mark.parametrize("version", VERSIONS)
async def test_after_the_hand_over_the_sdk_speaks_the_agreed_version(memory, repo, version):
    other_era = request(ERAS[version in HANDSHAKE_PROTOCOL_VERSIONS], "tools/list")
    messages = [*greeting(version), other_era, request(version, "tools/call", name="list")]
    with Wire(repo) as server:
        replies = exchange(server, messages)
    assert "error" in replies["tools/list"] and replies == await sdk_replies(repo, TOOLSET, messages)


@pytest.mark.parametrize(
    "messages",
    [
        greeting("2099-01-01"),
        [request(ERAS[0], "tools/list"), *greeting(ERAS[0])],
        [*greeting(ERAS[0]), request(ERAS[0], "tools/list", cursor="next")],
        [*greeting(ERAS[0]), request(ERAS[0], "ping", _meta={"padding": "長" * 20_000})],
        [*greeting(ERAS[1]), *greeting(ERAS[0])],
        [request(ERAS[1], "subscriptions/listen", notifications={}), *greeting(ERAS[1])],
    ],
    ids=["unknown version", "no greeting", "cursor", "long", "both eras", "subscription"],
)
async def test_an_unusual_opening_gets_the_sdks_answers(repo, messages):
    expected = await sdk_replies(repo, TOOLSET, messages)
    with Wire(repo) as server:
        for message in messages:
            assert exchange(server, [message]).items() <= expected.items()


def test_the_server_outlives_lines_that_are_not_messages(repo):
    first, ready = greeting(ERAS[0])
    huge = request(ERAS[0], "ping", padding="x" * protocol.MAX_MESSAGE_BYTES) | {"id": 7}
    with Wire(repo) as server:
        assert "result" in exchange(server, [first, ready])["initialize"]
        assert "over the limit" in exchange(server, [huge])[7]["error"]["message"]
        assert server.ask("ping") == {}
    for junk in (b"{not json\n", b"\xff\n", b"\n", line([first])):
        with Wire(repo) as server:
            exchange(server, [junk, first], 0)
            while (reply := json.loads(server.process.stdout.readline()))["id"] is None:
                assert "error" in reply
            assert reply["result"]["protocolVersion"] == ERAS[0]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signal")
def test_an_interrupt_while_the_sdk_loads_leaves_no_traceback(repo, without):
    with Wire(repo, **without("mcp")) as server:
        server.ask("initialize", **HANDSHAKE)
        server.process.send_signal(signal.SIGINT)
        assert server.hang_up() == (-signal.SIGINT, "", "")
