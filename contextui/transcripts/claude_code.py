"""Claude Code's transcripts: `projects/FOLDER/SESSION.jsonl`, with `agent-*.jsonl` below or beside it for subagents."""

import os
import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from functools import partial
from pathlib import Path

from contextui.model.client_text import LEARNING_OPENING
from contextui.transcripts.json_lines import Entry, objects_at, text_at, texts_in
from contextui.transcripts.logs import Fact, Log
from contextui.transcripts.sources import Source, file_source, file_sources, names_in, paths_in
from contextui.transcripts.turns import typed, valid_id

_CLIENT = "claude-code"
_NAME_LENGTH = 200
"""Claude Code cuts a longer folder name here, and adds a hash."""
_SEPARATORS = r"[/\\:.]"
_RECENT_SESSIONS = 10
"""A quick search looks for the subagents of this many sessions in each folder."""
_MAX_TASKS = 50
_STATUSES = ("pending", "in_progress", "completed", "deleted")

_BOOKKEEPING = (
    r"system|progress|summary|tag|relocated|queue-operation|last-prompt|call-started|tools-used|atis-latch|pr-link"
    r"|saved_hook_context|content-replacement|(?:api-request|file-history|agent|session|bridge|artifact).*"
    r"|(?:.*-)?(?:mode|title|state|snapshot)"
)
_SHELLS = ("Bash", "PowerShell")
_EDITORS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_AWAITED = (*_SHELLS, *_EDITORS, "TaskCreate", "TaskUpdate", "AskUserQuestion", "ExitPlanMode")
_FEEDBACK = r"(?s)(?:The user doesn't want|Permission for this).{0,300}?[Tt]he user said:\s*(.*?)(?:\n\nNote: The u|\Z)"
_FAILED = r"(?:Error: )?(?:Exit code -?\d|Command timed out)"
_NOT_RUN = r"(?i)<tool_use_error>|the user doesn't|.{0,200}?(?:permission (?:to|for)|permissions to|approval|\bhook\b)"
_SUMMARY_START = r"(?s)\AThis session is being continued[^\n]*\s*(?:<system-reminder>.*?</system-reminder>\s*)?"
_SUMMARY_END = r"\n(?:If you need specific details from before|(?:Please c|C)ontinue the conversation from where)"
_SLASH_COMMAND = r"(?s)<command-message>(?![^<]*contextui)(?>.*?<command-args>)(.*)</command-args>"
"""A command that prompts the model starts in this way, unlike one such as /model."""


def find(home: Path, folders: Sequence[Path], without: Container[str], *, everywhere: bool) -> Iterator[Source]:
    # A folder's name is only a hint: it has lost its punctuation, and may come from a symbolic link.
    starts = tuple(f"{_folder_name(folder)[:_NAME_LENGTH].rstrip('-')}-" for folder in folders)
    starts += tuple(f"{re.sub(_SEPARATORS, '-', str(folder))}-" for folder in folders)  # Some versions keep the rest.
    for name in names_in(home):
        if everywhere or f"{name}-".startswith(starts):
            files = file_sources(_CLIENT, paths_in(home / name, ".jsonl"), without)
            sessions = sorted(files, key=lambda one: -one.changed_at)
            yield from sessions
            for session in sessions if everywhere else sessions[:_RECENT_SESSIONS]:
                for parent, _, names in os.walk(f"{session.place.removesuffix('.jsonl')}{os.sep}subagents"):
                    agents = (one for one in names if one.startswith("agent-") and one.endswith(".jsonl"))
                    yield from file_sources(_CLIENT, (f"{parent}{os.sep}{one}" for one in agents), without)


def _folder_name(folder: Path) -> str:
    # JavaScript sees two characters in one beyond the Basic Multilingual Plane.
    path = re.sub("[\U00010000-\U0010ffff]", "--", unicodedata.normalize("NFC", str(folder)))
    return re.sub("[^a-zA-Z0-9]", "-", path)


