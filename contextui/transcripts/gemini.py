"""Gemini CLI's transcripts: `tmp/PROJECT/chats/session-*.jsonl`, with a folder for each session's subagents.

A message is written again whenever it changes. Older versions rewrite one JSON document, and name the project's
folder with a hash of its path.
"""

import os
import re
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from contextui.clock import SECOND
from contextui.model.client_text import is_gemini_failure
from contextui.transcripts import json_lines
from contextui.transcripts.json_lines import Entry, objects_at, parsed, text_at, texts_in
from contextui.transcripts.logs import Fact, Log
from contextui.transcripts.sources import Batch, Source, file_source, file_sources, names_in, paths_in
from contextui.transcripts.turns import absolute_path, typed, valid

_CLIENT = "gemini"
_ENDINGS = (".jsonl", ".json")
_HASH_LENGTH = 64
_MAX_SUBFOLDERS = 5000
"""A hash cannot be reversed, so a full search tries this many of each folder's subfolders, the nearest first."""

_SNAPSHOT_START, _SNAPSHOT_END = "<state_snapshot>", "</state_snapshot>"
_AFTER_SNAPSHOT = "Got it. Thanks for the additional context!"
_COPYING_TIME = SECOND // 4
_FILES_START = "--- Content from referenced files ---"
_OWN_COMMAND = r"I ran the following shell command:|/[\w:-]+(?:\s|\Z)"
"""Matches a command that the person gave to the shell or to Gemini CLI itself, and not to the model."""
_STOCK_REPLY = r"Binary content received\.|\[The previous response was interrupted"


def find(home: Path, folders: Sequence[Path], without: Container[str], *, everywhere: bool) -> Iterator[Source]:
    names = set(names_in(home))
    starts = tuple(os.path.normcase(folder).rstrip(os.sep) + os.sep for folder in folders)
    inside = ((path, name) for path, name in _projects(home).items() if (path + os.sep).startswith(starts))
    known = {name: path for path, name in inside if absolute_path(path)}
    if any(len(name) == _HASH_LENGTH for name in names):
        from hashlib import sha256

        tried = [one for folder in folders for one in islice(_tree(folder), _MAX_SUBFOLDERS if everywhere else 1)]
        known |= {sha256(os.fsencode(path)).hexdigest(): path for path in (*known.values(), *tried)}
    for name in names if everywhere else names & known.keys():
        for path in paths_in(home / name / "chats"):
            files = [path] if path.endswith(_ENDINGS) else paths_in(path, _ENDINGS)
            yield from file_sources(_CLIENT, files, without, absolute_path(known.get(name, "")))


def folder_of(source: Source) -> str | None:
    project = next(parent for parent in Path(source.place).parents if parent.name == "chats").parent
    with suppress(OSError), json_lines.opened(project / ".project_root") as file:
        return absolute_path(os.fsdecode(file.readline(10_000).strip()))
    return next((absolute_path(path) for path, name in _projects(project.parent).items() if name == project.name), None)


def read(source: Source, cursor: str | None) -> Iterator[Batch]:
    if source.place.endswith(".jsonl"):
        yield from _Log.read(source, cursor)
        return
    with suppress(OSError), json_lines.opened(source.place) as file:
        if session := json_lines.document(file):
            log = _Log(source, file)
            log.learn(log.facts_in(session))
            log.turns.set_time(session.get("startTime"))
            for number, message in enumerate(objects_at(session, "messages")):
                log.offset = number
                log.turns.set_time(message.get("timestamp"))
                log.skipped += not log.take(message)
            yield log.batch(0)


def last_summary(transcript: str) -> str:
    """Return the summary of the last compaction, or "" if there is none."""
    return next(filter(None, map(_summary, json_lines.last_with(transcript, _SNAPSHOT_START))), "")


def _projects(home: Path) -> dict[str, str]:
    """Return the name that Gemini CLI has given to each folder, by the folder's path."""
    with suppress(OSError), json_lines.opened(home.with_name("projects.json")) as file:
        match json_lines.document(file):
            case {"projects": dict(projects)}:
                return {path: name for path, name in projects.items() if isinstance(name, str)}
    return {}


def _tree(folder: Path) -> Iterator[str]:
    """Yield a folder and those below it, breadth first, without hidden ones and installed packages."""
    queue = [str(folder)]
    for path in queue:
        yield path
        with suppress(OSError), os.scandir(path) as entries:
            wanted = (one for one in entries if not one.name.startswith((".", "node_modules")))
            queue.extend(one.path for one in wanted if one.is_dir(follow_symlinks=False))


