"""The types that an import passes along: a source's records, the change planned for each, and the report."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, Message, NextStep
from contextui.model.items import INTERNAL
from contextui.model.records import Fields, StoredRecord
from contextui.model.vocabulary import Progress
from contextui.text import lead, shorten
from contextui.transfer.pipeline.checkouts import Checkout
from contextui.transfer.sources import Source, encodable

T = TypeVar("T")

_PROGRESS_STEP = 200
"""How many items are handled between two progress updates."""
_MAX_TITLES = 100


class Place(NamedTuple):
    """The line and name of something in a source."""

    line: int
    name: str


class Placed(Protocol):
    """Anything that has a line and a name, such as a `Place`, a row or an incoming record."""

    @property
    def line(self) -> int: ...
    @property
    def name(self) -> str: ...


@dataclass
class Finding:
    """All the items that an import skipped, or imported in another form, for the same reason."""

    reason: str
    count: int = 0
    lines: list[int] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    """For each of `lines`, the record's name in the source. A link is named by both of its ends."""


@dataclass
class Written:
    """The records of one type that an import creates, updates or deletes."""

    count: int = 0
    titles: list[str] = field(default_factory=list)
    """The titles of the first few."""


@dataclass
class Report:
    """What an import did, or in a dry run would do."""

    format: str
    source: str
    dry_run: bool
    created: int
    updated: int
    """The records that were here already and change, including the `deleted` ones."""
    unchanged: int
    skipped: list[Finding]
    """Rows, links and values that were left out."""
    mapped: list[Finding]
    """Values that were imported in another form."""
    deleted: int = 0
    newly_mapped: list[Finding] = field(default_factory=list, metadata=INTERNAL)
    """The part of `mapped` that is shown to people. It leaves out the records that do not change."""
    written: dict[tuple[str, str], Written] = field(default_factory=dict, metadata=INTERNAL)
    """The records that change, by the verb and then the type of record."""

    @property
    def totals(self) -> str:
        """The counts as text, in which a deleted record is not also an updated one."""
        deleted = f"{self.deleted:,} deleted, " if self.deleted else ""
        return f"{self.created:,} new, {self.updated - self.deleted:,} updated, {deleted}{self.unchanged:,} unchanged"

    def groups(self, verbs: Sequence[str]) -> list[tuple[str, str, Written]]:
        """Return the verb, type of record and records of each group in `written`, in the order of `verbs`."""
        return [(verb, record, group) for verb in verbs for (own, record), group in self.written.items() if own == verb]

    def count(self, verb: Literal["create", "update", "delete"], record: str, name: str) -> None:
        """Count a record that changes. `name` is its title or, if it has none, its text."""
        self.created += verb == "create"
        self.updated += verb != "create"
        self.deleted += verb == "delete"
        group = self.written.setdefault((verb, record), Written())
        group.count += 1
        if len(group.titles) < _MAX_TITLES:
            group.titles.append(encodable(lead(name)))


class Findings:
    """Collects findings, grouped by reason."""

    def __init__(self) -> None:
        self._cases: dict[str, list[tuple[int, str, str]]] = {}
        """The line, the shown name and the name of its record, for each case of a reason."""

    def add(self, reason: str, place: Placed, target: str | None = None) -> None:
        name = place.name if target is None else f"{place.name} → {target}"
        self._cases.setdefault(encodable(reason), []).append((place.line, encodable(shorten(name, 200)), place.name))

    def about_changes(self, everything: Iterable[Placed], changing: Collection[Placed]) -> list[Finding]:
        """Return the findings, except about the records that do not change.

        A record is known by its line and name, since a file's sections share a name, or else by its name alone.
        """
        changes = {(one.line, one.name): False for one in everything} | {(one.line, one.name): True for one in changing}
        by_name = {name: False for _, name in changes} | {one.name: True for one in changing}
        kept = Findings()
        for reason, cases in self._cases.items() if changing else ():
            for line, shown, name in cases:
                if changes.get((line, name), by_name.get(name, True)):
                    kept._cases.setdefault(reason, []).append((line, shown, name))
        return kept.commonest_first()

    def commonest_first(self) -> list[Finding]:
        found = []
        for reason, cases in self._cases.items():
            lines, names, _ = zip(*sorted(cases), strict=True)
            found.append(Finding(reason, len(cases), list(lines), list(names)))
        return sorted(found, key=lambda finding: -finding.count)


