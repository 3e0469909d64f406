"""Real servers and hooks, started as a client would."""

import pytest

from tests.app.driving import running
from tests.setup.stand_in import EVERY, HOOKS, SERVERS, StandIn
from tests.support import Memory, git, make_repository


@pytest.mark.parametrize("name", SERVERS)
async def test_a_new_worktree_has_everything(cli, repo, tmp_path, name):
    cli(f"init --yes --client {name}")
    cli("save --pin", "Invoices are numbered per tenant")
    assert git(repo, "status", "--porcelain", "--ignored") == ""
    git(repo, "worktree", "add", "-b", "feature", worktree := tmp_path / "a worktree")
    (worktree / "click.py").write_text("raise SystemExit('The project shadowed a dependency')")

    client = StandIn(name, worktree)
    assert "Call `brief`" in client.instructions()
    assert ["per tenant" in context for context in client.start_session()] == [True] * bool(HOOKS[name])
    async with client.server() as server:
        assert not (await server.call_tool("save", {"body": "From the worktree", "key": "there"})).is_error
    assert cli("show there")["branch"] == "feature"


def test_a_store_whose_path_needs_quoting(cli, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("CONTEXTUI_HOME", str(tmp_path / "it's $my störe"))
    cli("init --yes --client codex")
    cli("save", "Invoices are numbered per tenant")
    assert "per tenant" in StandIn("codex", repo).start_session()[0]


def test_init_alone_is_enough_for_hooks_to_act(cli, repo):
    cli("init --yes --client claude-code")
    assert cli("project show")["name"] in StandIn("claude-code", repo).start_session()[0]


def test_matchers_cover_every_way_a_session_starts(cli, repo):
    cli(f"init --yes {EVERY}")
    for name in ("claude-code", "codex", "cursor", "gemini", "vscode"):
        for source in ("startup", "resume", "clear", "compact", "fork"):
            assert len(list(StandIn(name, repo).commands("SessionStart", source))) == 1, (name, source)
    claude = StandIn("claude-code", repo)
    assert [len(list(claude.commands("PostToolUse", tool))) for tool in ("ExitPlanMode", "Edit")] == [1, 0]


async def test_every_front_end_follows_a_link_to_another_project(cli, store, tmp_path, monkeypatch):
    cli("save --pin", "Invoices are numbered per tenant")
    project = cli("project show")
    (alias := tmp_path / "alias").symlink_to(clone := make_repository(tmp_path / "clone"))
    monkeypatch.chdir(clone)
    cli("init --yes --client claude-code")
    cli("save --pin", "Of the project that was left")
    cli("project link", project["id"])

    for folder in (clone, alias):
        assert cli("project show -C", folder)["id"] == project["id"]
        client = StandIn("claude-code", folder)
        (context,) = client.start_session()
        assert "per tenant" in context
        assert "that was left" not in context
        async with client.server() as server:
            await server.call_tool("save", {"body": f"Saved in the {folder.name}"})
        assert f"Saved in the {folder.name}" in cli.each("body", "list -C", tmp_path / "shop")
        async with running(Memory(store, folder)) as app:
            assert f"Saved in the {folder.name}" in app.screen_text
            assert "that was left" not in app.screen_text
