"""Hooks as clients run them: a process, with JSON on standard input."""

import os
import subprocess

import pytest

from contextui.actions import sessions
from contextui.hooks.clients import CLIENTS
from contextui.hooks.events import EVENTS
from tests.cli.shell import PROGRAM, process
from tests.hooks.calls import context, hook, sent
from tests.support import TIMEOUT, Memory, git, make_repository, save_all, titles

PLAN = {
    "tool_name": "ExitPlanMode",
    "tool_response": {"plan": "# Payments\n- Card form\n- Refunds", "filePath": "p.md"},
}
FAILURE = {"tool_input": {"command": "make"}, "error": "No rule to make target"}
EVERY_FIELD = {"compact_summary": "Halfway", "prompt": "Add refunds", "tool_response": PLAN["tool_response"], **FAILURE}


def complaint(*arguments, **options):
    done = process("hook", *arguments, **options)
    assert done.returncode == 0
    (line,) = done.stderr.decode().splitlines()
    return line


@pytest.mark.parametrize("source", ["startup", "resume", "clear", "compact", "fork"])
def test_every_start_is_briefed(memory, repo, source):
    memory.save("Never log card numbers", pinned=True)
    reply = hook("session-start", repo, source=source)
    assert reply["hookSpecificOutput"]["hookEventName"] == "SessionStart"
    assert "Never log card numbers" in context(reply)


def test_a_dead_end_the_remaining_work_and_the_summary_survive_compaction(memory, repo):
    memory.start_session("first")
    memory.save("Use webhooks", kind="decision", what_failed="rejected: polling, hits 429")
    memory.create_checkpoint("by hand", remaining=["Rotate the keys"])
    assert hook("pre-compact", repo, trigger="auto") is None
    hook("post-compact", repo, compact_summary="We were halfway.\n\nThe handler is next.")

    after = context(hook("session-start", repo, source="compact"))
    for part in ("polling, hits 429", "Rotate the keys", "> We were halfway.\n>\n> The handler is next."):
        assert part in after

    memory.start_session("second", new=True)
    another = context(hook("session-start", repo, source="compact", session_id="two"))
    assert "polling, hits 429" in another
    assert "Summary kept" not in another


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_the_clients_limit_holds_whatever_the_budget(memory, repo, name):
    memory.settings.set("briefing.budget", "50000")
    drafts = [{"body": f"Rule {n}: {'库存 ' * 40}", "pinned": True} for n in range(200)]
    save_all(memory, drafts)
    hook("post-compact", repo, compact_summary="é" * 50_000)
    text = context(hook("session-start", repo, "--client", name, source="compact"))
    assert CLIENTS[name].most_bytes / 2 < len(text.encode()) <= CLIENTS[name].most_bytes
    assert "`show` gives the rest." in text


def test_cursor_is_told_from_its_input_and_a_worktree_from_the_cwd(memory, repo, tmp_path):
    memory.save("Use Stripe", kind="decision")
    git(repo, "worktree", "add", "-b", "refunds", tmp_path / "other")
    reply = hook("session-start", "", cursor_version="3", workspace_roots=[str(tmp_path / "other")])
    assert "Use Stripe" in reply["additional_context"]
    assert "branch refunds" in reply["additional_context"]
    assert [*hook("session-start", repo, "--client=cursor")] == ["additional_context"]


@pytest.mark.parametrize(
    ("event", "fields"),
    [("pre-compact", {}), ("post-compact", {"compact_summary": "Halfway"}), ("plan-approved", PLAN)],
)
def test_firing_at_the_same_moment_writes_once(memory, repo, event, fields):
    memory.save("Something")
    running = [subprocess.Popen([*PROGRAM, "hook", event], stdin=subprocess.PIPE) for _ in range(3)]
    for one in running:
        one.stdin.write(sent(repo, **fields))
        one.stdin.close()
    assert [one.wait(TIMEOUT) for one in running] == [0, 0, 0]
    hook(event, repo, **fields)
    assert [operation.actor for operation in memory.log()] == ["system", "developer"]


def test_the_end_pauses_and_releases_only_the_callers_own_but_clear_does_not(memory, agent, repo):
    memory.start_session("mine")
    agent.start_session("theirs")
    memory.claim("the schema")
    agent.claim("the release")
    hook("session-end", repo, reason="clear")
    assert (sessions.current(memory.space).name, len(memory.claims())) == ("mine", 2)
    for _ in range(2):
        hook("session-end", repo, reason="prompt_input_exit")
    assert {one.name: one.status for one in memory.sessions()} == {"mine": "paused", "theirs": "active"}
    assert titles(memory.claims()) == ["the release"]


