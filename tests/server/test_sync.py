"""The HTTP remote, against a real server."""

import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from contextui import BadInput, Conflict
from contextui.store import operations
from contextui.sync import engine, http_remote
from contextui.sync.remotes import Address, Lease, RemoteError, Unreachable
from tests.importing.test_journal_file import contents
from tests.server.http_server import Server, refusal
from tests.support import TIMEOUT, purge, save_all, titles
from tests.sync.claims_contract import ClaimsContract, pair
from tests.sync.contract import Contract, held, sync
from tests.sync.git_server import write_certificate
from tests.sync.machines import Team
from tests.sync.test_purge import PurgeContract


class TestHttp(Contract, PurgeContract):
    pass


class TestHttpClaims(ClaimsContract):
    pass


def test_agents_on_the_server_and_clones_compete_for_claims(team, holder):
    first, _, shared = pair(team, "Shared")
    unshared = first.create_issue("Not yet pushed").id
    first.claim(unshared)
    assert holder.call("list", what="claims") == ("None yet.", False)
    assert shared in holder.call("work", action="next")[0]
    with pytest.raises(Conflict, match="claimed by tester"):
        first.claim(shared)
    sync(first)
    assert "claimed by first" in holder.call("work", action="claim", ids=[unshared])[0]


def test_rest_claims_take_an_issues_id_or_any_text(team, holder):
    first, _, shared = pair(team, "Shared")

    def claim(subject, name):
        return holder.post("claims", subject=subject, actor=name, holder=name, lasts=60_000_000)

    assert claim(shared.lower(), "script")["issue"] == shared
    with pytest.raises(Conflict, match="claimed by script"):
        first.claim(shared)
    holder.post("release", subject=shared)
    first.claim(shared)
    assert claim("text:Deploy  It", "script")["holder"] == claim("text:deploy it", "other")["holder"] == "script"
    missing = holder.ask("POST", "release", json={"subject": "Deploy it"})
    assert refusal(missing) == (404, "not_found") and "text:TEXT" in missing.text


def save_many(memory, count, text):
    save_all(memory, (f"Note {n} {text}" for n in range(count)))


def test_a_server_killed_in_mid_sync_loses_and_doubles_nothing(tmp_path):
    with closing(Server(tmp_path / "server")) as own, closing(Team(tmp_path, own.admit().remote_url)) as team:
        first, second = team.clone("first"), team.clone("second")
        for number in range(4):
            save_many(first, 1100, f"of batch {number}")  # Each is a request of its own.
        for delay in (0, 0.1):
            killer = threading.Timer(delay, own.kill)

            def progress(stage, done, total, killer=killer):
                with suppress(RuntimeError):
                    killer.start()
                if not killer.interval:
                    killer.join()

            with pytest.raises(Unreachable):
                sync(first, progress=progress)
                killer.join()
                sync(first)
            killer.join()
            own.start()
        sync(first, second, first)
        assert len(set(titles(second.notes()))) == 4400 and len(held(first)) == 6
        assert contents(first) == contents(second)


def test_sixteen_clients_racing_for_one_claim_give_one_winner(server, holder, memory):
    urls = [server.admit(f"agent{number}", holder.project).remote_url for number in range(16)]
    start = threading.Barrier(16)

    def race(number):
        with closing(http_remote.connect(memory.space, Address("origin", urls[number]))) as remote:
            remote.leases()
            start.wait(TIMEOUT)
            return remote.claim(Lease("text:deploy", "Deploy", f"agent{number}", f"holder{number}", 60_000_000)).holder

    with ThreadPoolExecutor(16) as pool:
        winners = list(pool.map(race, range(16)))
    assert len(set(winners)) == 1 and [one["holder"] for one in holder.get("claims")["items"]] == winners[:1]
    assert "claimed by agent" in holder.call("work", action="claim", ids=["Deploy"])[0]


def test_one_operation_far_over_the_request_limit_travels(team):
    first, second = team.clone("first"), team.clone("second")
    save_many(first, 10_000, "ü" * 100)
    first.save("On the next page")
    assert sync(first).pushed == sync(second).pulled == 3 and len(second.notes()) == 10_001
    assert max(len(operations.as_line(one).encode()) for one in held(first)) > 4 << 20


def test_a_purge_is_erased_on_the_server(team, server, holder):
    def is_there():
        return any(b"ebrawood" in path.read_bytes() for path in server.home.glob(f"*/*/{holder.project}/*.*"))

    first = team.clone("first")
    note = first.save("Zebrawood")
    sync(first)
    assert holder.get("search", query="zebrawood")["total"] == 1 and is_there()
    purge(first, note.id)
    sync(first)
    assert not is_there()


