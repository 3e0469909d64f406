import json
import sys

import pytest

from contextui.setup import client_checks, doctor
from contextui.store import health
from tests.setup.stand_in import load, put
from tests.support import found, purge, sample_memory


@pytest.fixture
def quick(monkeypatch):
    """Leaves out starting the server."""
    monkeypatch.setattr(doctor, "CHECKS", [check for check in doctor.CHECKS if check[0] != "server"])


def faults(cli, status="broken"):
    code, out, err = cli.run("doctor --json")
    report = json.loads(out)
    assert (code, err) == (0 if report["ok"] else 1, "")
    assert report["ok"] == all(one["status"] != "broken" for one in report["items"])
    assert all(one["fix"] for one in report["items"] if one["status"] != "ok")
    return {one["check"]: f"{one['message']} {one['fix']}" for one in report["items"] if one["status"] == status}


def test_a_fresh_set_up_is_healthy(cli):
    cli("init --yes --client claude-code --client cursor")
    report = cli("doctor")["items"]
    assert {one["status"] for one in report} == {"ok"}
    started = [one["message"].partition(": the server listed")[0] for one in report if one["check"] == "server"]
    assert started == ["Claude Code", "Cursor"]


@pytest.mark.parametrize("damage", ["rubbish", "pages", "truncated", "newer"])
def test_a_damaged_store_is_a_finding(cli, memory, home, quick, damage):
    memory.save("Words " * 5000)
    if damage == "newer":
        memory.store.run("PRAGMA user_version = 99")
    memory.store.close()
    data = (home / "store.db").read_bytes()
    spoilt = {"rubbish": b"x" * 9000, "pages": data[:8192] + b"\xff" * 20480 + data[28672:], "truncated": data[:9000]}
    (home / "store.db").write_bytes(spoilt.get(damage, data))
    (message,) = faults(cli).values()
    assert ("Upgrade contextui" if damage == "newer" else "doctor --recover") in message
    assert "git" in faults(cli, "ok")


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM stems",
        "DELETE FROM spellings",
        "UPDATE record SET body = 'Uses oak' WHERE body IS NOT NULL",
        "UPDATE stems_data SET block = x'ffffffffffff' WHERE id > 10",
    ],
)
def test_a_wrong_index_is_found_and_mended(cli, memory, quick, sql):
    memory.save("Uses teak")
    memory.store.run(sql)
    assert "--rebuild" in faults(cli)["index"]
    assert cli("doctor --rebuild")["ok"]
    assert len(found(memory, "uses")) == 1


def test_everyday_changes_leave_the_index_right(clock):
    with sample_memory(clock) as memory:
        first, second, third = (memory.save(body) for body in ("getUserName café", "数据库迁移", "Third"))
        memory.edit(first, body="Changed")
        memory.delete(second.uid)
        purge(memory, third.uid)
        assert health.index_faults(memory.store) == []


def test_settings_permissions_and_git(cli, home, quick, monkeypatch):
    cli("save", "Makes the store")
    (home / "config.toml").write_text("theme = ")
    home.chmod(0o755)
    (home / "store.db").chmod(0o644)
    monkeypatch.setenv("PATH", "")
    assert list(faults(cli)) == ["settings"]
    assert list(faults(cli, "warning")) == ["permissions", "git", "clients"]


def test_a_moved_installation_is_found_and_init_repairs_it(cli, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", "/gone/python")
        cli("init --yes --client codex")
    broken = faults(cli)
    assert list(broken) == ["clients", "hooks", "server"]
    assert all("contextui init --client codex" in message for message in broken.values())
    cli("init --yes --client codex")
    assert list(faults(cli)) == ["hooks"]
    assert "not trusted" in faults(cli)["hooks"]


def test_the_optional_hook_is_listed_once_installed(cli, user, quick):
    cli("init --yes --client claude-code")
    assert "before-edit" not in cli.run("doctor").out
    cli("init --yes --before-edit")
    assert "before-edit" in cli.run("doctor").out


def test_hooks_that_use_another_store(cli, user, home, quick):
    cli("init --yes --client claude-code")
    assert "hooks" not in faults(cli, "warning")
    settings = user / ".claude/settings.json"
    settings.write_text(settings.read_text().replace(f"CONTEXTUI_HOME={home}", f"CONTEXTUI_HOME={home}-old"))
    assert "another store" in faults(cli, "warning")["hooks"]
    cli("init --yes")
    assert "hooks" not in faults(cli, "warning")


def test_missing_hooks_unreadable_files_and_overrides(cli, user, repo, quick):
    cli("init --yes --client claude-code")
    (user / ".codex").mkdir()
    settings = load(user / ".claude/settings.json")
    del settings["hooks"]["PreCompact"]
    put(user, {".claude/settings.json": json.dumps(settings), ".codex/config.toml": "["})
    put(repo, {".mcp.json": '{"mcpServers": {"contextui": {"command": "other"}}}'})
    assert "no hook for pre-compact" in faults(cli)["hooks"]
    assert "not valid TOML" in faults(cli)["clients"]
    assert "overrides yours and gets its permission" in faults(cli, "warning")["clients"]


@pytest.mark.parametrize(
    ("script", "seconds", "told"),
    [("raise SystemExit('No such module')", 30, "No such module"), ("import sys; sys.stdin.read()", 0.5, "not answer")],
)
def test_a_server_that_dies_or_hangs(cli, user, monkeypatch, script, seconds, told):
    monkeypatch.setattr(client_checks, "SERVER_TIMEOUT_SECONDS", seconds)
    entry = {"command": sys.executable, "args": ["-c", script]}
    put(user, {".claude.json": json.dumps({"mcpServers": {"contextui": entry}})})
    assert told in faults(cli)["server"].partition("Run `")[0]


def test_a_narrowed_matcher_is_found(cli, user, quick):
    cli("init --yes --client claude-code")
    settings = load(user / ".claude/settings.json")

    def told(matcher, status):
        settings["hooks"]["SessionStart"][0]["matcher"] = matcher
        put(user, {".claude/settings.json": json.dumps(settings)})
        return faults(cli, status).get("hooks", "")

    assert "does not run for startup, clear, compact" in told("resume", "broken")
    assert "does not run for compact" in told("startup|resume|clear|fork", "warning")
    assert told("*", "broken") + told("*", "warning") == ""
