"""The four real clients: how each is pointed at the scripted model and run, and what it calls its tools."""

import json
import os
import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path
from threading import Event

from tests.clients.codex_server import CodexServer
from tests.clients.machine import DEADLINE, wait_for
from tests.clients.model import DONE, Turn
from tests.clients.wire import Json, Reply
from tests.clients.workstation import Workstation

_PROGRAMS = Path(__file__).with_name("node_modules") / ".bin"
_WRITE_DELAY_SECONDS = 2
"""Clients write their transcripts a moment after they send a request."""


class Agent:
    """A client that is installed on a workstation. Several can share one."""

    name: str
    """What contextui calls it."""
    program: str
    tool_prefix: str
    full_context: int
    """A number of tokens at which it compacts the conversation."""

    def __init__(self, station: Workstation) -> None:
        self.station = station
        self.original_settings: dict[Path, bytes | None] = {}
        """What was in each file that `init` wrote, if it existed."""
        program = _PROGRAMS / self.program
        if not program.exists():
            raise RuntimeError(f"{program} is missing. `make test-clients` installs it.")
        (station.machine.bin / self.program).symlink_to(program.resolve())
        self.configure(station.model.url)

    def configure(self, url: str) -> None:
        """Point the client at the model, turn off updates and telemetry, and let it run shell commands."""
        raise NotImplementedError

    def trust(self) -> None:
        """Do what the client asks of its user before it runs servers and hooks."""

    def connect(self) -> None:
        """Run `contextui init`, and take the client's trust step."""
        before = self.station.files()
        self.station.contextui("init", "--yes")
        changed = (path for path, content in self.station.files().items() if content != before.get(path))
        self.original_settings = {path: before.get(path) for path in changed}
        self.trust()

    def command(self, prompt: str, resume: bool) -> list[str]:
        raise NotImplementedError

    def script(self, prompt: str, **steps: Reply) -> Turn:
        """Tell the model how to answer a prompt. The names of steps must be unique within a conversation."""
        return self.station.model.expect(Turn(prompt, steps, delay=self.shell("sleep 1")))

    def ask(self, prompt: str, *, resume: bool = False, **steps: Reply) -> Turn:
        """Run the client on one prompt until it exits, in a new conversation or else the latest."""
        turn = self.script(prompt, **steps)
        output = self.station.run(*self.command(prompt, resume))
        assert turn.requests, f"The prompt did not reach the model:\n{output}"
        return turn

    def cut_off(self, prompt: str, **steps: Reply) -> Turn:
        """Run the client on one prompt in a new conversation, and kill it while it waits after the last step."""
        is_waiting, is_killed = Event(), Event()

        def keep_waiting() -> None:
            is_waiting.set()
            is_killed.wait(DEADLINE)

        turn = self.script(prompt, **steps, never_sent=Reply(DONE, before=keep_waiting))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        process = self.station.machine.start(self.command(prompt, False), self.station.project, **streams)
        wait_for(lambda: is_waiting.is_set() or process.poll() is not None, "the client's last step")
        assert is_waiting.is_set(), f"The client exited with {process.returncode}."
        time.sleep(_WRITE_DELAY_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        is_killed.set()
        return turn

    def call(self, tool: str, **arguments: object) -> Reply:
        """Return a call of one of contextui's tools."""
        return Reply(tool=self.tool_prefix + tool, arguments=arguments, needs=self.tool_prefix)

    def shell(self, command: str) -> Reply:
        raise NotImplementedError

    def create(self, path: Path, text: str) -> Reply:
        """Return a call of the client's own tool for writing a new file."""
        raise NotImplementedError

    def delegate(self, task: str) -> dict[str, Reply]:
        """Return the steps that give a task to a subagent with no history, and wait for it."""
        raise NotImplementedError

    def _write(self, name: str, settings: Json | str) -> None:
        path = self.station.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(settings if isinstance(settings, str) else json.dumps(settings, indent=2) + "\n")

    def _export(self, **variables: str) -> None:
        self.station.machine.environment.update(variables)


class ClaudeCode(Agent):
    name, program, tool_prefix = "claude-code", "claude", "mcp__contextui__"
    full_context = 990_000

    def configure(self, url):
        self._export(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="made-up", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
        self._export(DISABLE_AUTOUPDATER="1", DISABLE_TELEMETRY="1", DISABLE_ERROR_REPORTING="1")
        self._write(".claude.json", {"hasCompletedOnboarding": True})
        self._write(".claude/settings.json", {"permissions": {"allow": ["Bash", "Write", "EnterWorktree"]}})

    def command(self, prompt, resume):
        return ["claude", "--print", prompt, *(["--continue"] if resume else [])]

    def shell(self, command):
        return Reply(tool="Bash", arguments={"command": command})

    def create(self, path, text):
        return Reply(tool="Write", arguments={"file_path": str(path), "content": text})

    def delegate(self, task):
        arguments = {"description": "Help", "prompt": task, "subagent_type": "general-purpose"}
        return {"delegate": Reply(tool="Agent", arguments=arguments)}


class Codex(Agent):
    name, program, tool_prefix = "codex", "codex", "mcp__contextui"
    full_context = 900_000

    def configure(self, url):
        self._export(SCRIPTED_KEY="made-up")
        lines = [
            'model_provider = "scripted"',
            "check_for_update_on_startup = false",
            "[analytics]\nenabled = false",
            "[feedback]\nenabled = false",
            "[features]\ndaemon_updates = false",
            "[model_providers.scripted]",
            f'name = "Scripted"\nbase_url = "{url}/v1"\nenv_key = "SCRIPTED_KEY"\nwire_api = "responses"\n',
        ]
        self._write(".codex/config.toml", "\n".join(lines))

    def trust(self):
        with closing(CodexServer(self.station)) as server:
            server.trust()

    def command(self, prompt, resume):
        return ["codex", "exec", *(["resume", "--last"] if resume else []), prompt]

    def call(self, tool, **arguments):
        expression = f"(await tools.{self.tool_prefix}__{tool}({json.dumps(arguments)})).content[0].text"
        return self.evaluate(expression, needs=self.tool_prefix)

    def shell(self, command):
        return self.evaluate(
            f"(await tools.exec_command({json.dumps({'cmd': command, 'yield_time_ms': 30_000})})).output"
        )

    def create(self, path, text):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch"
        return self.evaluate(f"await tools.apply_patch({json.dumps(patch)})")

    def evaluate(self, expression: str, needs: str = "") -> Reply:
        """Codex's models call tools from JavaScript. Without the first line, a slow call would be left running."""
        source = f'// @exec: {{"yield_time_ms": 120000}}\ntext({expression})'
        return Reply(tool="exec", arguments=source, needs=needs)

    def delegate(self, task):
        arguments = {"task_name": "help", "message": task, "fork_turns": "none"}
        return {
            "delegate": Reply(tool="collaboration.spawn_agent", arguments=arguments),
            "wait": Reply(tool="collaboration.wait_agent", arguments={"timeout_ms": 120_000}),
        }


class Gemini(Agent):
    name, program, tool_prefix = "gemini", "gemini", "mcp_contextui_"
    full_context = 700_000

    def configure(self, url):
        self._export(GOOGLE_GEMINI_BASE_URL=url, GEMINI_API_KEY="made-up")
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "tools": {"allowed": ["run_shell_command", "write_file"]},
        }
        self._write(".gemini/settings.json", settings)

    def trust(self):
        self._write(".gemini/trustedFolders.json", {str(self.station.project): "TRUST_FOLDER"})

    def command(self, prompt, resume):
        return ["gemini", "--prompt", prompt, *(["--resume", "latest"] if resume else [])]

    def call(self, tool, **arguments):
        # Gemini adds this parameter to every tool, and passes it on.
        return super().call(tool, **arguments, wait_for_previous=True)

    def shell(self, command):
        return Reply(tool="run_shell_command", arguments={"command": command})

    def create(self, path, text):
        return Reply(tool="write_file", arguments={"file_path": str(path), "content": text})


class OpenCode(Agent):
    name, program, tool_prefix = "opencode", "opencode", "contextui_"
    full_context = 199_000

    def configure(self, url):
        features = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE")
        self._export(**{f"OPENCODE_DISABLE_{feature}": "1" for feature in features})
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "made-up"},
            "models": {"model": {"limit": {"context": 200_000, "output": 8_000}}},
        }
        settings = {
            # OpenCode would add this line itself.
            "$schema": "https://opencode.ai/config.json",
            "model": "scripted/model",
            "enabled_providers": ["scripted"],
            "provider": {"scripted": provider},
        }
        self._write(".config/opencode/opencode.json", settings)

    def command(self, prompt, resume):
        return ["opencode", "run", *(["--continue"] if resume else []), prompt]

    def shell(self, command):
        return Reply(tool="bash", arguments={"command": command, "description": "Run a command"})

    def create(self, path, text):
        return Reply(tool="write", arguments={"filePath": str(path), "content": text})

    def delegate(self, task):
        return {
            "delegate": Reply(
                tool="task", arguments={"description": "Help", "prompt": task, "subagent_type": "general"}
            )
        }


AGENTS = (ClaudeCode, Codex, Gemini, OpenCode)