def test_a_push_with_a_bad_operation_or_a_gap_is_refused_whole(memory, holder):
    memory.save("One"), memory.save("Two")
    first, second, third = operations.read(memory.store, operations.all_numbers(memory.store, memory.project))
    for sent, expected in (
        ([first, {**second, "clock": "soon"}], (400, "bad_input")),
        ([first, third], (409, "conflict")),
        ("everything", (400, "bad_input")),
    ):
        assert refusal(holder.ask("POST", "push", json={"operations": sent})) == expected
    assert holder.get("positions") == {"positions": {}}


def test_the_key_comes_from_the_url_or_the_environment_and_is_never_shown(memory, holder, monkeypatch):
    def check(url):
        return engine.check(memory.space, Address("the-team", url))

    with pytest.raises(RemoteError, match="CONTEXTUI_KEY"):
        check(holder.url)
    monkeypatch.setenv("CONTEXTUI_KEY", "ctxui_wrong")
    with pytest.raises(RemoteError, match="wrong, or was revoked") as refused:
        check(holder.url)
    assert "ctxui_" not in str(refused.value)
    for url in (holder.remote_url, f"{holder.url}/?key={holder.secret}"):
        assert holder.secret not in check(url).url
    monkeypatch.setenv("CONTEXTUI_KEY_THE_TEAM", holder.secret + "\n")
    assert check(holder.url).behind == 0


def test_a_read_only_key_pulls_and_does_not_push(server, holder, memory):
    holder.post("notes", body="From REST")
    memory.add_remote("origin", server.admit("reader", holder.project, read_only=True).remote_url)
    with pytest.raises(RemoteError, match="read-only"):
        sync(memory)
    assert [(note.body, note.actor) for note in memory.notes()] == [("From REST", "tester")]


@pytest.mark.parametrize("url", ["http://", "https://ctxui_k@127.0.0.1", "http://ctxui_k@127.0.0.1:x/projects/shop"])
def test_a_malformed_url_is_explained(memory, url):
    with pytest.raises(BadInput, match="HOST/projects/NAME"):
        memory.add_remote("origin", url)


@contextmanager
def stand_in(status, content):
    """A mock server that is not contextui. It gives its URL, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(content)

    with HTTPServer(("127.0.0.1", 0), Handler) as other:
        threading.Thread(target=other.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://ctxui_k@127.0.0.1:{other.server_port}/projects/shop", asked
        other.shutdown()


@pytest.mark.parametrize(
    ("status", "content", "told"),
    [(307, b"", "redirects"), (200, b"<html>", "no sense"), (200, b"{}", "no sense"), (502, b"<html>", "status 502")],
)
def test_redirects_are_not_followed_and_nonsense_is_explained(memory, status, content, told):
    with stand_in(status, content) as (url, asked), pytest.raises(RemoteError, match=told):
        engine.check(memory.space, Address("origin", url))
    assert asked == ["/projects/shop/positions"]


@pytest.mark.parametrize("proxy", ["socks5://user:hunter2@127.0.0.1:1", "gopher://user:hunter2@127.0.0.1:1"])
def test_a_proxy_that_cannot_be_used_is_explained(memory, monkeypatch, proxy):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setattr(http_remote, "is_loopback", lambda host: False)
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.setenv("all_proxy", proxy)
    with pytest.raises(Unreachable, match="ALL_PROXY") as raised:
        engine.check(memory.space, Address("origin", "https://ctxui_k@127.0.0.1:1/projects/shop"))
    assert "hunter2" not in str(raised.value)


def test_a_server_that_never_answers_is_given_up(memory, monkeypatch):
    monkeypatch.setattr(http_remote, "_TRANSFER_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Unreachable, match="in time"):
        engine.check(
            memory.space, Address("origin", f"http://ctxui_k@127.0.0.1:{silent.getsockname()[1]}/projects/shop")
        )


def test_tls_is_served_and_verified(memory, tmp_path, monkeypatch):
    certificate, private = tmp_path / "certificate.pem", tmp_path / "key.pem"
    write_certificate(certificate, private)
    with closing(Server(tmp_path / "server", "--tls-cert", certificate, "--tls-key", private)) as own:
        memory.add_remote("origin", own.admit().remote_url)
        with pytest.raises(RemoteError, match="Cannot trust https"):
            sync(memory)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert sync(memory).pushed == 1
