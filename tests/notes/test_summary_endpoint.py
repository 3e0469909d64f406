"""Summaries written by a model, tested against a mock server on loopback."""

import json
import math
import os
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from contextui import BadInput, ContextuiError
from contextui.actions.search import index
from contextui.recall import llm_summaries
from contextui.recall.indexer import Indexer
from contextui.recall.llm_summaries import KEY_VARIABLE, Summariser
from contextui.recall.models import configured
from contextui.recall.vector_index import VectorIndex
from contextui.store.backups import back_up
from tests.cli.shell import Shell
from tests.mcp.clients import in_memory
from tests.support import TIMEOUT, files_holding, purge, reread, summary_of, told

KEY = "opensesame-4711"
GOOD = json.dumps({"summary": "Zebrawood in brief.", "tags": ["Rate Limits", "#stripe", "queues"]})


def completion(content, **choice):
    return 200, json.dumps({"choices": [{"message": {"content": content}, **choice}]})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {"key": self.headers["Authorization"], "encodings": self.headers["Accept-Encoding"]}
        self.server.asked.append(asked | headers | {"path": self.path})
        if answer := self.server.answer(asked):
            status, body, *retry_after = answer
            self.send_response(status)
            for value in retry_after:
                self.send_header("Retry-After", value)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            for part in [body] if isinstance(body, str) else body:
                self.wfile.write(part.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(memory, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.asked, running.over = [], threading.Event()
        running.answer = lambda _: completion(GOOD)
        running.handle_error = lambda *_: None
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        memory.settings.set("summaries.url", f"http://127.0.0.1:{running.server_port}/v1/")
        memory.settings.set("summaries.model", "small")
        monkeypatch.setenv(KEY_VARIABLE, KEY)
        yield running
        running.over.set()
        running.shutdown()


def writer(memory, note):
    return summary_of(memory, reread(memory, note)).model


def until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_index_has_the_model_write_outside_the_journal(memory, server, home):
    memory.keep_secrets()
    note = memory.save("Retry with postgres://u:hunter22@h/db", tags=["rate-limit"])
    assert server.asked == []
    cli = Shell()
    assert cli("index")["summaries"] == {"model": "small", "written": 1, "left": 0, "problem": None}
    summary = summary_of(memory, note)
    assert (summary.text, summary.tags) == ("Zebrawood in brief.", ["rate-limit", "stripe", "queues"])
    (asked,) = server.asked
    assert (asked["path"], asked["model"], asked["key"]) == ("/v1/chat/completions", "small", f"Bearer {KEY}")
    assert "hunter22" not in str(asked) and files_holding(home, KEY) == []
    assert len(memory.log()) == 1 and reread(memory, note) == note


@pytest.mark.parametrize(
    ("variables", "is_local", "is_proxied"),
    [
        (["http_proxy"], True, False),
        (["http_proxy"], False, True),
        (["http_proxy", "no_proxy"], False, False),
        (["all_proxy"], False, False),
    ],
)
def test_only_a_remote_endpoint_goes_through_the_proxy(memory, server, monkeypatch, variables, is_local, is_proxied):
    """The server is also the proxy. A request for a proxy has the whole URL as its path."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name in variables:
        monkeypatch.setenv(name, f"127.0.0.1:{server.server_port}")
    if not is_local:
        monkeypatch.setattr(llm_summaries, "_LOOPBACK_HOSTS", ())
    memory.save("Retry")
    assert index(memory.space).summaries.written == 1
    assert [asked["path"].startswith("http://") for asked in server.asked] == [is_proxied]


def test_a_redirect_is_not_followed_and_no_compression_is_offered(memory, server):
    memory.save("Retry")
    server.answer = lambda _: (307, "")
    Shell().fails(1, "index")
    assert [(asked["path"], asked["encodings"]) for asked in server.asked] == [("/v1/chat/completions", "identity")]


def test_only_new_text_or_another_model_outdates_it(memory, server):
    note = memory.save("Retry")
    index(memory.space)
    memory.tag(note.id, add=["mine"])
    assert (index(memory.space).summaries.left, len(server.asked), writer(memory, note)) == (0, 1, "small")
    memory.edit(note.id, rationale="Timeouts")
    assert writer(memory, note) is None
    assert (index(memory.space).summaries.written, writer(memory, note)) == (1, "small")
    memory.settings.set("summaries.model", "large")
    assert writer(memory, note) is None
    assert (index(memory.space).summaries.written, writer(memory, note)) == (1, "large")


def test_a_purge_erases_it_from_the_store_and_backups(memory, server, home):
    note = memory.save("Retry")
    index(memory.space)
    back_up(memory.store)
    assert len(files_holding(home, "zebrawood")) >= 2
    purge(memory, note.id)
    assert files_holding(home, "zebrawood") == []


def test_a_reply_that_comes_after_a_purge_is_dropped(memory, agent, server, home):
    note = memory.save("Retry")
    server.answer = lambda _: (purge(agent, note.id), agent.store.close(), completion(GOOD))[-1]
    assert index(memory.space).summaries.written == 0
    assert reread(memory, note).deleted and files_holding(home, "zebrawood") == []


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((401, json.dumps({"error": {"message": f"Bad key {KEY[:10]}"}})), KEY_VARIABLE),
        ((404, json.dumps({"error": "model small not found"})), "model small not found"),
        ((429, ""), "429. Try again later"),
        ((500, json.dumps({"error": {"message": f"Choked on\x1b[2J {KEY}"}})), "Choked on [secret]"),
        ((307, ""), "answered 307"),
        ((400, "{}"), "turned the request down"),
        ((200, "<html>"), "not answer with a chat completion"),
        ((200, '{"choices": []}'), "not answer with a chat completion"),
        ((200, "[" * 100_000), "not answer with a chat completion"),
        (completion(GOOD + " " * 300_000), "not answer with a chat completion"),
        (completion("I cannot help with that."), "not JSON with a summary"),
        (completion(None), "not JSON with a summary"),
        (completion('{"summary": ["x"]}'), "not JSON with a summary"),
        (None, "cannot be reached"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_is_explained_and_leaves_the_extracted_summary(memory, server, answer, said):
    note = memory.save("Retry")
    server.answer = lambda _: answer
    message = Shell().fails(1, "index")
    assert said in message and "stay for 1 note" in message and KEY[:10] not in message
    assert summary_of(memory, note).text == "Retry"
    server.answer = lambda _: completion(GOOD)
    assert index(memory.space).summaries.written == 1


@pytest.mark.parametrize("trickling", [False, True])
def test_a_silent_or_trickling_server_times_out(memory, server, trickling):
    def trickle():
        while not server.over.wait(0.1):
            yield " "

    memory.save("One"), memory.save("Two")
    memory.settings.set("summaries.timeout", "1s")
    server.answer = lambda _: (200, trickle()) if trickling else server.over.wait() and None
    with pytest.raises(ContextuiError, match="did not answer in 1 s"):
        index(memory.space)
    assert len(server.asked) == 1


CUT_OFF = [completion(part, finish_reason="length") for part in ("", None, GOOD[:30], "<think>First, the note")]


@pytest.mark.parametrize("balk", [(400, "{}"), *CUT_OFF])
def test_a_server_that_balks_at_the_options_is_asked_plainly_from_then_on(memory, server, balk):
    memory.save("One"), memory.save("Two")
    server.answer = lambda asked: balk if "max_tokens" in asked else completion(GOOD)
    assert (index(memory.space).summaries.written, len(server.asked)) == (2, 3)


def test_a_reply_that_is_cut_off_twice_is_explained(memory, server):
    memory.save("One")
    server.answer = lambda _: CUT_OFF[2]
    assert "token limit" in Shell().fails(1, "index") and len(server.asked) == 2


@pytest.fixture
def waits(monkeypatch, clock):
    """The seconds slept, which pass on the store's clock only."""
    slept = []

    def sleep(seconds):
        if seconds:
            slept.append(round(seconds, 3))
            clock.advance(f"{math.ceil(seconds)}s")

    monkeypatch.setattr(llm_summaries, "sleep", sleep)
    return slept


@pytest.mark.parametrize(
    ("status", "header", "slept"),
    [(429, "7", [7]), (503, "0.5", [0.5]), (429, "0", []), (503, "Wed, 21 Oct 2015 07:28:00 GMT", [])],
)
def test_index_waits_as_long_as_the_server_asks(memory, server, waits, status, header, slept):
    memory.save("One"), memory.save("Two")
    server.answer = lambda _: (status, "", header) if len(server.asked) == 2 else completion(GOOD)
    assert (index(memory.space).summaries.written, waits) == (2, slept)


@pytest.mark.parametrize(("header", "asked"), [("2", 4), ("soon", 1), ("-5", 1), ("9" * 400, 1)])
def test_index_does_not_wait_for_ever(memory, server, waits, header, asked):
    memory.save("One"), memory.save("Two")
    server.answer = lambda _: (429, "", header)
    with pytest.raises(ContextuiError, match="Try again"):
        index(memory.space)
    assert (len(server.asked), waits) == (asked, [2] * (asked - 1))


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_wait_holds_for_every_process(memory, server, clock, waits, as_date):
    memory.save("One")
    server.answer = lambda _: (429, "", formatdate(time.time() + 3600, usegmt=True) if as_date else "3600")
    first, second = Summariser(memory.store), Summariser(memory.store)
    first.step()
    server.answer = lambda _: completion(GOOD)
    clock.advance("50m")
    first.step(), second.step()
    with pytest.raises(ContextuiError, match=r"busy. Try again in \d\d\d s"):
        index(memory.space)
    assert (len(server.asked), waits) == (1, [])
    clock.advance("11m")
    assert second.step() and len(server.asked) == 2


def test_one_unusable_reply_holds_up_no_other_note(memory, server):
    memory.save("Fine"), memory.save("Odd")
    server.answer = lambda asked: completion("No." if asked["messages"][-1]["content"] == "Odd" else GOOD)
    assert index(memory.space).summaries.written == 1
    assert "stay for 1 note" in told(memory)


def test_what_a_model_writes_is_bounded_cleaned_and_masked():
    token = "ghp_" + "a" * 30
    summary = f"\x1b[31mUse\u202e\n{token[:9]}\u200b{token[9:]} \ud800{KEY} " + "on and " * 99
    tags = [token, "A b, C++", 7, "x" * 99, '"-tag:y"', "", "a-b", "one", "two", "three"]
    content = (
        f'<think>{{"summary": "no"}}</think>Sure {{!\n```json\n{json.dumps({"summary": summary, "tags": tags})}```'
    )
    text, kept = llm_summaries.parse_reply(content, KEY)
    assert text.startswith("Use [secret] [secret] on and") and len(text) <= 240
    assert kept == ["a-b", "c++", "tag-y", "one", "two"]


def test_a_bad_address_or_key_is_refused_without_being_repeated(memory, server, monkeypatch):
    for address in ("localhost:11434", "file:///tmp/x", "http://me:hunter22@127.0.0.1/v1"):
        with pytest.raises(BadInput, match="must be like") as refusal:
            memory.settings.set("summaries.url", address)
        assert "hunter22" not in str(refusal.value)
    memory.save("Retry")
    monkeypatch.setenv(KEY_VARIABLE, f"{KEY}\nmore")
    message = Shell().fails(1, "index")
    assert KEY_VARIABLE in message and KEY not in message


def test_the_background_backs_off_and_one_process_asks_at_a_time(memory, server, clock):
    note = memory.save("Retry")
    server.answer = lambda _: (503, "")
    first, second = Summariser(memory.store), Summariser(memory.store)
    counts = []
    for _ in range(8):
        first.step(), second.step()
        counts.append(len(server.asked))
        clock.advance("5s")
    assert counts == [1, 2, 2, 3, 3, 3, 3, 4]
    server.answer = lambda _: completion(GOOD)
    clock.advance("1h")
    assert second.step() and writer(memory, note) == "small"
    later = memory.save("Later")
    assert second.step() and not second.step() and writer(memory, later) == "small"


def test_a_hanging_endpoint_delays_neither_saves_nor_vectors(memory, server, model):
    server.answer = lambda _: server.over.wait() and completion(GOOD)
    first = memory.save("Retry")
    with Indexer(memory.space):
        until(lambda: server.asked)
        second = memory.save("Back off")
        until(lambda: VectorIndex.of(memory.store, configured(memory.settings)).vector_of(second.uid) is not None)
        assert writer(memory, first) is None
        server.over.set()
        until(lambda: writer(memory, first) and writer(memory, second))


@pytest.mark.parametrize(("start", "is_shown"), [("Timber orders", True), ("Zebrawood, in brief", False)])
async def test_a_summary_is_shown_unless_it_repeats_the_opening(memory, server, start, is_shown):
    note, cli = memory.save(f"{start}\n\n" + "It goes on and on. " * 20), Shell()
    cli("index")
    assert ("model's summary: Zebrawood in brief." in cli.text("show", note.id)) == is_shown
    async with in_memory(memory) as call:
        assert ("summary by a model" in await call("show", ids=[note.id])) == is_shown
