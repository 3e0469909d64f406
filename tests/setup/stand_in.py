"""Agent clients as their manuals describe them. It shares no code with `init`."""

import json
import os
import re
import stat
import subprocess
import sys
import tomllib
from pathlib import Path

from mcp import Client, StdioServerParameters

VSCODE = "Library/Application Support/Code/User" if sys.platform == "darwin" else ".config/Code/User"
SERVERS = {
    "claude-code": (".claude.json", "mcpServers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
    "vscode": (f"{VSCODE}/mcp.json", "servers"),
    "opencode": (".config/opencode/opencode.json", "mcp"),
}
HOOKS = {
    "claude-code": [".claude/settings.json"],
    "codex": [".codex/hooks.json"],
    "cursor": [".cursor/hooks.json"],
    "gemini": [".gemini/settings.json"],
    "vscode": [".copilot/hooks/*.json"],
    "opencode": [],
}
INSTRUCTIONS = {
    "claude-code": ".claude/rules/*.md",
    "codex": ".codex/AGENTS.md",
    "cursor": ".cursor/plugins/local/*/rules/*.mdc",
    "gemini": ".gemini/GEMINI.md",
    "vscode": ".copilot/instructions/*.instructions.md",
}
EVERY = " ".join(f"--client {name}" for name in SERVERS)


def load(path):
    text = path.read_text(encoding="utf-8-sig")
    return tomllib.loads(text) if path.suffix == ".toml" else json.loads(text)


def put(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def snapshot_of(folder):
    """Return every name under a folder, with its mode and its bytes or its link's target."""
    return {
        str(path.relative_to(folder)): (
            stat.S_IMODE(path.lstat().st_mode),
            path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
    }


class StandIn:
    """A mock client. It has none of the shell's variables, as if it were started from a desktop icon."""

    def __init__(self, name, folder):
        self.name, self.folder, self.home = name, folder, Path.home()
        self.environment = {"HOME": str(self.home), "PATH": os.environ["PATH"], "CONTEXTUI_MODEL": "none"}

    def server(self):
        file, table = SERVERS[self.name]
        entry = load(self.home / file)[table]["contextui"]
        is_opencode, is_editor = self.name == "opencode", self.name in ("cursor", "vscode")
        command, *arguments = entry["command"] if is_opencode else [entry["command"], *entry["args"]]
        if is_editor:
            arguments = [word.replace("${workspaceFolder}", str(self.folder)) for word in arguments]
        variables = self.environment | entry.get("environment" if is_opencode else "env", {})
        start = entry.get("cwd", str(self.home if is_editor else self.folder))
        start = start.replace("${workspaceFolder}", str(self.folder))
        return Client(StdioServerParameters(command=command, args=arguments, env=variables, cwd=start), mode="legacy")

    def instructions(self):
        if self.name == "opencode":
            return "".join(Path(name).read_text() for name in load(self.home / SERVERS[self.name][0])["instructions"])
        return "".join(path.read_text() for path in self.home.glob(INSTRUCTIONS[self.name]))

    def commands(self, event, subject):
        for path in (path for pattern in HOOKS[self.name] for path in self.home.glob(pattern)):
            is_cursors = path.parent.name == ".cursor"
            for group in load(path)["hooks"].get(event[0].lower() + event[1:] if is_cursors else event, []):
                matcher = group.get("matcher", subject)
                if matcher == subject or (self.name != "gemini" and re.fullmatch(matcher, subject)):
                    is_flat = is_cursors or self.name == "vscode"
                    yield from (handler["command"] for handler in ([group] if is_flat else group["hooks"]))

    def start_session(self, source="startup"):
        """Run the session-start hooks, and return the text that each gives the model."""
        is_cursor = self.name == "cursor"
        place = (
            {"workspace_roots": [str(self.folder)], "cursor_version": "2"} if is_cursor else {"cwd": str(self.folder)}
        )
        given = json.dumps({"session_id": "one", "hook_event_name": "SessionStart", "source": source, **place})
        options = {"cwd": self.home if is_cursor else self.folder, "env": self.environment, "text": True, "timeout": 60}
        replies = [
            json.loads(subprocess.check_output(command, shell=True, input=given, **options))
            for command in self.commands("SessionStart", source)
        ]
        return [
            reply.get("additional_context") or reply["hookSpecificOutput"]["additionalContext"] for reply in replies
        ]
