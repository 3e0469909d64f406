import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from contextui.core import commits
from contextui.store import git_queries
from tests.cli.shell import Shell, process
from tests.support import TIMEOUT, Memory, commit, git

pytestmark = pytest.mark.usefixtures("user")
INSTALL = "init --git-hooks --yes --no-facts --client claude-code"


@pytest.fixture
def run(repo, monkeypatch):
    monkeypatch.chdir(repo)
    return Shell()


def eventually(condition):
    """Wait until the condition holds, since the hooks run in the background."""
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mode) for path in folder.rglob("*") if path.is_file()}


def own_hook(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.mark.parametrize("folder", [".git/hooks", "my hooks"])
def test_a_users_hooks_run_as_before_and_come_back_byte_for_byte(run, repo, store, folder):
    git(repo, "config", "core.hooksPath", folder)
    own_hook(repo / folder / "post-rewrite", "#!/bin/sh\nread pair; echo $pair > .git/rewritten; exit")
    own_hook(repo / folder / "post-merge", "#!/bin/sh\n")
    before = contents(repo / folder)
    run(INSTALL)
    assert run(INSTALL)["changes"] == []
    old = git(repo, "rev-parse", "HEAD")
    git(repo, "commit", "--amend", "-m", "Reworded")
    new = git(repo, "rev-parse", "HEAD")
    assert (repo / ".git/rewritten").read_text() == f"{old} {new}\n"
    eventually(lambda: git_queries.cached(store, "rewrite", [old]) == {old: [new]})
    run("init --remove --yes")
    assert contents(repo / folder) == before


def test_what_the_hooks_capture_outlasts_reflogs_and_journals_nothing(run, repo, memory, store):
    run(INSTALL)
    start = git(repo, "rev-parse", "HEAD")
    memory.save("Retry five times", kind="decision")
    operations = len(memory.log(limit=100))
    first = commit(repo, "Retry", client="retries = 5\n")
    eventually(lambda: git_queries.cached(store, "next", [f"{memory.project} main {start}"]))
    (repo / "client").write_text("retries = 6\n")
    git(repo, "commit", "-a", "--amend", "--reset-author", "-m", "Quite another message")
    eventually(lambda: git_queries.cached(store, "rewrite", [first]))
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--prune=now")
    assert commits.successors(memory.space, [first]) == {first: git(repo, "rev-parse", "HEAD")}
    assert [entry.item.title for entry in memory.why("client:1").entries] == ["Retry five times"]
    assert len(memory.log(limit=100)) == operations


def test_a_merge_merges_the_context_branch(run, repo, memory, store):
    git(repo, "checkout", "-b", "feature")
    memory.start_branch("experiment")
    commit(repo, "Try", client="x\n")
    git(repo, "checkout", "main")
    run(INSTALL)
    git(repo, "merge", "feature")
    eventually(lambda: store.value("SELECT actor FROM operation WHERE verb = 'branch.merge'") == "system")


def test_git_is_undisturbed_when_contextui_is_gone(run, repo):
    run(INSTALL)
    for hook in (repo / ".git/hooks").glob("post-*"):
        hook.write_text(hook.read_text().replace(str(Path(sys.executable).parent), "/gone"))
    done = subprocess.run(["git", "commit", "--amend", "-qm", "Reworded"], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert any(
        "names another installation" in one["message"] for one in json.loads(run.run("--json doctor").out)["items"]
    )


def test_a_hook_in_another_language_is_left_alone(run, repo):
    own_hook(repo / ".git/hooks/post-commit", "#!/usr/bin/env python3\n")
    assert run.run(INSTALL).code == 1
    assert (repo / ".git/hooks/post-commit").read_text() == "#!/usr/bin/env python3\n"


def test_the_optional_hooks_come_out_alone(run, repo):
    settings = Path.home() / ".claude/settings.json"
    run(INSTALL)
    plain = settings.read_bytes()
    run(f"{INSTALL} --before-edit")
    assert run(INSTALL)["changes"] == []
    assert "hook before-edit" in json.loads(settings.read_text())["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    run("init --remove --git-hooks --before-edit --yes")
    assert settings.read_bytes() == plain and not (repo / ".git/hooks/post-commit").exists()
    run(f"{INSTALL} --before-edit")
    run("init --remove --yes")
    assert not settings.exists()


def test_before_an_edit_an_agent_is_told_once_what_cites_the_lines(repo, store):
    def told(event="before-edit", conversation="one", **fields):
        done = process(
            "hook", event, input=json.dumps({"session_id": conversation, "cwd": str(repo), **fields}).encode()
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout and json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]

    commit(repo, client="retries = 5\ndelay = 1\n")
    Memory(store, repo).save("Retry five times", kind="decision", files=["client:1"])
    edit = {"file_path": str(repo / "client"), "old_string": "retries = 5"}
    assert not told(tool_name="Edit", tool_input=edit | {"old_string": "delay"})
    assert not told(tool_name="Write", tool_input={"file_path": str(repo.parent / "elsewhere")})
    assert "Retry five times" in told(tool_name="Edit", tool_input=edit)
    assert not told(tool_name="Edit", tool_input=edit)
    assert told(conversation="two", tool_name="apply_patch", tool_input={"command": "*** Update File: client\n@@"})
    told("session-start", source="compact")
    assert told(tool_name="Edit", tool_input=edit)


@pytest.mark.parametrize("event", ["post-commit", "post-merge", "post-rewrite"])
def test_gits_hooks_survive_a_corrupt_store_too(event, repo, home):
    home.mkdir()
    (home / "store.db").write_bytes(b"not a database" * 500)
    done = process("hook", event, input=b"", cwd=repo)
    assert (done.returncode, done.stderr.count(b"\n"), b"is damaged" in done.stderr) == (0, 1, True)