def test_an_approved_plan_is_kept_and_other_tools_are_ignored(memory, repo):
    memory.save("Something")
    assert hook("plan-approved", repo, **PLAN | {"tool_name": "Edit"}) is None
    assert not memory.plans()
    reply = hook("plan-approved", repo, **PLAN)
    (plan,) = memory.plans()
    assert f"[{plan.id}] Payments, with 2 steps" in context(reply)


@pytest.mark.parametrize("event", EVENTS)
def test_a_folder_with_no_project_is_left_alone(event, tmp_path, home):
    folder = make_repository(tmp_path / "elsewhere")
    assert hook(event, folder, **EVERY_FIELD) is None
    assert not home.exists()
    store = Memory.open(folder).store
    assert hook(event, folder, **EVERY_FIELD) is None
    assert [store.value(f"SELECT count(*) FROM {table}") for table in ("operation", "folder", "reader")] == [0, 0, 0]
    store.close()


@pytest.mark.parametrize("event", EVENTS)
def test_a_corrupt_store_is_one_line(event, repo, home):
    home.mkdir()
    (home / "store.db").write_bytes(b"not a database" * 500)
    assert "is damaged" in complaint(event, input=sent(repo, **EVERY_FIELD))


@pytest.mark.parametrize("event", EVENTS)
def test_a_locked_store_is_not_waited_for(event, memory, repo):
    memory.start_session("work")
    with memory.store.transaction():
        done = subprocess.run(
            [*PROGRAM, "hook", event],
            input=sent(repo, **EVERY_FIELD),
            capture_output=True,
            timeout=TIMEOUT,
        )
    assert done.returncode == 0
    if event in ("before-edit", "prompt", "tool-failed", "folder-changed"):
        assert (done.stdout, done.stderr) == (b"", b"")
    elif event in ("session-start", "subagent-start"):
        assert (b"Memory of shop" in done.stdout, done.stderr) == (True, b"")
    else:
        assert (b"locked" in done.stderr, done.stderr.count(b"\n")) == (True, 1)


@pytest.mark.parametrize("event", EVENTS)
@pytest.mark.parametrize("given", [b"", b'{"cwd": \xff'])
def test_bad_input_is_one_line_and_writes_nothing(event, given, memory, repo):
    memory.start_session("work")
    assert "JSON object" in complaint(event, input=given, cwd=repo)
    assert len(memory.log()) == 1


@pytest.mark.parametrize("is_sent", [True, False])
def test_input_left_open_is_not_waited_for(memory, repo, is_sent):
    memory.save("Use Stripe", kind="decision")
    reading, writing = os.pipe()
    os.write(writing, b"\xef\xbb\xbf" + sent(repo) if is_sent else b"")
    done = process("hook", "session-start", stdin=reading, cwd=repo)
    os.close(reading)
    os.close(writing)
    assert (done.returncode, done.stderr.count(b"\n")) == (0, 0 if is_sent else 1)
    assert b"Use Stripe" in done.stdout


def test_wrong_arguments_and_fields_are_one_line(memory, repo):
    memory.save("Something")
    assert "no event “nonsense”" in complaint("nonsense", input=b"{}")
    assert "event is missing" in complaint(input=b"{}")
    assert "no client" in complaint("session-start", "--client", input=b"{}")
    assert "no folder" in complaint("pre-compact", input=sent(repo / "gone"))
    assert "holds no plan" in complaint("plan-approved", input=sent(repo, tool_response=[7], session_id=None))


def test_a_client_that_has_gone_is_no_failure(memory, repo):
    memory.save("Something")
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*PROGRAM, "hook", "session-start"], input=sent(repo), stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_start_imports_nothing_heavy(memory, repo):
    memory.save("Something")
    done = process("hook", "session-start", input=sent(repo), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "peewee" in imported
    assert not imported & {"click", "git", "textual", "rich", "mcp", "numpy", "markdown_it"}


def test_a_long_summary_keeps_both_ends_and_does_not_displace_a_deliberate_one(memory, repo):
    memory.create_checkpoint("by hand", summary="The form works")
    middle = "\n".join(f"Detail {number} of the work" for number in range(9000))
    hook("post-compact", repo, compact_summary=f"The request was refunds.\n{middle}\nNext step: the handler.")
    after = context(hook("session-start", repo, source="compact"))
    assert (after.count("The request was refunds."), after.count("Next step: the handler.")) == (1, 1)
    fresh = context(hook("session-start", repo, source="startup", session_id="two"))
    assert "The form works" in fresh
    assert "The request was" not in fresh
