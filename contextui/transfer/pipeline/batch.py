"""Records on their way in, as every format hands them over: in our words, but not yet checked."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from contextui.errors import Action, Message, NextStep
from contextui.model.records import Fields, StoredRecord
from contextui.transfer.report import Findings

Identity = tuple[str, ...]
"""What makes a record the same one in every copy of its source, such as `("issue", "shop-12")`."""

POINTERS = ("previous", "plan", "scope", "session", "superseded_by", "caused_by")
"""Fields that name one other record. An issue with a parent is in its parent's plan."""


class Edge(NamedTuple):
    kind: str
    """`parent`, `holds`, or one of `POINTERS` or `ISSUE_LINKS`. Of several parents, the first that exists counts."""
    target: Identity
    guessed: bool = False
    """The source only implies it, so a missing target is nothing to report."""


class Original(NamedTuple):
    """The record that contextui exported a row from."""

    uid: str
    created_at: int
    """To the second."""


class SourceProject(NamedTuple):
    """One of a source's projects."""

    folder: str | None
    values: dict[str, Any]
    """Its name, description and prefix, as far as the source has them."""
    is_callers: bool = False
    """It goes into the caller's project, though the source has others."""


@dataclass(slots=True, kw_only=True)
class Incoming:
    record: str
    identity: Identity
    line: int
    """0 for a record that is a whole file."""
    name: str
    """What the report calls it."""
    values: dict[str, Any]
    """By the names in the field table."""
    stored: dict[str, Any] = field(default_factory=dict)
    """Fields that users cannot set, such as `branch`, as they are stored. Secrets in them are masked."""
    original: Original | None = None
    """If the project has that record, this one is left out."""
    tags: list[str] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    external_id: str | None = None
    """Also becomes its id here, if that is free."""
    handle: str | None = None
    """The id to give it instead. Empty for one of our own making."""
    actor: str | None = None
    created_at: int | None = None
    updated_at: int | None = None
    closed_at: int | None = None
    touched_at: int | None = None
    """Where that is not when it was last updated."""
    homes: list[str] = field(default_factory=list)
    """Keys of `Batch.homes`: its own project, and then those that it spans."""
    rank: int | None = None
    """Its place among its siblings. Those without one follow, oldest first."""
    file: Path | None = None
    """For a record that is a whole file, wherever in its source that is."""
    origin: str | None = None
    """Set by `origins.locate`."""

    @property
    def is_known_by_path(self) -> bool:
        return self.file is not None and self.identity[0] == "file"


@dataclass
class Batch:
    """All that one source holds, and what has been found out about it so far."""

    format: str
    path: Path | None = None
    """The file or folder that was read, for a format whose ids another source may use too."""
    behind: dict[str, set[str]] = field(default_factory=dict)
    """For commits that imports were made at, the files that this checkout has in an older version."""
    records: dict[Identity, Incoming] = field(default_factory=dict)
    homes: dict[str, SourceProject] = field(default_factory=dict)
    """The source's projects, if it knows of such. With several, every record names its own."""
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


OVERWRITTEN = Message(
    "changed both here and in the source → the source's value; ",
    NextStep("{} keeps a text of yours", Action("conflicts")),
)
_BOOKKEEPING = frozenset(("updated_at", "touched_at", "closed_at", "position", "plan", "imported_from", "imported_as"))


@dataclass(slots=True)
class Step:
    source: Incoming
    uid: str
    state: StoredRecord | None
    """The record as it is here."""
    base: Fields
    """What the imports that are in force have brought."""
    wanted: Fields
    """What the source says now."""
    change: Fields = field(default_factory=dict)
    held: dict[str, str | None] = field(default_factory=dict)
    """Of a checkpoint that gains notes: the version of each, or None for the one that this import writes."""

    @property
    def is_new(self) -> bool:
        """Also true of a record whose import was undone."""
        return self.state is None or not self.state.live

    @property
    def wished_handle(self) -> str | None:
        return self.wanted.get("external_id") if self.source.handle is None else self.source.handle

    @property
    def age(self) -> int:
        """Below zero if the source's row is older than the base, and zero where times do not tell."""
        if "updated_at" not in self.wanted or "updated_at" not in self.base:
            return 0
        return int(self.wanted["updated_at"] - self.base["updated_at"])

    @property
    def overwritten(self) -> list[str]:
        """The fields that were changed both here and in the source, to different values."""
        if self.state is None or self.is_new:
            return []
        names = self.change.keys() - _BOOKKEEPING
        return sorted(name for name in names if self.state.get(name) not in (self.base.get(name), self.change[name]))
