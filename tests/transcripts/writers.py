"""Writing transcripts as each client does, turn by turn, into a scratch home.

    chat = writers.start("codex", Path.home(), repo, at=clock())
    chat.prompt("Why is the build slow?").failure("make").edit("Makefile").reply("It ran twice.")

Each step takes a second, and sets the file's time to match.
"""

import hashlib
import json
import os
import re
import sqlite3
import time
import uuid
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from contextui.clock import HOUR, SECOND, to_datetime, to_moment

CLIENTS = ("claude-code", "codex", "gemini", "opencode")


def start(client, home, folder, *, id=None, branch="main", at=None):
    """Start a conversation in a folder. `home` is the user's home, and `at` a moment or a datetime.

    By default it began an hour ago. Gemini CLI and OpenCode record no branch.
    """
    at = time.time_ns() // 1000 - HOUR if at is None else to_moment(at) if isinstance(at, datetime) else at
    writer = {"claude": Claude, "claude-code": Claude, "codex": Codex, "gemini": Gemini, "opencode": OpenCode}[client]
    return writer(Path(home), Path(folder), id or str(uuid.uuid4()), branch, at)


class Chat:
    """A conversation. Each step returns it. `at` is the time of the last step, and can be set, as can `branch`."""

    path: Path

    def __init__(self, home, folder, id, branch, at, parent=None):
        self.home, self.folder, self.id, self.branch, self.at, self.parent = home, folder, id, branch, at, parent
        self.size = 0
        """How many bytes it has written."""
        self._count, self._held = 0, None
        self._begin()

    def prompt(self, text):
        return self._step(self._prompt, text)

    def reply(self, text):
        return self._step(self._reply, text)

    def edit(self, path, content="x = 1\n"):
        """Change a file, whose path may be relative to the folder. Only the transcript is written."""
        return self._step(self._edit, str(self.folder / path), content)

    def failure(self, command, output="It broke"):
        return self._step(self._run, command, output, 1)

    def output(self, text, command="cat log"):
        """Run a command that succeeds."""
        return self._step(self._run, command, text, 0)

    def summary(self, text):
        return self._step(self._summary, text)

    def plan(self, text):
        """Propose a plan. Gemini CLI and OpenCode have only a list of tasks, so it is read back as `- [ ] TEXT`."""
        return self._step(self._plan, text)

    def injected(self, text):
        """Add what a hook told the model."""
        return self._step(self._injected, text)

    def subagent(self):
        """Start a subagent, which has its own transcript."""
        return type(self)(self.home, self.folder, f"{self._next_id()}-agent", self.branch, self.at, self)

    def write(self, *entries):
        """Append entries as they are."""
        lines = [json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries]
        self._add(lines, sum(map(len, lines)))

    @contextmanager
    def at_once(self):
        """Hold back the steps in this block, and write them together, which is faster."""
        self._held = []
        yield self
        held, self._held = self._held, None
        self._store(held)

    def _step(self, write, *arguments):
        self.at += SECOND
        write(*arguments)
        return self

    def _add(self, items, size):
        self.size += size
        self._store(items) if self._held is None else self._held.extend(items)

    def _store(self, lines):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", newline="") as file:
            file.writelines(lines)
        os.utime(self.path, ns=(self.at * 1000, self.at * 1000))

    def _next_id(self):
        self._count += 1
        return f"{self.id}-{self._count:06}"

    @property
    def _time(self):
        return to_datetime(self.at).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Claude(Chat):
    def line(self, type, content, **fields):
        """Append a message."""
        message = {"role": type, "content": content}
        if type == "assistant":
            usage = {"input_tokens": 3, "cache_read_input_tokens": 48211, "output_tokens": 120}
            message |= {"id": f"msg_{self._count}", "model": "a-model", "stop_reason": None, "usage": usage}
        self.write(self.entry(type=type, message=message, **fields))

    def entry(self, **fields):
        session = (self.parent or self).id
        start = {"parentUuid": f"{self.id}-{self._count:06}", "isSidechain": bool(self.parent)}
        end = {"uuid": self._next_id(), "timestamp": self._time, "userType": "external", "cwd": str(self.folder)}
        return {**start, **end, "sessionId": session, "version": "2.1.358", "gitBranch": self.branch, **fields}

    def call(self, name, input, output="Done", *, is_error=False, **fields):
        """Append a call of a tool, and its result."""
        id = f"toolu_{self._next_id()}"
        self.line("assistant", [{"type": "tool_use", "id": id, "name": name, "input": input}])
        self.line(
            "user", [{"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error}], **fields
        )

    def _begin(self):
        name = re.sub("[^a-zA-Z0-9]", "-", str(self.folder))
        name = f"{name[:200]}-1x2y3z" if len(name) > 200 else name
        file = f"{self.parent.id}/subagents/agent-{self.id}" if self.parent else self.id
        self.path = self.home / ".claude" / "projects" / name / f"{file}.jsonl"
        self.write({"type": "mode", "mode": "normal", "sessionId": (self.parent or self).id})

    def _prompt(self, text):
        self.line("user", text, origin={"kind": "human"}, promptSource="typed")

    def _reply(self, text):
        self.line("assistant", [{"type": "text", "text": text}])

    def _edit(self, path, content):
        change = content[:400]
        details = {"filePath": path, "oldString": "", "newString": change, "originalFile": content}
        input = {"file_path": path, "old_string": "", "new_string": change}
        self.call("Edit", input, "The file has been updated.", toolUseResult={**details, "structuredPatch": []})

    def _run(self, command, output, code):
        text = f"Exit code {code}\n{output}" if code else output
        details = f"Error: {text}" if code else {"stdout": output, "stderr": "", "interrupted": False}
        self.call("Bash", {"command": command}, text, is_error=bool(code), toolUseResult=details)

    def _summary(self, text):
        self.write(self.entry(type="system", subtype="compact_boundary"))
        start = "This session is being continued from a previous conversation that ran out of context.\n\nSummary:\n"
        end = "\nContinue the conversation from where it left off without asking the user any further questions."
        self.line("user", start + text + end, isCompactSummary=True)

    def _plan(self, text):
        self.call("ExitPlanMode", {"plan": text}, "User has approved your plan.", toolUseResult={"plan": text})

    def _injected(self, text):
        self.write(self.entry(type="attachment", attachment={"type": "hook_additional_context", "content": [text]}))


class Codex(Chat):
    def line(self, type, payload):
        self.write({"timestamp": self._time, "ordinal": self._count, "type": type, "payload": payload})

    def item(self, type, **fields):
        self.line("event_msg", {"type": "item_completed", "item": {"type": type, "id": self._next_id(), **fields}})

    def message(self, role, text):
        """Append a message as it is sent to the model."""
        self.line("response_item", {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]})

    def _begin(self):
        name = to_datetime(self.at).strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S")
        self.path = self.home / ".codex" / "sessions" / f"{name}-{self.id}.jsonl"
        header = {"session_id": (self.parent or self).id, "id": self.id, "cwd": str(self.folder)}
        parent = {"parent_thread_id": self.parent.id} if self.parent else {}
        self.line("session_meta", {**header, **parent, "cli_version": "0.177.3", "git": {"branch": self.branch}})

    def _prompt(self, text):
        self.line("event_msg", {"type": "task_started"})
        self.line("turn_context", {"cwd": str(self.folder)})
        self.message("user", text)
        self.item("UserMessage", content=[{"type": "text", "text": text}])

    def _reply(self, text):
        self.item("AgentMessage", content=[{"type": "Text", "text": text}])
        self.message("assistant", text)

    def _edit(self, path, content):
        self.item("FileChange", changes={path: {"type": "update", "unified_diff": content[:800]}}, status="completed")

    def _run(self, command, output, code):
        call = {"call_id": self._next_id()}
        script = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
        self.line("response_item", {"type": "custom_tool_call", **call, "name": "exec", "input": script})
        ending = {"status": "failed" if code else "completed", "aggregated_output": output, "exit_code": code}
        self.item("CommandExecution", command=["/bin/bash", "-lc", command], **ending)
        self.line("response_item", {"type": "custom_tool_call_output", **call, "output": [{"text": output}]})

    def _summary(self, text):
        self.line("compacted", {"message": f"Another language model started to solve this problem.\n{text}"})

    def _plan(self, text):
        self.item("Plan", text=text)

    def _injected(self, text):
        self.message("developer", text)
        self.item("HookPrompt", fragments=[{"text": text}])


class Gemini(Chat):
    def line(self, type, content, **fields):
        message = {"id": self._next_id(), "timestamp": self._time, "type": type, "content": content, **fields}
        self.write(message, {"$set": {"lastUpdated": self._time}})

    def call(self, name, args, output="Done", status="success"):
        message = {"id": self._next_id(), "model": "a-model"}
        call = {"id": self._next_id(), "name": name, "args": args}
        result = [{"functionResponse": {"id": call["id"], "name": name, "response": {"output": output}}}]
        self.line("gemini", "", **message, toolCalls=[{**call, "status": "scheduled"}])
        self.line("gemini", "", **message, toolCalls=[{**call, "status": status, "result": result}])
        self.line("user", result)

    def _begin(self):
        registry = self.home / ".gemini" / "projects.json"
        projects = json.loads(registry.read_text())["projects"] if registry.exists() else {}
        project = registry.with_name("tmp") / projects.setdefault(str(self.folder), f"project-{len(projects)}")
        project.mkdir(parents=True, exist_ok=True)
        registry.write_text(json.dumps({"projects": projects}))
        (project / ".project_root").write_bytes(bytes(self.folder))
        own = f"session-{to_datetime(self.at):%Y-%m-%dT%H-%M}-{self.id}"
        self.path = project / "chats" / (f"{self.parent.id}/{self.id}.jsonl" if self.parent else f"{own}.jsonl")
        header = {"sessionId": self.id, "projectHash": hashlib.sha256(bytes(self.folder)).hexdigest()}
        self.write({**header, "startTime": self._time, "kind": "subagent" if self.parent else "main"})

    def _prompt(self, text):
        self.line("user", [{"text": text}])

    def _reply(self, text):
        self.line("gemini", text, thoughts=[], model="a-model")

    def _edit(self, path, content):
        self.call("replace", {"file_path": path, "old_string": "", "new_string": content[:400]})

    def _run(self, command, output, code):
        status = f"\nExit Code: {code}" if code else ""
        self.call("run_shell_command", {"command": command}, f"Output: {output}{status}\nProcess Group PGID: 86")

    def _summary(self, text):
        self.line("user", [{"text": f"<state_snapshot>{text}</state_snapshot>"}])
        self.line("gemini", [{"text": "Got it. Thanks for the additional context!"}])
        self.write({"$patch": {"removeIds": []}})

    def _plan(self, text):
        self.call("write_todos", {"todos": [{"description": text, "status": "pending"}]})

    def _injected(self, text):
        self.line("user", [{"text": f"<hook_context>{text}</hook_context>"}])


class OpenCode(Chat):
    """`path` is the database, which all conversations share."""

    _SCHEMA = """
        PRAGMA journal_mode = WAL;
        CREATE TABLE IF NOT EXISTS session (
            id TEXT PRIMARY KEY, parent_id TEXT, directory TEXT, time_created INTEGER, time_updated INTEGER);
        CREATE TABLE IF NOT EXISTS message (
            id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, time_updated INTEGER, data TEXT);
        CREATE TABLE IF NOT EXISTS part (
            id TEXT PRIMARY KEY, message_id TEXT, session_id TEXT,
            time_created INTEGER, time_updated INTEGER, data TEXT);
        CREATE INDEX IF NOT EXISTS part_session_idx ON part (session_id);"""

    def message(self, role, *parts, **fields):
        """Add a message with its parts."""
        id, times = f"msg_{self._next_id()}", [self.at // 1000] * 2
        rows = [("message", [id, self.id, *times, json.dumps({"role": role, **fields})])]
        rows += (("part", [f"prt_{self._next_id()}", id, self.id, *times, json.dumps(part)]) for part in parts)
        self._add(rows, sum(len(row[-1]) + 300 for _, row in rows))

    def call(self, tool, input, **state):
        part = {"type": "tool", "tool": tool, "state": {"status": "completed", "input": input, **state}}
        self.message("assistant", {"type": "step-start"}, part, {"type": "step-finish", "reason": "tool-calls"})

    def _store(self, rows):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path)) as database, database:
            database.executescript(f"PRAGMA synchronous = OFF; {self._SCHEMA}")
            for table, row in rows:
                database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)

    def _begin(self):
        self.path = self.home / ".local" / "share" / "opencode" / "opencode.db"
        self._store([("session", [self.id, self.parent and self.parent.id, str(self.folder), *[self.at // 1000] * 2])])

    def _prompt(self, text):
        self.message("user", {"type": "text", "text": text})

    def _reply(self, text):
        self.message("assistant", {"type": "text", "text": text})

    def _edit(self, path, content):
        self.call("edit", {"filePath": path, "oldString": "", "newString": content[:400]}, metadata={"diff": content})

    def _run(self, command, output, code):
        self.call("bash", {"command": command}, output=output, metadata={"output": output, "exit": code})

    def _summary(self, text):
        self.message("user", {"type": "compaction", "auto": True})
        self.message("assistant", {"type": "text", "text": text}, summary=True)

    def _plan(self, text):
        self.call("todowrite", {"todos": [{"content": text, "status": "pending"}]})

    def _injected(self, text):
        self.message("user", {"type": "text", "synthetic": True, "text": text})
