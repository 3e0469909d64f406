"""What the doctor says about settings that stop a hook or a tool, and what removal does to Codex's trust."""

import json

import pytest
import tomlkit

from contextui.setup import doctor
from contextui.setup.codex_hooks import CodexHooks
from tests.setup.stand_in import load, put
from tests.support import git

CLAUDE, CODEX, GEMINI = ".claude/settings.json", ".codex/config.toml", ".gemini/settings.json"
OPENCODE, CODEX_HOOKS = ".config/opencode/opencode.json", ".codex/hooks.json"
OWN_HOOK = {"type": "command", "command": "say hello"}


@pytest.fixture
def problems(cli, monkeypatch):
    """Returns the findings about the clients that are not ok."""
    monkeypatch.setattr(doctor, "CHECKS", [check for check in doctor.CHECKS if check[0] in ("clients", "hooks")])

    def find():
        found = json.loads(cli.run("doctor --json").out)["items"]
        return [f"{one['status']} {one['message']} {one['fix']}" for one in found if one["status"] != "ok"]

    return find


def change(path, keys, value):
    """Set the value at a dotted path of a settings file, or delete it if the value is None."""
    settings = table = load(path) if path.exists() else {}
    *parents, last = keys.split(".") if isinstance(keys, str) else keys
    for key in parents:
        table = table.setdefault(key, {})
    table[last] = value
    if value is None:
        del table[last]
    put(path.parent, {path.name: (tomlkit.dumps if path.suffix == ".toml" else json.dumps)(settings)})


@pytest.mark.parametrize(
    ("client", "file", "keys", "value", "told"),
    [
        ("claude-code", CLAUDE, "permissions", None, "has no permission for the tools"),
        ("claude-code", CLAUDE, "permissions.deny", ["mcp__*"], "does not allow the tools"),
        ("claude-code", CLAUDE, "permissions.ask", ["mcp__contextui__save"], "asks before it calls some tools"),
        ("claude-code", CLAUDE, "disableAllHooks", True, "Remove disableAllHooks from ~/.claude/settings.json"),
        ("codex", CODEX, "features.hooks", False, "all hooks turned off"),
        ("codex", CODEX, "mcp_servers.contextui.enabled", False, "the server turned off"),
        ("codex", CODEX, "mcp_servers.contextui.disabled_tools", ["save"], "some tools turned off"),
        ("codex", CODEX, "mcp_servers.contextui.default_tools_approval_mode", None, "init --client codex"),
        ("codex", CODEX, "mcp_servers.contextui.default_tools_approval_mode", "prompt", "asks before it calls the"),
        ("codex", CODEX, "mcp_servers.contextui.tools.undo.approval_mode", "prompt", "tools.undo.approval_mode"),
        ("gemini", GEMINI, "hooksConfig.enabled", False, "all hooks turned off"),
        ("gemini", GEMINI, "mcp.excluded", ["contextui"], "the server turned off"),
        ("gemini", GEMINI, "mcp.allowed", ["other"], "Add contextui to it"),
        ("gemini", GEMINI, "tools.core", ["read_file"], "Add mcp_contextui_* to it"),
        ("gemini", GEMINI, "tools.exclude", ["mcp_contextui_save"], "does not allow some tools"),
        ("gemini", GEMINI, "mcpServers.contextui.trust", None, "init --client gemini"),
        ("gemini", GEMINI, "mcpServers.contextui.trust", False, "asks before it calls the tools"),
        ("gemini", ".gemini/mcp-server-enablement.json", "contextui.enabled", False, "enablement.json"),
        ("gemini", ".gemini/policies/a.toml", "rule", [{"toolName": "mcp_*", "decision": "deny"}], "rule mcp_*"),
        ("opencode", OPENCODE, "mcp.contextui.enabled", False, "the server turned off"),
        ("opencode", OPENCODE, "tools", {"contextui*": False}, "does not allow the tools"),
        ("opencode", OPENCODE, "permission", {"*": "deny", "contextui_*": "allow", "contextui_undo": "ask"}, "undo"),
        ("vscode", ".copilot/mcp-config.json", "mcpServers", None, "mcp-config.json is missing"),
        ("vscode", ".copilot/mcp-config.json", "mcpServers.contextui.args", ["mcp", "-C", "/shop"], "Remove -C"),
    ],
)
def test_a_setting_that_blocks_is_found(cli, user, problems, monkeypatch, client, file, keys, value, told):
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
    cli(f"init --yes --client {client}")
    before = problems()
    change(user / file, keys, value)
    (found,) = set(problems()) - set(before)
    assert told in found


def test_a_projects_claude_settings_count(cli, user, repo, problems):
    cli("init --yes --client claude-code")
    change(repo / CLAUDE, "disableAllHooks", True)
    change(user / ".claude.json", ("projects", repo.as_posix(), "disabledMcpServers"), ["contextui"])
    assert ["/mcp" in found or "disableAllHooks" in found for found in problems()] == [True, True]
    change(repo / ".claude/settings.local.json", "disableAllHooks", False)
    assert len(problems()) == 1


