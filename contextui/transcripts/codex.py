"""Codex's transcripts: `sessions/YYYY/MM/DD/rollout-*.jsonl`, and `archived_sessions`.

A message can be there as an item, as an older event and as what was sent to the model, so its key comes from its text.
"""

import re
import shlex
import zlib
from collections.abc import Container, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

from contextui.model.client_text import patched_paths
from contextui.transcripts import json_lines
from contextui.transcripts.json_lines import Entry, objects_at, parsed, text_at, texts_in
from contextui.transcripts.logs import Fact, Log
from contextui.transcripts.sources import Source, file_source, file_sources, paths_in
from contextui.transcripts.turns import typed, valid

_CLIENT = "codex"
_RECENT_FILES = 200
"""A file's name does not tell its project, so a quick search takes this many of the newest."""

_BOOKKEEPING = r"turn_context|world_state|token_usage_record|inter_agent_\w+|session_\w+|ghost_snapshot|reasoning"
_OTHER_ITEMS = (
    r"HookPrompt|Reasoning|ContextCompaction|WebSearch|Sleep|Extension|\w*(?:ToolCall|Activity|ReviewMode)|Image\w+"
)
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_AWAITED = ("", "shell", "container.exec", "shell_command", "exec_command", "apply_patch", "request_user_input")
_STATUS = r"(?m)^(?:Exit code:|Process exited with code) (-?\d+)$|^Process running with session ID (\d+)$"
_STEP = r"""\bstep"?\s*:\s*("(?:[^"\\\n]|\\.){1,1000}")\s*,\s*"?status"?\s*:\s*"(\w+)"""
_EDITOR_CONTEXT = r"(?s)\A\s*# (?:Context from my IDE|Files mentioned by).*?\n## My request(?: for Codex)?:"
_SUMMARY_START = r"\A(?:Another language model started.*|.*:)\n"
"""Matches the preamble, which older versions do not write."""


def find(home: Path, _: Sequence[Path], without: Container[str], *, everywhere: bool) -> Iterator[Source]:
    paths = chain(
        _newest_first(str(home.with_name("sessions"))), _newest_first(str(home.with_name("archived_sessions")))
    )
    return file_sources(_CLIENT, islice(paths, None if everywhere else _RECENT_FILES), without)


def last_summary(transcript: str) -> str:
    """Return the summary of the last compaction, or "" if there is none."""
    entries = json_lines.last_with(transcript, '"compacted"')
    return next((_summary(entry.get("payload")) for entry in entries if entry.get("type") == "compacted"), "")


def forked_from(transcript: str) -> str:
    """Return the id of the conversation that this one was forked from, or "" if there is none."""
    headers = (one for one in json_lines.last_with(transcript, '"forked_from_id"') if one.get("type") == "session_meta")
    return next((valid(text_at(header, "payload", "forked_from_id")) for header in headers), "")


def _newest_first(folder: str, depth: int = 3) -> Iterator[str]:
    for path in sorted(paths_in(folder), reverse=True):
        if path.endswith(".jsonl"):
            yield path
        elif depth:
            yield from _newest_first(path, depth - 1)