def tracked(items: Sequence[T], stage: str, progress: Progress | None) -> Iterator[T]:
    """Yield the items, and report progress through them."""
    for done, item in enumerate(items):
        if progress and done % _PROGRESS_STEP == 0:
            progress(stage, done, len(items))
        yield item
    if progress:
        progress(stage, len(items), len(items))


Identity = tuple[str, ...]
"""The key that identifies a record in every copy of its source, such as `("issue", "shop-12")`."""

POINTERS = ("previous", "plan", "scope", "session", "superseded_by", "caused_by")
"""The fields that point to one other record.

`plan` is ignored for an issue with a parent, which has its parent's plan.
"""
OVERWRITTEN = "changed both here and in the source → the source's value"
TEXT_OVERWRITTEN = Message(f"{OVERWRITTEN}; ", NextStep("{} has your text", Action("conflicts")))
OUTDATED = "older than what was imported before"
_BOOKKEEPING = frozenset(("updated_at", "touched_at", "closed_at", "position", "plan", "imported_from", "imported_as"))


class Edge(NamedTuple):
    """A link from an incoming record to another."""

    kind: str
    """`parent`, `holds`, or one of `POINTERS` or `ISSUE_LINKS`. Of several parents, the first that exists counts."""
    target: Identity
    guessed: bool = False
    """Whether the source only implies the link, in which case a missing target is not reported."""


class Original(NamedTuple):
    """The record that contextui exported a row from."""

    uid: str
    created_at: int
    """Accurate only to the second."""


class SourceProject(NamedTuple):
    """A project as the source describes it."""

    folder: str | None
    values: dict[str, Any]
    """The project's name, description and prefix, where the source has them."""
    is_callers: bool = False
    """Whether this project is imported into the current project, although the source has other projects too."""


class IncomingComment(NamedTuple):
    """A comment from a source. Without an author it gets the format's name, and without a time its record's."""

    actor: str
    at: int | None
    body: str


@dataclass(slots=True, kw_only=True)
class Incoming:
    """One record from a source, with our field names but not yet validated."""

    record: str
    identity: Identity
    line: int
    """The record's line in the source, or 0 for a record that is a whole file."""
    name: str
    """The record's name in the report."""
    values: dict[str, Any]
    """The fields that users can set, by their names in `EDITABLE`."""
    stored: dict[str, Any] = field(default_factory=dict)
    """Fields that users cannot set, such as `branch`, as they are stored. Secrets in them are masked."""
    original: Original | None = None
    """The record that contextui exported this one from. If the project has the original, this one is skipped."""
    tags: list[str] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    comments: list[IncomingComment] = field(default_factory=list)
    hidden_comments: Collection[tuple[str, int | None]] = ()
    """The author and time of each comment that the source has withdrawn. An imported copy of one is removed."""
    external_id: str | None = None
    """The record's id in the source. It also becomes the record's id in the store, unless that id is taken."""
    handle: str | None = None
    """An id to use in the store instead of `external_id`. An empty string means that a new id is generated."""
    actor: str | None = None
    created_at: int | None = None
    updated_at: int | None = None
    closed_at: int | None = None
    touched_at: int | None = None
    """Set only if it differs from `updated_at`."""
    written_at: int | None = None
    """When a note's text dates from. It becomes the note's age whenever the note is written, and is not compared."""
    projects: list[str] = field(default_factory=list)
    """Keys of `Batch.projects`: the record's own project, and then any other projects that it spans."""
    rank: int | None = None
    """The record's position among its siblings. Records without a rank come last, oldest first."""
    file: Path | None = None
    """The file, for a record that is a whole file or a section of one."""
    origin: str | None = None
    """The path that the record came from. `origins.locate` sets it."""
    uid: str | None = None
    """The record to write, if the reader has itself compared the source with earlier imports."""

    @property
    def is_known_by_path(self) -> bool:
        return self.file is not None and self.identity[0] == "file"


