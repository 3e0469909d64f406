"""Collecting a transcript's turns, with valid text and times."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from contextui.clock import SECOND
from contextui.model.client_text import typed_text
from contextui.model.past import Turn, TurnKind
from contextui.transcripts.json_lines import Entry, text_at

_EARLIEST, _LATEST = 10**9, 4 * 10**9
"""The plausible times in seconds, from 2001 to 2096."""
_ID_LENGTH = 200
_MARKS = {"completed": "[x]", "in_progress": "[ ] (in progress)", "cancelled": "[ ] (cancelled)"}


class Turns:
    """The turns that have been read and not yet taken."""

    def __init__(self, at: int) -> None:
        self.at = at
        """The time of what is being read, or else the last time that was given."""
        self.is_subagent = False
        self._turns: dict[str, Turn] = {}

    def take(self) -> list[Turn]:
        taken, self._turns = self._turns, {}
        return list(taken.values())

    def set_time(self, value: object) -> None:
        self.at = moment(value) or self.at

    def add(self, key: str, kind: TurnKind, text: str) -> None:
        if text and (kind in ("edit", "failure") or not self.is_subagent) and (text := valid(text).strip()):
            key = valid_id(key)
            self._turns[key] = Turn(key, kind, self.at, text)

    def edits(self, key: str, paths: Iterable[str], folder: str) -> None:
        for number, path in enumerate(paths):
            if path and (absolute := absolute_path(str(Path(folder, path)))):
                self.add(f"{key}:{number}", "edit", absolute)

    def todo_list(self, items: Iterable[Entry], field: str) -> None:
        """Add the agent's list of tasks, in place of any earlier one. `field` has an item's text."""
        lines = (
            f"- {_MARKS.get(text_at(item, 'status'), '[ ]')} {text}" for item in items if (text := text_at(item, field))
        )
        self.add("todo", "plan", "\n".join(lines))

    def answer(self, key: str, question: str, answer: object) -> None:
        """Add a question that the agent asked through a tool, if the person gave one or more answers."""
        answers = answer if isinstance(answer, list) else [answer]
        if text := ", ".join(one for one in answers if isinstance(one, str)):
            self.add(f"{key}:question", "reply", question)
            self.add(f"{key}:answer", "prompt", text)


def moment(value: object) -> int | None:
    """Return the moment of an ISO date, or of seconds or milliseconds since 1970. Return None for anything else."""
    if isinstance(value, str):
        try:
            when = datetime.fromisoformat(value)
        except ValueError:
            return None
        value = (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()
    if isinstance(value, int | float):
        for per_second in (1, 1000):
            if _EARLIEST * per_second < value < _LATEST * per_second:
                return round(value * SECOND / per_second)
    return None


def typed(texts: Iterable[str]) -> str:
    """Return what a person typed in the parts of a message."""
    return "\n".join(filter(None, map(typed_text, texts)))


def valid(text: str) -> str:
    """Return a text without null characters, lone surrogates or Windows line endings."""
    return text.replace("\0", "").replace("\r\n", "\n").encode(errors="replace").decode()


def valid_id(text: str) -> str:
    return valid(text[-_ID_LENGTH:])


def absolute_path(text: str) -> str | None:
    return text if Path(text).is_absolute() and not re.search("[\0\ud800-\udfff]", text) else None
