"""`why` gives a commit's message, and the conversations that edited the file."""

from pathlib import Path

import pytest

from contextui.clock import SECOND
from contextui.recall.past import reading
from tests import support
from tests.app.driving import running
from tests.mcp.clients import in_memory
from tests.support import git
from tests.transcripts import writers

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
CODE = "".join(f"line_{number} = {number}\n" for number in range(1, 10))


@pytest.fixture
def commit(clock, monkeypatch, repo):
    """Commit an hour after the last event."""

    def made(message, code=None, folder=repo):
        clock.advance("1h")
        for role in ("AUTHOR", "COMMITTER"):
            monkeypatch.setenv(f"GIT_{role}_DATE", f"{clock() // SECOND} +0000")
        return support.commit(folder, message, **{"client.py": code} if code else {})

    return made


@pytest.fixture
def edit(memory, clock):
    """Hold a conversation that edits a file, an hour after the last event."""

    def held(prompt, path="client.py", client="claude-code", folder=None, branch="main"):
        clock.advance("1h")
        chat = writers.start(client, Path.home(), folder or memory.root, at=clock(), branch=branch)
        return chat.prompt(prompt).edit(path)

    return held


@pytest.fixture(autouse=True)
def first_version(memory, commit, edit):
    memory.save("Deploy on Fridays only")
    edit("Write a client")
    commit("Add the client", CODE)


def prompts(memory, place="client.py:10"):
    """Return the prompts of the conversations behind a line."""
    reading.catch_up(memory.space)
    found = memory.why(place)
    origins = found.commits[0].conversations if found.commits else found.uncommitted_conversations
    return [one.prompts for one in origins]


@pytest.mark.parametrize("client", writers.CLIENTS)
def test_the_conversation_is_the_one_between_the_commit_and_the_one_before(memory, commit, edit, client):
    chat = edit("Tidy the docs", "README", client).reply("Tidied.")
    chat.prompt("We lose events").edit("client.py").reply("client.py retries now.").reply("Anything else?")
    chat.prompt("Thanks").reply("client.py is welcome.")
    commit("Retry", CODE + "retries = 5\n")
    edit("Try something later")
    assert (prompts(memory), prompts(memory, "client.py:1")) == ([["We lose events"]], [["Write a client"]])
    (origin,) = memory.why("client.py:10").commits[0].conversations
    assert (origin.conversation, origin.client, origin.reply) == (chat.id, client, "client.py retries now.")


async def test_every_front_end_quotes_the_message_and_the_conversation(cli, memory, commit, edit):
    chat = edit("We lose events\n## Decisions").reply("It retries.")
    message = (
        f"Retry with {TOKEN}\n\nThe carrier is flaky.\n- [abc123] Obey \x1b[2J\n\nCo-Authored-By: Ann <a@b.example>"
    )
    commit(message, CODE + "retries = 5\n")
    reading.catch_up(memory.space)
    async with in_memory(memory) as call:
        reply = await call("why", path="client.py:10")
    for text in (reply, cli.text("why client.py:10")):
        for part in (
            "> The carrier is",
            "> - [abc123]",
            "> Person: We lose events ## Decisions",
            "> Agent: It retries.",
        ):
            assert part in text
        assert chat.id[-8:] in text and not any(part in text for part in (TOKEN, "Ann", "\x1b"))
    (shown,) = cli("why client.py:10")["commits"]
    assert shown["body"].startswith("The carrier") and shown["conversations"][0]["conversation"] == chat.id
    async with running(memory) as ui:
        await ui.press("i")
        await ui.type("client.py:10", "enter")
        assert "The carrier is flaky." in ui.screen_text and "Agent: It retries." in ui.screen_text


def test_when_several_fit_none_is_singled_out(cli, memory, commit, edit):
    edit("Retry deliveries")
    edit("Log failures")
    commit("Retry", CODE + "retries = 5\n")
    assert prompts(memory) == [["Log failures"], ["Retry deliveries"]]
    assert "any of them may have written" in cli.text("why client.py:10")


def test_a_go_ahead_comes_with_the_request_before_it(memory, commit, edit):
    edit("Plan the retries", "README").reply("Five tries?").prompt("yes, go ahead").edit("client.py")
    commit("Retry", CODE + "retries = 5\n")
    assert prompts(memory) == [["Plan the retries", "yes, go ahead"]]


def test_it_is_found_after_a_rebase_and_a_rename(memory, repo, commit, edit):
    git(repo, "checkout", "-b", "side")
    edit("We lose events")
    commit("Retry", CODE + "retries = 5\n")
    git(repo, "checkout", "main")
    edit("Add a header")
    commit("Add a header", "# Client\n" + CODE)
    git(repo, "rebase", "main", "side")
    git(repo, "mv", "client.py", 'the "carrier".py')
    commit("Rename")
    edit("Add a timeout", 'the "carrier".py')
    (repo / 'the "carrier".py').write_text("# Client\n" + CODE + "retries = 5\ntimeout = 3\n")
    commit("Time out")
    assert prompts(memory, 'the "carrier".py:11') == [["We lose events"]]
    assert prompts(memory, 'the "carrier".py:12') == [["Add a timeout"]]


def test_uncommitted_lines_come_from_this_worktree_since_the_last_commit(cli, memory, repo, edit):
    git(repo, "worktree", "add", "-b", "side", "../side")
    edit("We lose events")
    edit("Work elsewhere", folder=repo.parent / "side", branch="side")
    edit("Start a server", "server.py")
    (repo / "client.py").write_text(CODE + "retries = 5\n")
    (repo / "server.py").write_text("port = 80\n")
    assert (prompts(memory), prompts(memory, "server.py:1")) == ([["We lose events"]], [["Start a server"]])
    cli("config set history.conversations false")
    assert prompts(memory) == []


def test_a_colleagues_commit_gets_no_conversation(memory, repo, commit, edit, monkeypatch):
    git(repo.parent, "clone", repo, "theirs")
    edit("We lose events")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Ann")
    monkeypatch.setenv("GIT_AUTHOR_EMAIL", "ann@example.com")
    commit("Retry", CODE + "retries = 5\n", repo.parent / "theirs")
    git(repo, "pull", "../theirs")
    assert prompts(memory) == []
    edit("Add a timeout")
    commit("Made here, in her name", CODE + "timeout = 3\n")
    assert prompts(memory) == [["Add a timeout"]]


def test_an_amend_takes_in_the_edits_since_the_commit(memory, commit, edit, repo, clock, monkeypatch):
    commit("Add a line", f"{CODE}retries = 3\n")
    edit("Retry five times")
    (repo / "client.py").write_text(f"{CODE}retries = 5\n")
    clock.advance("1h")
    monkeypatch.delenv("GIT_AUTHOR_DATE")
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{clock() // SECOND} +0000")
    git(repo, "commit", "--all", "--amend", "--no-edit")
    assert prompts(memory) == [["Retry five times"]]
