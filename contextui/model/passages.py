"""The passages that a search finds in past conversations and commits."""

from dataclasses import field
from datetime import datetime

from contextui.model.items import INTERNAL, Frozen
from contextui.model.past import commit_caveats, conversation_source, short_commit_source, short_id

TURN_LABELS = {
    "prompt": "Person",
    "reply": "Agent",
    "plan": "Agent's plan",
    "summary": "Summary",
    "failure": "Failed command",
    "edit": "Edited",
}


class Quote(Frozen):
    """A part of one turn."""

    speaker: str
    """`user` or `agent`."""
    kind: str
    position: int
    """How many turns of the conversation come before it."""
    text: str


class ConversationPassage(Frozen):
    """The place in a conversation that matches best. `at`, `speaker` and `position` are its best turn's."""

    conversation: str
    client: str
    title: str
    at: datetime
    speaker: str
    position: int
    passage: str
    """The texts of the quotes, one on each line."""
    quotes: list[Quote]
    """A prompt, its answer, and the user's objection to that, as far as they are there and bear on the question."""
    score: float
    weak: bool
    words: list[str] = field(repr=False, metadata=INTERNAL)
    """The starts of the words that matched, for highlighting."""

    @property
    def source(self) -> str:
        """A short reference to the conversation."""
        return conversation_source(short_id(self.conversation))

    @property
    def origin(self) -> str:
        return self.client

    @property
    def lines(self) -> list[str]:
        return [f"{TURN_LABELS[quote.kind]}: {quote.text}" for quote in self.quotes]


class CommitPassage(Frozen):
    """A commit that matches."""

    commit: str
    author: str
    at: datetime
    subject: str
    passage: str
    """The subject and, on a second line, the part of the body that matches best."""
    reverted_by: str | None
    only_on: str | None
    score: float
    weak: bool
    words: list[str] = field(repr=False, metadata=INTERNAL)

    @property
    def source(self) -> str:
        """A short reference to the commit."""
        return short_commit_source(self.commit)

    @property
    def origin(self) -> str:
        return self.author

    @property
    def lines(self) -> list[str]:
        return self.passage.split("\n")

    @property
    def caveats(self) -> list[str]:
        return commit_caveats(self.reverted_by, self.only_on)


Passage = ConversationPassage | CommitPassage
