"""Records on their way in, as every format hands them over: in our words, but not yet checked."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from contextui.exchange.report import Findings

Identity = tuple[str, ...]
"""What makes a record the same one in every copy of its source, such as `("issue", "shop-12")`."""


class Edge(NamedTuple):
    kind: str
    """`parent`, `previous`, or one of `ISSUE_LINKS`. Of several parents, the first that exists counts."""
    target: Identity
    guessed: bool = False
    """The source only implies it, so a missing target is nothing to report."""


class Original(NamedTuple):
    """The record that contextui exported a row from."""

    uid: str
    created_at: int
    """To the second."""


@dataclass(slots=True, kw_only=True)
class Incoming:
    record: str
    identity: Identity
    line: int
    """0 for a record that is a whole file."""
    name: str
    """What the report calls it."""
    values: dict[str, Any]
    """By the names in `fields.FIELDS`."""
    stored: dict[str, Any] = field(default_factory=dict)
    """Fields that users cannot set, such as `branch`, as they are stored. Secrets in them are masked."""
    original: Original | None = None
    """If the project has that record, this one is left out."""
    tags: list[str] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    external_id: str | None = None
    """Also becomes its id here, if that is free."""
    actor: str | None = None
    created_at: int | None = None
    updated_at: int | None = None
    closed_at: int | None = None
    rank: int | None = None
    """Its place among its siblings. Those without one follow, oldest first."""


@dataclass
class Batch:
    """All that one source holds, and what has been found out about it so far."""

    format: str
    records: dict[Identity, Incoming] = field(default_factory=dict)
    left_out: set[Identity] = field(default_factory=set)
    """Rows that were skipped, which tells a link to one from a link to nothing."""
    skipped: Findings = field(default_factory=Findings)
    mapped: Findings = field(default_factory=Findings)

    def add(self, record: Incoming) -> None:
        """A union merge leaves two rows for one record. The newer counts, else the later."""
        if rival := self.records.get(record.identity):
            older, record = sorted((rival, record), key=lambda one: one.updated_at or 0)
            self.skipped.add("repeated row; the newest counts", older)
        self.records[record.identity] = record
