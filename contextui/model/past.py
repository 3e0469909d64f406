"""The project's past as this machine has read it: conversations with agents, and commits. None of it is a record."""

from dataclasses import field
from datetime import datetime
from typing import Literal, NamedTuple

from contextui.model.items import INTERNAL, Frozen

TurnKind = Literal["prompt", "reply", "plan", "summary", "failure", "edit"]


class Turn(NamedTuple):
    """One thing that happened in a conversation."""

    key: str
    """Identifies it within its conversation. A later turn with the same key replaces it."""
    kind: TurnKind
    at: int
    text: str
    """For a `failure`, the command without its output. For an `edit`, the file's path."""


class PastConversation(Frozen):
    """A conversation that was read from a client's transcript."""

    id: str
    """The client's own id for it."""
    client: str
    title: str
    """Its first prompt, on one line."""
    folder: str
    branch: str | None
    started_at: datetime
    ended_at: datetime
    """The time of its last turn."""
    prompts: int
    skipped_lines: int
    """How many lines of its transcript were of no known form."""
    number: int = field(repr=False, metadata=INTERNAL)

    @property
    def short_id(self) -> str:
        return short_id(self.id)


class PastTurn(Frozen):
    """A turn as it is shown."""

    kind: str
    at: datetime
    text: str


class PastCommit(Frozen):
    """A commit that was read from the repository."""

    commit: str
    author: str
    authored_at: datetime
    subject: str
    body: str
    paths: list[str]
    reverts: str | None
    """The commit that this one reverts."""
    reverted_by: str | None


def short_id(conversation: str) -> str:
    """Return the end of a conversation's id. Some clients' ids start with the time, and so start alike."""
    return conversation[-8:]


def conversation_source(id: str) -> str:
    """Return the `source` of a note that was learned from a conversation."""
    return f"conversation:{id}"


def commit_source(commit: str) -> str:
    """Return the `source` of a note that was learned from a commit, given its full id."""
    return f"commit:{commit}"
