"""Behaviour of the command line that needs a real process to test."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from contextui.cli.root import SECTIONS
from contextui.setup import doctor
from tests.cli.shell import PROGRAM, process
from tests.support import TIMEOUT, git

HEAVY = {"rich", "textual", "git", "rapidfuzz", "markdown_it", "tomlkit", "difflib", "asyncio"}


def loaded_by(*arguments):
    script = (
        "import sys; from contextui.cli.root import run; code = run(sys.argv[1:]); "
        "print(*sys.modules, file=sys.stderr); sys.exit(code)"
    )
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    return set(done.stderr.split())


@pytest.mark.parametrize("words", ["save more", "list", "show k", "issue ready"])
def test_everyday_commands_load_nothing_heavy(cli, words):
    cli("save text --key k")
    cli("issue create Work")
    modules = loaded_by(*words.split())
    assert not modules & (
        HEAVY | {"contextui.tui", "contextui.transfer", "contextui.api", "contextui.recall.search", "numpy"}
    )
    assert len([name for name in modules if name.startswith("contextui.cli.commands.")]) == 1


@pytest.mark.parametrize("words", ["list", "--json list", "--help"])
def test_a_closed_pipe_is_no_error(cli, words):
    cli("save text")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, *words.split()], stdout=writer, stderr=PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_stdout_is_an_error(cli):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*PROGRAM, "--json", "list"], stdout=full, stderr=PIPE)
    assert done.returncode == 1
    assert "Cannot write" in json.loads(done.stderr)["error"]["message"]


def test_closed_standard_input_is_bad_input(cli):
    done = process("save", "-", preexec_fn=lambda: os.close(0))
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)


def test_an_ascii_stdout_loses_nothing_in_json_and_draws_in_ascii(cli):
    cli("plan create 库存 --body '- step'")
    narrow = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert json.loads(process("--json", "plan", "list", env=narrow).stdout)["items"][0]["title"] == "库存"
    shown = process("issue", "tree", env=narrow).stdout
    assert b"\\u5e93\\u5b58" in shown
    assert b"`- o " in shown


def test_undecodable_arguments_are_bad_input(cli):
    done = process("save", b"caf\xe9")
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)


@pytest.mark.parametrize("interrupt", [False, True])
def test_a_waiting_writer_says_why_and_can_be_interrupted(cli, store, interrupt):
    with store.transaction():
        writer = subprocess.Popen(
            [*PROGRAM, "save", "patient"],
            stdout=PIPE,
            stderr=PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # Background jobs inherit ignoring it.
        )
        assert b"Waiting for another process" in writer.stderr.readline()
        if interrupt:
            writer.send_signal(signal.SIGINT)
            writer.wait(TIMEOUT)
    _, err = writer.communicate(timeout=TIMEOUT)
    assert b"Traceback" not in err
    assert (writer.returncode, cli("list")["total"]) == ((130, 0) if interrupt else (0, 1))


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
        comment k agreed; inbox; save x --key x; save y --key y; merge x y; learn; conversation list;
        edit k --append more; tag k --add u; tags; supersede two k; history k; log --diff; undo; redo; prune;
        thread open q; thread close q; thread restore q; thread archive q; plan create p --body '- step'; plan show p;
        issue create i; issue next; claims; release step; claim i; issue board; issue tree; issue close i;
        checkpoint create c; checkpoint split c --by-tag; delete k; undelete k; checkpoint restore t; resume;
        checkpoint diff c; checkpoint issues c; purge k --yes; config set ascii true; project edit --name n; similar;
        chain two; dependents two; brief; told; status; stats; why ../../README; drift; confirm two; compact; handoff;
        session start u; wrap-up; branch start b; save A --key both; save B --key both --scope project; branch merge b;
        conflicts; resolve both --keep both; remote add team git+{repo.parent}/team.git; push; pull; sync;
        keygen create k --project shop; init --yes --client claude-code; backup; completion bash; doctor; export;
        conversation list; learn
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
