"""The report of an import, and progress updates while it runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

from contextui.model.vocabulary import Progress
from contextui.text import shorten

T = TypeVar("T")

_PROGRESS_STEP = 200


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
    """Everything that was skipped, or converted, for one reason."""

    reason: str
    count: int = 0
    lines: list[int] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    """For each of `lines`, the record's name in the source. A link is named by both of its ends."""


@dataclass
class Report:
    """What an import did, or in a dry run would do."""

    format: str
    source: str
    dry_run: bool
    created: int
    updated: int
    unchanged: int
    skipped: list[Finding]
    """Rows, links and values that were left out."""
    mapped: list[Finding]
    """Values that were imported in another form."""


class Findings:
    """Collects findings, grouped by reason."""

    def __init__(self) -> None:
        self._cases: dict[str, list[tuple[int, str]]] = {}

    def add(self, reason: str, place: Placed, target: str | None = None) -> None:
        name = place.name if target is None else f"{place.name} → {target}"
        self._cases.setdefault(_encodable(reason), []).append((place.line, _encodable(shorten(name, 200))))

    def commonest_first(self) -> list[Finding]:
        found = []
        for reason, cases in self._cases.items():
            lines, names = zip(*sorted(cases), strict=True)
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


def _encodable(text: str) -> str:
    """Replace lone surrogates, which JSON can contain but a terminal cannot print."""
    return text.encode(errors="replace").decode()