class _Log(Log):
    def facts_in(self, entry: Entry) -> dict[Fact, str]:
        # A resumed session can start with copies of an earlier one's messages, which keep that one's id.
        is_message = entry.get("type") in ("user", "assistant", "attachment")
        branch = text_at(entry, "gitBranch")
        return {
            "conversation": text_at(entry, "sessionId") if is_message or "conversation" not in self.facts else "",
            "branch": "" if branch == "HEAD" else branch,
            "folder": text_at(entry, "cwd"),
        }

    def take(self, entry: Entry) -> bool:
        self.turns.is_subagent = bool(entry.get("isSidechain"))
        key = text_at(entry, "uuid") or f"@{self.offset}"
        match entry:
            case {"type": "assistant", "message": {"content": str() | list() as content} as message}:
                if not entry.get("isApiErrorMessage") and message.get("model") != "<synthetic>":
                    self.turns.add(key, "reply", "\n\n".join(texts_in(content)))
                for call in objects_at(content):
                    self._call(call)
            case {"type": "user", "message": {"content": str() | list() as content}}:
                results = [block for block in objects_at(content) if block.get("type") == "tool_result"]
                for result in results:
                    self._result(result, entry)
                self._user_text(key, texts_in(content), entry)
            case {"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt} as queued}:
                if queued.get("commandMode", "prompt") == "prompt":
                    self._user_text(key, texts_in(prompt), queued)
            case {"type": str(type)}:
                return type == "attachment" or bool(re.fullmatch(_BOOKKEEPING, type[:100]))
            case _:
                return False
        return True

    def _user_text(self, key: str, texts: list[str], entry: Entry) -> None:
        if not texts:
            return
        if entry.get("isCompactSummary") or texts[0].startswith("This session is being continued from"):
            summary = re.split(_SUMMARY_END, re.sub(_SUMMARY_START, "", "\n".join(texts)))[0]
            self.turns.add(key, "summary", summary.removeprefix("Summary:"))
        elif plan := text_at(entry, "planContent").strip():
            # The person approved a plan and cleared the context. This may be the new conversation's only prompt.
            self.turns.add(f"{key}:plan", "plan", plan)
            self.turns.add(key, "prompt", f"Implement the plan: {plan.splitlines()[0].lstrip('# ')}")
        elif _is_from_person(entry) or texts[0].startswith(LEARNING_OPENING):
            words = (command[1] if (command := re.match(_SLASH_COMMAND, text)) else text for text in texts)
            self.turns.add(key, "prompt", typed(words))

    def _call(self, call: Entry) -> None:
        name, id = call.get("name"), text_at(call, "id")
        if name == "TodoWrite":
            self.turns.todo_list(objects_at(call, "input", "todos"), "content")
        elif name == "ExitPlanMode":
            self.turns.add(f"{id}:plan", "plan", text_at(call, "input", "plan"))
        if name in _AWAITED:
            self.open_call(id)

    def _result(self, result: Entry, entry: Entry) -> None:
        id, output = text_at(result, "tool_use_id"), "\n".join(texts_in(result.get("content")))
        offset, details = self.close_call(id), entry.get("toolUseResult")
        if result.get("is_error"):
            if feedback := re.match(_FEEDBACK, output):
                is_typed = not feedback[1].startswith("The user wants to clarify")
                self.turns.add(id, "prompt", feedback[1] if is_typed else "")
            elif _has_failed(output, entry) and (call := self._call_at(offset, id)).get("name") in _SHELLS:
                self.turns.add(id, "failure", text_at(call, "input", "command"))
        elif not (isinstance(details, dict) and "stdout" in details):  # Most results are those of commands.
            self._success(id, offset, output, details)

    def _success(self, id: str, offset: int | None, output: str, details: object) -> None:
        match self._call_at(offset, id), details:
            case {"name": name, "input": {"file_path": str(path)} | {"notebook_path": str(path)}}, _ if (
                name in _EDITORS
            ):
                self.turns.edits(id, [path], self.facts.get("folder", ""))
            case _, {"filePath": str(path), "structuredPatch": _}:
                self.turns.edits(id, [path], self.facts.get("folder", ""))
            case {"name": "ExitPlanMode"}, {"plan": str(plan)}:
                self.turns.add(f"{id}:plan", "plan", plan)
            case {"name": "AskUserQuestion"}, {"answers": dict(answers)}:
                for number, (question, answer) in enumerate(answers.items()):
                    self.turns.answer(f"{id}:{number}", question, answer)
            case {"name": "TaskCreate"}, _ if created := re.match(r"Task #(\d{1,9})", output):
                self._set_task(created[1], [offset, valid_id(id), "pending"])
            case {"name": "TaskUpdate", "input": {"taskId": str(task), "status": status}}, _:
                if (known := self.state.get("tasks", {}).get(task)) and status in _STATUSES:
                    self._set_task(task, [*known[:2], status])

    def _set_task(self, number: str, task: list[object]) -> None:
        """Record a task as the offset and id of the call that made it and its status, and add the whole list."""
        tasks = {**self.state.get("tasks", {}), number: task}
        self.state["tasks"] = dict([pair for pair in tasks.items() if pair[1][2] != "deleted"][-_MAX_TASKS:])
        items = (
            {"subject": text_at(self._call_at(offset, id), "input", "subject"), "status": status}
            for offset, id, status in self.state["tasks"].values()
        )
        self.turns.todo_list(items, "subject")

    def _call_at(self, offset: int | None, id: str) -> Entry:
        entries = [] if offset is None else self.entries_at(offset)
        blocks = (block for entry in entries for block in objects_at(entry, "message", "content"))
        return next((block for block in blocks if block.get("id") == id), {})


def _is_from_person(entry: Entry) -> bool:
    """Return False if a message is marked as generated. Older versions mark only some, and have no `origin`."""
    origin = text_at(entry, "origin", "kind") or "human"
    return origin == "human" and not entry.get("isMeta") and entry.get("promptSource") != "system"


def _has_failed(output: str, entry: Entry) -> bool:
    """Return whether a command with this error ran and failed, and was not refused or interrupted."""
    if entry.get("toolDenialKind") or "[Request interrupted" in output:
        return False
    omits_exit_code = text_at(entry, "version").startswith(("0.", "1.", "2.0."))
    return bool(re.match(_FAILED, output) or (omits_exit_code and not re.match(_NOT_RUN, output)))


refreshed = partial(file_source, _CLIENT)
folder_of = _Log.folder_of
read = _Log.read
