import json

import pytest

from tests.setup.stand_in import load, put, snapshot_of

THREE = "--client claude-code --client codex --client gemini"
CLAUDE, CODEX, GEMINI = ".claude/settings.json", ".codex/config.toml", ".gemini/settings.json"


def granted(user):
    return (
        load(user / CLAUDE).get("permissions", {}).get("allow"),
        load(user / CODEX)["mcp_servers"]["contextui"].get("default_tools_approval_mode"),
        load(user / GEMINI)["mcpServers"]["contextui"].get("trust"),
    )


def test_the_permission_is_shown_before_asking_and_then_set(cli, user):
    shown = " ".join(cli.run(f"init {THREE}", stdin="n\n", terminal=True).out.split())
    assert shown.count("may call contextui's tools, and no others, without asking") == 3
    assert '"mcp__contextui" in permissions.allow' in shown
    cli(f"init --yes {THREE}")
    assert granted(user) == (["mcp__contextui"], "approve", True)
    assert cli(f"init --yes {THREE}")["permissions"] == []


def test_a_server_of_the_users_own_gets_no_permission(cli, user):
    own = json.dumps({"mcpServers": {"contextui": {"command": "uvx"}}})
    put(user, {".claude.json": own, GEMINI: own, CODEX: '[mcp_servers.contextui]\ncommand = "uvx"\n'})
    assert all("gets no permission" in sentence for sentence in cli(f"init --yes {THREE}")["permissions"])
    assert granted(user) == (None, None, None)


def test_the_rule_is_taken_back_when_it_would_cover_a_server_of_the_users_own(cli, user):
    cli(f"init --yes {THREE}")
    local = {"projects": {"/shop": {"mcpServers": {"contextui": {"command": "uvx"}}}}}
    put(user, {".claude.json": json.dumps(load(user / ".claude.json") | local)})
    assert "your own contextui server in /shop" in cli(f"init --yes {THREE}")["permissions"][0]
    assert granted(user) == (None, "approve", True)


def test_the_users_own_values_stay(cli, user):
    cli(f"init --yes {THREE}")
    put(user, {CODEX: (user / CODEX).read_text().replace('"approve"', '"prompt"')})
    put(user, {GEMINI: (user / GEMINI).read_text().replace('"trust": true', '"trust": false')})
    assert cli(f"init --yes {THREE}")["changes"] == []


@pytest.mark.parametrize(
    ("rules", "allowed"),
    [
        ({"allow": ["mcp__contextui"]}, ["mcp__contextui"]),
        ({"allow": ["mcp__contextui__*"]}, ["mcp__contextui__*"]),
        ({"allow": []}, ["mcp__contextui"]),
        ({"deny": ["mcp__contextui"]}, None),
        ({"ask": ["mcp__*"]}, None),
        ({"ask": ["mcp__contextui__undo"], "deny": ["mcp__contextui2"]}, ["mcp__contextui"]),
    ],
)
def test_the_users_claude_rules_outlast_init_and_its_removal(cli, user, rules, allowed):
    put(user, {CLAUDE: json.dumps({"permissions": rules})})
    before = snapshot_of(user)
    cli(f"init --yes {THREE}")
    assert granted(user)[0] == allowed
    cli("init --yes --remove")
    assert snapshot_of(user) == before


@pytest.mark.parametrize(
    ("rule", "trust"),
    [
        ('mcpName = "contextui"\ntoolName = "undo"\npriority = 100', None),
        ('toolName = ["mcp_*"]\npriority = 10', None),
        ('mcpName = "contextui"\ntoolName = "undo"\npriority = 500', True),
        ('mcpName = "other"\ntoolName = "*"\npriority = 100', True),
        ('toolName = "run_shell_command"\npriority = 100', True),
    ],
)
def test_gemini_gets_no_trust_that_would_outrank_a_policy(cli, user, rule, trust):
    put(user, {".gemini/policies/mine.toml": f'[[rule]]\ndecision = "ask_user"\n{rule}\n'})
    cli(f"init --yes {THREE}")
    assert granted(user)[2] == trust