class _Log(Log):
    def facts_in(self, entry: Entry) -> dict[Fact, str]:
        match entry:
            # A fork goes on with a copy of its parent's transcript, header and all.
            case {"type": "session_meta", "payload": dict(header)} if "conversation" not in self.facts:
                return _facts_in_header(header)
            case {"id": str(), "timestamp": _} if "type" not in entry:
                return _facts_in_header(entry)
            case {"type": "turn_context", "payload": {"cwd": str(folder)}}:
                return {"folder": folder}
            case {"type": "message", "role": "user", "content": [{"text": str(text)}, *_]}:
                found = re.match(r"<environment_context>\s*(?:<cwd>|Current working directory: )([^<\n]+)", text)
                return {"folder": found[1]} if found else {}
        return {}

    def take(self, entry: Entry) -> bool:
        match entry:
            case {"type": "event_msg", "payload": {"type": str()} as event}:
                self.state["has_events"] = True
                return self._event(event)
            case {"type": "response_item", "payload": {"type": str()} as item}:
                self._model_item(item)
            case {"type": "compacted", "payload": dict(payload)}:
                self.turns.add(self._key(summary := _summary(payload)), "summary", summary)
            case {"type": type} if type in ("message", *_CALLS, *_RESULTS):  # The first versions had no envelope.
                self._model_item(entry)
            case {"type": str(type)}:
                return bool(re.fullmatch(_BOOKKEEPING, type))
            case _:
                return "record_type" in entry or "id" in entry
        return True

    def _event(self, event: Entry) -> bool:
        item = event.get("item") if event["type"] == "item_completed" else event
        if not isinstance(item, dict):
            return False
        key = text_at(item, "id") or text_at(item, "call_id") or f"@{self.offset}"
        match item:
            case {"type": "UserMessage", "content": content} | {"type": "user_message", "message": str(content)}:
                self._prompt(content)
            case {"type": "AgentMessage", "content": content} | {"type": "agent_message", "message": str(content)}:
                self._reply(content)
            case {"type": "Plan", "text": str(text)}:
                self.turns.add(key, "plan", text)
            case {"type": "CommandExecution" | "exec_command_end"}:
                if item.get("exit_code") and item.get("status") != "declined":
                    self.turns.add(key, "failure", _command(item.get("command")))
            case {"type": "FileChange" | "patch_apply_end", "changes": dict(changes)}:
                if item.get("status", "completed") == "completed" and item.get("success", True):
                    self.close_call(key)
                    moved = (text_at(change, "move_path") for change in changes.values())
                    self.turns.edits(key, [*changes, *moved], self.facts.get("folder", ""))
            case _ if item is event:
                return event["type"] not in ("user_message", "agent_message")
            case _:
                return bool(re.fullmatch(_OTHER_ITEMS, text_at(item, "type")[:100]))
        return True

    def _model_item(self, item: Entry) -> None:
        id, name = text_at(item, "call_id"), text_at(item, "name")
        if item["type"] == "message" and "has_events" not in self.state:
            # These include what Codex injected, so they are only for a transcript that has nothing better.
            if item.get("role") == "user":
                self._prompt(item.get("content"))
            elif item.get("role") == "assistant":
                self._reply(item.get("content"))
        elif item["type"] in _RESULTS:
            if (offset := self.close_call(id)) is not None:
                self._result(offset, "\n".join(texts_in(item.get("output"))) or text_at(item, "output", "content"))
        elif item["type"] in _CALLS:
            if name in _AWAITED:
                self.open_call(id)
            elif name == "update_plan":
                self.turns.todo_list(objects_at(_arguments(item), "plan"), "step")
            elif name == "exec" and "tools.update_plan(" in (script := text_at(item, "input")):
                steps = (f'{{"step": {step}, "status": "{status}"}}' for step, status in re.findall(_STEP, script))
                self.turns.todo_list(filter(None, map(parsed, steps)), "step")
            elif name == "write_stdin":  # Its result may be the end of a command that was left running.
                process = _arguments(item).get("session_id")
                if isinstance(process, int) and (offset := self.close_call(f"process {process}")) is not None:
                    self.open_call(id, offset)

    def _result(self, offset: int, output: str) -> None:
        """Take the output of the call that was made on an earlier line."""
        code, process = _status(output)
        if process:
            self.open_call(f"process {process}", offset)
        for entry in self.entries_at(offset)[-1:]:
            call = payload if isinstance(payload := entry.get("payload"), dict) else entry
            id, arguments = text_at(call, "call_id"), _arguments(call)
            command = _command(arguments.get("command") or arguments.get("cmd"))
            patch = text_at(call, "input") or text_at(arguments, "input") or command
            if "*** Begin Patch" in patch:
                if code in ("", "0") and "Success. Updated" in output:
                    folder = Path(self.facts.get("folder", ""), text_at(arguments, "workdir"))
                    moved = re.findall(r"(?m)^\*\*\* Move to: (.+?)\r?$", patch)
                    self.turns.edits(id, [*patched_paths(patch), *moved], str(folder))
            elif code not in ("", "0"):
                self.turns.add(id, "failure", command)
            for number, question in enumerate(objects_at(arguments, "questions")):
                match parsed(output):
                    case {"answers": dict(answers)} if isinstance(one := answers.get(text_at(question, "id")), dict):
                        self.turns.answer(f"{id}:{number}", text_at(question, "question"), one.get("answers"))

    def _prompt(self, content: object) -> None:
        texts = (text for text in texts_in(content) if not re.fullmatch(r"</?image\b[^>]*>", text))
        if text := typed(re.sub(_EDITOR_CONTEXT, "", text) for text in texts):
            if self.state.get("unanswered") != self._key(text):
                self.state["prompts"] = self.state.get("prompts", 0) + 1
            self.state["unanswered"] = self._key(text)
            self.turns.add(f"prompt:{self._key(text)}", "prompt", text)

    def _reply(self, content: object) -> None:
        self.state["unanswered"] = None
        text = "".join(texts_in(content)).strip()
        self.turns.add(f"reply:{self._key(text)}", "reply", text)

    def _key(self, text: str) -> str:
        return f"{self.state.get('prompts', 0)}:{zlib.crc32(text.encode(errors='replace'))}"


def _facts_in_header(header: Entry) -> dict[Fact, str]:
    parent = text_at(header, "parent_thread_id") or text_at(
        header, "source", "subagent", "thread_spawn", "parent_thread_id"
    )
    is_subagent = parent or (isinstance(source := header.get("source"), dict) and "subagent" in source)
    # Subagents at any depth share the session's id.
    session = text_at(header, "session_id") if parent and header.get("session_id") != header.get("id") else ""
    return {
        "conversation": session or parent or text_at(header, "id"),
        "subagent": "yes" if is_subagent else "",
        "branch": text_at(header, "git", "branch"),
        "folder": text_at(header, "cwd"),
    }


def _summary(compaction: object) -> str:
    return valid(re.sub(_SUMMARY_START, "", text_at(compaction, "message")))


def _arguments(call: Entry) -> Entry:
    return action if isinstance(action := call.get("action"), dict) else parsed(call.get("arguments")) or {}


def _command(command: object) -> str:
    """Return a command as it would be typed, without the shell that ran it."""
    match command:
        case str(script) | ["apply_patch", str(script)]:
            return script
        case [str(shell), *_, "-c" | "-lc" | "-Command", str(script)] if re.search(r"sh(?:ell)?(?:\.exe)?$", shell):
            return script
    return shlex.join(texts_in(command))


def _status(output: str) -> tuple[str, str]:
    """Return the exit code in a command's result, and the id of its process if that still runs. Either may be empty."""
    if output.startswith("{") and (found := re.search(r'"metadata":\s*\{\s*"exit_code":\s*(-?\d+)', output[-200:])):
        return found[1], ""
    found = re.search(_STATUS, output[:400].partition("Output:")[0])
    return (found[1] or "", found[2] or "") if found else ("", "")


refreshed = partial(file_source, _CLIENT)
folder_of = _Log.folder_of
read = _Log.read