def test_gemini_must_trust_each_worktree(cli, user, repo, tmp_path, problems):
    cli("init --yes --client gemini")
    git(repo, "worktree", "add", "-b", "feature", tmp_path / "beside")

    def statuses(rules):
        put(user, {".gemini/trustedFolders.json": json.dumps({str(path): level for path, level in rules.items()})})
        return [found.split()[0] for found in problems()]

    assert statuses({}) == ["broken", "warning"]
    assert statuses({repo: "TRUST_FOLDER"}) == ["warning"]
    assert "beside" in problems()[0]
    assert statuses({repo: "TRUST_PARENT"}) == []
    assert statuses({tmp_path: "TRUST_FOLDER", repo: "DO_NOT_TRUST"}) == ["broken"]
    change(user / GEMINI, "security.folderTrust.enabled", False)
    assert problems() == []
    change(
        user / GEMINI, "hooksConfig.disabled", [load(user / GEMINI)["hooks"]["BeforeAgent"][0]["hooks"][0]["command"]]
    )
    assert "the hooks for prompt turned off" in problems()[0]


def test_opencodes_plugin(cli, user, problems):
    cli("init --yes --client opencode")
    assert problems() == []
    plugin = user / ".config/opencode/plugins/contextui.js"
    plugin.write_text(plugin.read_text().replace("TIMEOUT_MS", "WAIT"))
    assert "from another version" in problems()[0]
    plugin.unlink()
    assert problems()[0].startswith("broken")


@pytest.mark.parametrize(
    ("trigger", "name", "group", "handler", "digest"),
    [
        # Codex 0.177.3 gave these hashes.
        (
            "SessionStart",
            "session_start",
            {"matcher": "startup"},
            {"timeout": 10},
            "eef0fdf268970cd587cc8c7988d32486bd81f7bc423999ac7a850b4be4ef1108",
        ),
        (
            "SessionStart",
            "session_start",
            {},
            {"statusMessage": "Hé", "async": True},
            "4fe6ca08a001e2e71b1b133ede481139cd609aa318322689861b2a95a417ffd0",
        ),
        (
            "UserPromptSubmit",
            "user_prompt_submit",
            {"matcher": "x"},
            {"timeout": 10},
            "bc502e4cca5dac8c7cabc87c5ebcafb75e0280833258ff2b58369c2fd7b62109",
        ),
        (
            "SessionEnd",
            "session_end",
            {},
            {"timeout": 10},
            "16912e82af6f09e7cc7c463c9c99789eb99523c62ba50149c8b8c2ca91499eaa",
        ),
    ],
)
def test_trust_is_read_as_codex_writes_it(user, trigger, name, group, handler, digest):
    hooks = CodexHooks(user / CODEX_HOOKS, {})
    key = ("hooks", "state", f"{hooks.path}:{name}:1:0")

    def trust(command):
        ours = {**group, "hooks": [{"type": "command", "command": command, **handler}]}
        change(hooks.path, ("hooks", trigger), [{"hooks": [OWN_HOOK]}, ours])
        return [state for _, state in hooks.trust()]

    assert trust("contextui hook prompt") == ["untrusted"]
    change(user / CODEX, key, {"trusted_hash": f"sha256:{digest}"})
    assert trust("contextui hook prompt") == ["trusted"]
    assert trust("contextui hook prompt --client codex") == ["changed"]
    change(user / CODEX, (*key, "enabled"), False)
    assert trust("contextui hook prompt") == ["disabled"]


def test_init_grants_no_trust_in_codex(cli, user, problems):
    assert "trust the new hooks under /hooks" in " ".join(cli.text("init --yes --client codex").split())
    assert "hooks" not in load(user / CODEX)
    (found,) = problems()
    assert found.startswith("broken Codex skips hooks that you have not trusted: session-start, prompt")


@pytest.mark.parametrize(("option", "trigger"), [("", "SessionStart"), ("--before-edit", "PreToolUse")])
def test_removal_leaves_the_users_codex_hooks_in_their_positions(cli, user, option, trigger):
    cli("init --yes --client codex --before-edit")
    theirs = {"hooks": [OWN_HOOK]}
    change(user / CODEX_HOOKS, ("hooks", trigger), [*load(user / CODEX_HOOKS)["hooks"][trigger], theirs])
    assert cli(f"init --yes --remove {option}")["next_steps"] == []
    assert [group["hooks"] for group in load(user / CODEX_HOOKS)["hooks"][trigger]] == [[], [OWN_HOOK]]


def test_removal_says_when_a_codex_hook_must_be_trusted_again(cli, user):
    cli("init --yes --client codex")
    (group,) = load(user / CODEX_HOOKS)["hooks"]["SessionEnd"]
    change(user / CODEX_HOOKS, "hooks.SessionEnd", [{"hooks": [*group["hooks"], OWN_HOOK]}])
    assert "trust it again" in cli("init --yes --remove")["next_steps"][0]
