"""Sessions, projects, settings, importing and starting the app."""

import json
from pathlib import Path

from tests.support import make_repository

BEAD = json.dumps({"id": "bd-1", "title": "Imported", "issue_type": "gate", "status": "open"})


def test_a_session_through_its_states(cli):
    cli.fails(3, "session show")
    first = cli("session start first --description Why")
    assert cli("save mine --scope session --key k")["session"] == first["id"]
    assert "--new" in cli("session start second")["notices"][0]
    assert cli("session start second --new")["name"] == "second"
    assert cli("--session first show k")["body"] == "mine"
    cli.fails(3, "list --session frist")
    assert cli("session switch first")["current"]
    assert cli("session pause")["status"] == "paused"
    assert cli("session resume second")["status"] == "active"
    assert cli("session end")["status"] == "completed"
    assert cli("session rename first renamed")["name"] == "renamed"
    assert cli("session show renamed")["description"] == "Why"
    assert cli("session delete second")["deleted"]
    assert cli.each("name", "session list") == ["renamed"]


def test_projects_are_edited_and_linked(cli, tmp_path):
    cli.fails(3, "project show")
    assert cli("project edit --name Store --prefix st")["prefix"] == "ST"
    assert cli("issue create Work")["id"].startswith("ST-")
    clone = make_repository(tmp_path / "clone")
    assert cli("issue list -C", clone)["total"] == 0
    assert len(cli(f"-C {clone} project link Store")["folders"]) == 2
    assert cli(f"issue -C {clone} list")["total"] == 1
    assert cli.each("name", "project list") == [cli("project show")["name"]] == ["Store"]


def test_settings_are_changed_without_a_store(cli, home):
    assert cli("config set claims.ttl 5m")["set"]
    assert cli.text("config get claims.ttl") == "5m\n"
    assert "5m" in Path(cli("config path")["path"]).read_text()
    assert [entry["name"] for entry in cli("config")["items"] if entry["set"]] == ["claims.ttl"]
    assert cli("config unset claims.ttl")["value"] == "2h"
    assert "mask_secrets" in cli.fails(2, "config get mask_secret")
    cli.fails(2, "config set claims.ttl soon")
    assert not (home / "store.db").exists()


def test_themes_and_key_bindings_are_checked(cli):
    cli.fails(2, "config set theme no-such-theme")
    cli.fails(2, "config set keys.no_such_action f9")
    action = cli("config keys")["items"][0]["action"]
    cli(f"config set keys.{action} f9")
    assert cli("config keys")["items"][0]["keys"] == "f9"


def test_import_previews_reports_and_repeats(cli):
    assert cli("import beads - --dry-run", stdin=BEAD)["created"] == 1
    assert cli("issue list")["total"] == 0
    shown = cli.run("import beads -", stdin=BEAD)
    assert "gate" in shown.out
    assert (shown.out.splitlines()[-1], shown.err) == ("Imported 1 new, 0 updated, 0 unchanged", "")
    assert cli("import beads -", stdin=BEAD)["unchanged"] == 1
    assert "beads" in cli.fails(2, "import jira -", stdin=BEAD)
    assert "no file" in cli.fails(2, "import beads absent.jsonl")


def test_import_draws_a_bar_on_a_terminal_and_clears_it(cli, tmp_path):
    (tmp_path / "beads.jsonl").write_text(BEAD)
    drawn = cli.run("import beads", tmp_path / "beads.jsonl", terminal=True).err
    assert "100%" in drawn
    assert drawn.endswith("\r\x1b[K")


def test_alone_it_briefs_without_a_terminal_and_opens_the_app_with_one(cli, repo, monkeypatch):
    cli("save hello")
    assert cli.text("") == cli.text("brief")
    assert cli("") == cli("brief")
    opened = []
    monkeypatch.setattr("contextui.tui.launch.run", lambda memory, theme: opened.append((memory.root, theme)))
    cli.text("--theme light", terminal=True)
    assert opened == [(repo, "light")]


def test_the_demo_leaves_the_users_store_alone(cli, home):
    assert cli("demo")["total"] > 0
    assert not (home / "store.db").exists()
