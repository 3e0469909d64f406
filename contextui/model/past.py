"""The project's past as this machine has read it: conversations with agents, and commits. None of it is a record."""

from dataclasses import field
from datetime import datetime
from typing import Literal, NamedTuple

from contextui import markdown
from contextui.clock import ago
from contextui.model.items import INTERNAL, Frozen
from contextui.text import quoted, visible_line

TurnKind = Literal["prompt", "reply", "plan", "summary", "failure", "edit"]
PLAN_LABEL = "Its plan"
_SECTION_LENGTH = 2_000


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
    only_on: str | None
    """The branch that has it, if it is not in the history of the caller's HEAD."""

    @property
    def caveats(self) -> list[str]:
        return commit_caveats(self.reverted_by, self.only_on)


class Handover(Frozen):
    """Where a conversation stopped that left no checkpoint, or went on after its last one."""

    conversation: str
    client: str
    ended_at: datetime
    checkpoint_at: datetime | None
    """The time of a checkpoint that was made during the conversation. Only what came after it is given."""
    asked: str
    last_asked: str | None
    last_reply: str | None
    is_answered: bool
    """Whether `last_reply` came after the last request."""
    failed_command: str | None
    """The command that failed, if that was the last thing to happen."""
    plan: str | None
    files: list[str]
    """The files that it edited, the last edited first."""
    earlier: "Handover | None"
    """If this conversation only talked, the one before it that left work without a checkpoint."""

    def with_earlier(self) -> "list[Handover]":
        return [self, *filter(None, [self.earlier])]

    def heading(self, now: int) -> str:
        state = "went on after the last checkpoint" if self.checkpoint_at else "left no checkpoint"
        name = visible_line(conversation_source(short_id(self.conversation)))
        return f"{name} with {self.client} {state} (last active {ago(self.ended_at, now)})"

    @property
    def quotes(self) -> dict[str, str]:
        """What was said, by label, in the order in which it happened."""
        asked = {"Asked": self.asked, "Last asked": self.last_asked}
        said = {PLAN_LABEL: self.plan, "Its last words": self.last_reply}
        if not self.is_answered:
            label, text = asked.popitem() if self.last_asked else ("Asked", asked.pop("Asked"))
            said[f"{label}, and not answered"] = text
        parts = asked | said | {"Stopped at this failed command": self.failed_command}
        return {label: text for label, text in parts.items() if text}

    def sections(self) -> dict[str, str]:
        """Return the `quotes` and the files, each cut to a length that suits a page."""
        parts = self.quotes | ({"Files edited": "\n".join(self.files)} if self.files else {})
        return {label: markdown.abridged(text, _SECTION_LENGTH) for label, text in parts.items()}


class LikelyFile(Frozen):
    """A file that a task is likely to change."""

    path: str
    because: str
    """The earlier work that changed it."""


class EditOrigin(Frozen):
    """A conversation that edited a file in the work on a commit. Which lines it changed is not known."""

    conversation: str
    client: str
    edited_at: datetime
    """The time of its last such edit."""
    prompts: list[str]
    """The last few prompts that led to those edits, in order."""
    reply: str | None
    """What the agent said after the last edit."""

    @property
    def short_id(self) -> str:
        return short_id(self.conversation)

    @property
    def quotes(self) -> list[tuple[str, str]]:
        """The prompts and the reply, as (speaker, text) pairs."""
        return [*(("Person", prompt) for prompt in self.prompts), *([("Agent", self.reply)] if self.reply else [])]


def commit_caveats(reverted_by: str | None, only_on: str | None) -> list[str]:
    """Return the reasons why what a commit says may not hold here."""
    reverted = reverted_by and f"reverted by {short_commit_source(reverted_by)}"
    return list(filter(None, [reverted, only_on and f"not merged here, only on {quoted(visible_line(only_on))}"]))


def short_id(conversation: str) -> str:
    """Return the end of a conversation's id. Some clients' ids start with the time, and so start alike."""
    return conversation[-8:]


def conversation_source(id: str) -> str:
    """Return the `source` of a note that was learned from a conversation."""
    return f"conversation:{id}"


def short_commit_source(commit: str) -> str:
    """Return a commit's source with a shortened id, which `show` also takes."""
    return commit_source(commit[:10])


def commit_source(commit: str) -> str:
    """Return the `source` of a note that was learned from a commit, given its full id."""
    return f"commit:{commit}"