class _Log(Log):
    def facts_in(self, entry: Entry) -> dict[Fact, str]:
        if not (session := text_at(entry, "sessionId")):
            return {}
        parent, is_subagent = Path(self.source.place).parent.name, entry.get("kind") == "subagent"
        return {
            "conversation": parent if is_subagent and parent != "chats" else session,
            "subagent": "yes" if is_subagent else "",
        }

    def take(self, entry: Entry) -> bool:
        key = text_at(entry, "id") or f"@{self.offset}"
        match entry:
            case {"type": "user" | "gemini", "content": _} if self._is_copy(entry):
                pass
            case {"type": "user", "content": str() | list() | dict() as content}:
                if summary := _summary(entry):
                    self.turns.add(key, "summary", summary)
                else:
                    self.turns.add(key, "prompt", _prompt(content, entry.get("displayContent")))
            case {"type": "gemini"}:
                self.state["has_replied"] = True
                if not re.match(_STOCK_REPLY, text := "".join(texts_in(entry.get("content")))):
                    self.turns.add(key, "reply", text)
                for number, call in enumerate(objects_at(entry, "toolCalls")):
                    if call.get("status") == "success" or call.get("name") == "run_shell_command":
                        self._call(f"{key}:{number}", call)
            case {"$set": changes}:  # Some versions write the whole history here after a compaction.
                for message in objects_at(changes, "messages"):
                    self.turns.add(text_at(message, "id") or key, "summary", _summary(message))
            case {"type": "info" | "warning" | "error"} | {"$patch": _} | {"$rewindTo": _} | {"sessionId": str()}:
                self.turns.set_time(entry.get("startTime"))
                self.state["copied_at"] = 0
            case _:
                return False
        return True

    def _is_copy(self, message: Entry) -> bool:
        """Return whether a message is a copy. A history that was compacted or cut is written at once, with new ids."""
        text = next(iter(texts_in(message["content"])), "")
        starts_again = text.startswith("<session_context>") and "has_replied" in self.state
        follows_copy = 0 <= self.turns.at - self.state.get("copied_at", 0) < _COPYING_TIME and "model" not in message
        is_copy = text == _AFTER_SNAPSHOT or starts_again or follows_copy
        self.state["copied_at"] = self.turns.at if is_copy else 0
        return is_copy

    def _call(self, key: str, call: Entry) -> None:
        results = objects_at(call, "result")
        output = text_at(results[0], "functionResponse", "response", "output") if results else ""
        self.turns.set_time(call.get("timestamp"))
        match call.get("name"), call.get("args"):
            case "run_shell_command", {"command": str(command)} if is_gemini_failure(output):
                self.turns.add(key, "failure", command)
            case "replace" | "write_file", {"file_path": str(path)}:
                if "folder" not in self.facts:
                    self.facts["folder"] = self.source.folder or folder_of(self.source) or ""
                self.turns.edits(key, [text_at(call, "resultDisplay", "filePath") or path], self.facts["folder"])
            case "write_todos", arguments:
                self.turns.todo_list(objects_at(arguments, "todos"), "description")
            case "ask_user", arguments:
                answers = parsed(output[output.find("{") : output.rfind("}") + 1])
                for number, question in enumerate(objects_at(arguments, "questions")):
                    answer = text_at(answers, "answers", str(number))
                    self.turns.answer(f"{key}:{number}", text_at(question, "question"), answer)


def _prompt(content: object, displayed: object) -> str:
    """Return what a person typed, given what the model was sent and, if that differs, what was displayed."""
    sent = "\n".join(texts_in(content)).partition(_FILES_START)[0]
    text = "" if re.match(_OWN_COMMAND, sent) else typed([sent])
    return typed(texts_in(displayed)) if text and displayed else text


def _summary(message: Entry) -> str:
    match message:
        case {"type": "user", "content": str(text) | [{"text": str(text)}, *_]} if "displayContent" not in message:
            _, start, rest = text.rpartition(_SNAPSHOT_START)
            summary, end, _ = rest.partition(_SNAPSHOT_END)
            if start and end:
                return valid(summary.strip())
    return ""


refreshed = partial(file_source, _CLIENT)
