"""A key from the environment goes only to the server that it is for."""

import json
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from contextui.actions import keys
from contextui.sync import engine, remotes
from contextui.sync.remotes import RemoteError
from tests.sync.contract import sync
from tests.sync.git_server import serving

KEY = "ctxui_first"


class Recorder(BaseHTTPRequestHandler):
    """By default it answers as a server of format 1, which gives no proof."""

    def do_GET(self):
        self.server.seen += str(self.headers)
        self.send_response(200 if self.headers.get("Authorization") else self.server.status)
        for header in self.server.extra_headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b'{"positions": {}}')

    def log_message(self, *_):
        pass


@pytest.fixture
def start():
    with ExitStack() as running:

        def start(status=401, headers=None):
            started = running.enter_context(serving(HTTPServer(("127.0.0.1", 0), Recorder)))
            started.seen, started.status, started.extra_headers = "", status, headers or {}
            started.url = f"http://127.0.0.1:{started.server_port}/projects/shop"
            return started

        yield start


def check(memory, name):
    return engine.check(memory.space, remotes.find(memory.space, name)[0])


@pytest.mark.parametrize("variable", ["CONTEXTUI_KEY", "CONTEXTUI_KEY_ORIGIN"])
@pytest.mark.parametrize(
    "answer", [(404, {}), (200, {}), (307, {"Location": "/elsewhere"}), (401, {keys.PROOF_HEADER: "none"})]
)
def test_a_server_without_the_key_never_sees_it(memory, start, monkeypatch, variable, answer):
    monkeypatch.setenv(variable, KEY)
    other = start(*answer)
    memory.add_remote("origin", other.url)
    with pytest.raises(RemoteError):
        sync(memory)
    assert other.seen and KEY not in other.seen


def test_a_key_works_whenever_it_was_set_and_after_it_is_replaced(memory, server, holder, monkeypatch):
    memory.add_remote("origin", holder.url)
    monkeypatch.setenv("CONTEXTUI_KEY", holder.secret)
    assert sync(memory).pushed
    monkeypatch.setenv("CONTEXTUI_KEY", server.admit("new", holder.project).secret)
    assert check(memory, "origin").ahead == 0
    monkeypatch.setenv("CONTEXTUI_KEY", KEY)
    with pytest.raises(RemoteError, match="was not sent"):
        sync(memory)


def test_an_older_server_gets_only_the_key_that_was_set_for_it(memory, start, monkeypatch):
    earlier, own, later = start(), start(), start()
    memory.add_remote("earlier", earlier.url)
    monkeypatch.setenv("CONTEXTUI_KEY", KEY)
    with pytest.raises(RemoteError, match="cannot prove"):
        check(memory, "earlier")
    memory.add_remote("own", own.url)
    memory.add_remote("later", later.url)
    for name in ("earlier", "later"):
        with pytest.raises(RemoteError, match="cannot prove"):
            check(memory, name)
    check(memory, "own")
    assert [KEY in one.seen for one in (earlier, own, later)] == [False, True, False]


def test_released_remotes_keep_their_key_until_it_proves_to_be_anothers(memory, start, monkeypatch):
    own, other = start(), start()
    memory.add_remote("own", own.url)
    written = [{"name": "own", "url": own.url, "ref": None}, {"name": "other", "url": other.url, "ref": None}]
    (memory.store.home / "remotes.json").write_text(json.dumps({memory.project: written}))
    monkeypatch.setenv("CONTEXTUI_KEY", KEY)
    check(memory, "own"), check(memory, "own")
    with pytest.raises(RemoteError, match="cannot prove"):
        check(memory, "other")
    assert own.seen.count(keys.CHALLENGE_HEADER) == 1 and KEY in own.seen and KEY not in other.seen
