"""Failures that a user can act on, and the next step that an error or a notice suggests.

Code below the front ends never spells out a command or a flag. It names an `Action` or an `Option` in a `NextStep`,
and each front end words that for its reader. As a string, a message has the command line's wording.
"""

from collections.abc import Callable
from typing import Literal, LiteralString, Self

ActionName = Literal[
    "backup",
    "branch.list",
    "branch.merge",
    "branch.start",
    "brief",
    "checkpoint.create",
    "claims",
    "compact",
    "config.list",
    "config.set",
    "config.unset",
    "confirm",
    "conflicts",
    "conversation.list",
    "doctor",
    "edit",
    "export",
    "history",
    "import",
    "index",
    "init",
    "issue.link",
    "issue.list",
    "issue.next",
    "keygen.create",
    "keygen.list",
    "learn",
    "log",
    "project.edit",
    "project.link",
    "project.list",
    "pull",
    "redo",
    "release",
    "remote.add",
    "remote.list",
    "resume",
    "revert",
    "save",
    "search",
    "serve",
    "session.list",
    "session.start",
    "show",
    "similar",
    "supersede",
    "sync",
    "tags",
    "undelete",
    "undo",
]


class Option:
    """An option to pass when trying again, with its value if it takes one."""

    def __init__(self, name: str, value: str | None = None) -> None:
        self.name, self.value = name, value

    def __str__(self) -> str:
        flag = f"--{self.name.replace('_', '-')}"
        return flag if self.value is None else f"{flag} {self.value}"


class Action:
    """An action to take, with its arguments. An argument in capitals, such as NAME, is for the reader to fill in."""

    def __init__(self, name: ActionName, *arguments: str | Option) -> None:
        self.name, self.arguments = name, arguments

    def __str__(self) -> str:
        return f"`{' '.join(['contextui', *self.name.split('.'), *map(str, self.arguments)])}`"


class NextStep:
    """What to do next: a sentence with a `{}` for each action, option or plain value.

    The sentence is a template, so it must be a literal; pass variable text as a value. `for_agents` replaces a step
    that is for people only. `for_dialects` replaces it for agents that have another product's tools instead of ours.
    """

    def __init__(
        self,
        sentence: LiteralString,
        *values: Action | Option | str,
        for_agents: "NextStep | str | None" = None,
        for_dialects: "NextStep | str | None" = None,
    ) -> None:
        self.sentence, self.values = sentence, values
        self.for_agents, self.for_dialects = for_agents, for_dialects

    def worded(self, word: Callable[[Action | Option], str]) -> str:
        """Return the sentence, with each action and option as `word` writes it."""
        return self.sentence.format(*(value if isinstance(value, str) else word(value) for value in self.values))

    def __str__(self) -> str:
        return self.worded(str)


class Message(str):
    """Text and next steps, joined without separators. The string has the command line's wording.

    An f-string or any other string operation drops the steps. To add text, make a new `Message` from this one.
    """

    parts: tuple[str | NextStep, ...]

    def __new__(cls, *parts: str | NextStep) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message


def with_next_step(text: str, next_step: NextStep | None) -> str:
    """Return the text, followed by a space and the next step if there is one."""
    return Message(text, " ", next_step) if next_step else text


class ContextuiError(Exception):
    """A failure whose message gives the cause and what to do about it."""

    code = "failed"
    exit_code = 1

    def __init__(self, message: str = "", next_step: NextStep | None = None) -> None:
        super().__init__(with_next_step(message, next_step))

    @property
    def message(self) -> str:
        """The text with its next steps, which `str(error)` drops. Use it to pass the error on in another message."""
        message: str = self.args[0]
        return message

    def add_context(self, before: str = "", after: str = "") -> None:
        """Put text around the message."""
        self.args = (Message(before, self.message, after),)


class StoreError(ContextuiError):
    """The store is busy, damaged, unwritable or too new."""


class BadInput(ContextuiError):
    code = "bad_input"
    exit_code = 2


class NotFound(ContextuiError):
    code = "not_found"
    exit_code = 3


class Ambiguous(NotFound):
    code = "ambiguous"


class Conflict(ContextuiError):
    code = "conflict"
    exit_code = 4


class StaleEdit(Conflict):
    """Someone else has changed a field since the record was loaded."""
