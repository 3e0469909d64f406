"""What every client's reader yields."""

from typing import NamedTuple

from contextui.model.past import Turn


class Source(NamedTuple):
    """A transcript, found without reading it. A conversation can have several, such as those of its subagents."""

    client: str
    place: str
    """The file's path. In a database, the path and the session's id."""
    stamp: str
    """Changes whenever the transcript does."""
    changed_at: int


class Batch(NamedTuple):
    """The next part of a transcript."""

    conversation: str
    """The client's id for the conversation. For a subagent, that of the conversation which started it."""
    branch: str | None
    """The last git branch that the transcript has named so far, if any."""
    turns: list[Turn]
    """The path of an `edit` is absolute. A subagent has no turns but edits and failures."""
    skipped_lines: int
    """How many lines of the transcript, from its start, were of no known form."""
    cursor: str
    """Where to go on reading."""