@dataclass
class Batch:
    """The records of one source, and the findings about them so far."""

    format: str
    space: Workspace | None = None
    """The current project, for a reader whose records have no ids and must be compared with earlier imports."""
    path: Path | None = None
    """The file or folder that was read. Formats set this if two different sources may use the same ids."""
    checkout: Checkout = field(default_factory=Checkout)
    records: dict[Identity, Incoming] = field(default_factory=dict)
    pages: list[Incoming] = field(default_factory=list)
    """Each Markdown file that was read, as one note of its plain text. `records` has that, or what replaces it."""
    projects: dict[str, SourceProject] = field(default_factory=dict)
    """The source's projects, if it has any. If there are several, each record names its own in `Incoming.projects`."""
    left_out: set[Identity] = field(default_factory=set)
    """The identities of skipped rows, so that the report can tell a link to a skipped row from one to a missing row."""
    skipped: Findings = field(default_factory=Findings)
    mapped: Findings = field(default_factory=Findings)

    def add(self, record: Incoming) -> None:
        """Add a record.

        If its identity is repeated, as after a union merge in git, keep the row that was updated last, or else the row
        that comes later in the source.
        """
        if duplicate := self.records.get(record.identity):
            older, record = sorted((duplicate, record), key=lambda one: one.updated_at or 0)
            self.skipped.add("repeated row; the newest counts", older)
        self.records[record.identity] = record

    @contextmanager
    def skipping_bad_file(self, source: Source, name: str) -> Iterator[None]:
        """Report a `BadInput` about the file `name` in the folder `source` as a skipped file, and carry on.

        If the source is that file itself, the error is raised. Open the file inside the block, with `source.member`.
        """
        try:
            yield
        except BadInput as error:
            if not source.is_folder:
                raise
            problem = error.message.removesuffix(" Nothing was changed.")
            path = str(Path(source.name, name))
            at_line = re.match(rf"{re.escape(path)}, line (\d+): ", problem)
            problem = problem[at_line.end() :] if at_line else problem.replace(path, "it", 1)
            problem = problem[:1].upper() + problem[1:]
            self.skipped.add(f"file that cannot be read. {problem}", Place(int(at_line[1]) if at_line else 0, name))


@dataclass(slots=True)
class Step:
    """The planned change to one record, with the three versions that are merged: `state`, `base` and `wanted`."""

    source: Incoming
    uid: str
    state: StoredRecord | None
    """The record in the store, if it exists."""
    base: Fields
    """The fields that earlier imports wrote, not counting undone ones."""
    wanted: Fields
    """The fields that the source has now."""
    change: Fields = field(default_factory=dict)
    held: dict[str, str | None] = field(default_factory=dict)
    """For a checkpoint that gains notes, the version of each note by uid. None means the version being imported."""

    @property
    def is_new(self) -> bool:
        """Whether the record does not exist, or its import was undone."""
        return self.state is None or not self.state.live

    @property
    def is_removal(self) -> bool:
        """Whether the record has left the source, and is to be deleted."""
        return not self.wanted

    @property
    def preferred_handle(self) -> str | None:
        return self.wanted.get("external_id") if self.source.handle is None else self.source.handle

    @property
    def age(self) -> int:
        """The source's `updated_at` minus the base's: negative if the source is older, and 0 if either is unset."""
        if "updated_at" not in self.wanted or "updated_at" not in self.base:
            return 0
        return int(self.wanted["updated_at"] - self.base["updated_at"])

    @property
    def overwritten(self) -> list[str]:
        """The fields that were changed both here and in the source, to different values."""
        if self.state is None or self.is_new:
            return []
        names = self.change.keys() - _BOOKKEEPING
        # The import itself makes a reworded section current, and a note that gets another successor stays replaced.
        if "superseded_by" not in self.base or self.change.get("superseded_by"):
            names.discard("superseded_by")
        return sorted(
            name for name in names if self.state.fields.get(name) not in (self.base.get(name), self.change[name])
        )
