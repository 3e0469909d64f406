"""Faults that users of similar tools report, as the command line must prevent them."""

import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime
from functools import partialmethod

import pytest

from contextui.cli.root import SECTIONS
from contextui.store.database import Store
from contextui.workflows import doctor
from tests.cli.shell import process
from tests.support import FakeClock, git

# Reports any use of a socket, and then any child that is still alive.
WATCHED = """
import os, sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and event != "socket.gethostname" and print(event))
from contextui.cli.root import run
code = run(sys.argv[1:])
try:
    print("child", os.waitpid(-1, os.WNOHANG))
except ChildProcessError:
    sys.exit(code)
"""


def test_saving_under_an_existing_name_destroys_no_text(cli):
    cli("save A --key daily")
    assert "Replaced “A”" in cli.run("save B --key daily").err
    oldest = cli("history daily")["items"][-1]["operation"]["id"]
    assert cli("revert daily", oldest)["body"] == "A"


def test_needing_no_database_server_it_opens_no_port_and_leaves_no_process(cli, tmp_path):
    fresh = {"HOME": str(tmp_path / "fresh"), "PATH": os.environ["PATH"]}
    for words in ("save hello", "list"):
        done = subprocess.run([sys.executable, "-c", WATCHED, *words.split()], env=fresh, capture_output=True)
        (only_line,) = done.stdout.splitlines()
        assert (done.returncode, done.stderr) == (0, b"")
        assert only_line.endswith(b"hello")
    assert len(list((tmp_path / "fresh").rglob("store.db"))) == 1


def test_the_tool_does_not_litter_the_working_tree(cli, repo, monkeypatch):
    nested = repo / "src" / "deep"
    nested.mkdir(parents=True)
    monkeypatch.chdir(nested)
    script = f"""
        session start s; save one --key k --tag t --file ../../README; save two; list; show k; search one; links k;
        edit k --append more; tag k --add u; tags; supersede two k; history k; log --diff; undo; redo; prune;
        thread open q; thread close q; thread restore q; thread archive q; plan create p --body '- step'; plan show p;
        issue create i; issue next; claims; release step; claim i; issue board; issue tree; issue close i;
        checkpoint create c; checkpoint split c --by-tag; delete k; undelete k; checkpoint restore t; resume;
        checkpoint diff c; checkpoint issues c; purge k --yes; config set ascii true; project edit --name n;
        chain two; dependents two; brief; status; stats; why ../../README; drift; confirm two; compact; handoff;
        session start u; wrap-up; branch start b; save A --key both; save B --key both --scope project; branch merge b;
        conflicts; resolve both --keep both; remote add team git+{repo.parent}/team.git; push; pull; sync;
        keygen create k --project shop; init --yes --client codex; backup; completion bash; doctor; export
    """
    git(repo.parent, "init", "--bare", "team.git")
    monkeypatch.setattr(doctor, "CHECKS", [check for check in doctor.CHECKS if check[0] != "server"])
    for words in script.split(";"):
        cli.text(words)
    cli.text("revert two", cli("history two")["items"][-1]["operation"]["id"])
    cli.text("import beads -", stdin='{"id": "bd-1", "title": "Imported", "status": "open"}')
    cli.text("demo")
    cli.run("index")
    assert process("hook", "pre-compact", input=b"{}").stderr == process("mcp", input=b"").stderr == b""
    used = {words.split()[0] for words in script.split(";")} | {"revert", "import", "demo", "index", "hook", "mcp"}
    assert {name for section in SECTIONS.values() for name in section} - used == {"serve"}
    assert git(repo, "status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize(
    "query", ["rate-limit", "don't", "src/a.py", "C++", '"open', "retry OR", "status: done", "***"]
)
def test_a_raw_query_is_not_parsed_as_fts5_syntax(cli, query):
    wanted = cli("save", f"About {query} here")["id"]
    cli("save 'Something else'")
    assert cli.each("id", "search", query) == [wanted]
    assert cli.each("id", "list", query) == [wanted]


def test_a_raw_query_may_be_empty(cli):
    cli("save text")
    assert cli("search", "") == {"items": [], "total": 0}


@pytest.mark.parametrize(
    ("zone", "shown", "today"),
    [("Pacific/Auckland", "2026-03-11 12:30", 1), ("America/Los_Angeles", "2026-03-10 16:30", 1), ("UTC", "23:30", 0)],
)
def test_local_time_and_utc_are_not_mixed_in_filters(cli, monkeypatch, zone, shown, today):
    clock = FakeClock(datetime(2026, 3, 10, 23, 30, tzinfo=UTC))
    monkeypatch.setattr(Store, "__init__", partialmethod(Store.__init__, clock=clock))
    monkeypatch.setenv("TZ", zone)
    time.tzset()
    assert cli("save late")["created_at"].startswith("2026-03-10T23:30")
    clock.advance("1h")
    assert cli("list since:today")["total"] == today
    assert shown in cli.text("show late")


@pytest.mark.parametrize("form", ["", "--json"])
def test_showing_many_ids_takes_no_query_for_each(cli, monkeypatch, form):
    lines = "\n".join(json.dumps({"body": f"note {number}"}) for number in range(10_000))
    cli.text("save --from -", stdin=lines)
    ids = cli.each("id", "list --limit 200")
    queries = []
    run = Store.run
    monkeypatch.setattr(Store, "run", lambda store, *query: queries.append(query) or run(store, *query))
    shown = cli.text(f"{form} show", *ids)
    assert all(one in shown for one in ids)
    assert 0 < len(queries) < 40
