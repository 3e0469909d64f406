"""Finding checkpoint files, and putting them in order by their names."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from contextui.clock import to_moment
from contextui.errors import BadInput
from contextui.transfer import sources
from contextui.transfer.sources import Source

_CLOCK = re.compile(
    r"(\d{4})-?(\d\d)-?(\d\d)(?:[-_T ](\d\d)([-:.]?)(\d\d)(?:\5(\d\d))?Z?)?(?:[-_ ]+|$)", re.ASCII | re.IGNORECASE
)
_DATE = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)(?:[-_ ]+|$)", re.ASCII)


@dataclass(frozen=True)
class CheckpointFile:
    source: Source
    name: str
    stem: str
    clock: datetime | None
    """The local time in its name."""
    slug: str

    @property
    def line(self) -> int:
        """For the report, where 0 is a whole file."""
        return 0

    @property
    def moment(self) -> int | None:
        """Within a second, a name that gained a suffix because the plain one was taken is the later."""
        return to_moment(self.clock) + len(self.stem) if self.clock else None


def from_source(source: Source) -> CheckpointFile:
    name = source.path.name.encode(errors="replace").decode() if source.path else source.name
    stem = re.sub(r"\.md$", "", name, flags=re.IGNORECASE)
    for pattern in (_CLOCK, _DATE):  # In `2026-03-05-8080-port`, only the date is a time.
        if match := pattern.match(stem):
            numbers = [int(part) for part in match.groups() if part and part.isdigit()]
            try:
                if numbers[0] in sources.PLAUSIBLE_YEARS:
                    return CheckpointFile(source, name, stem, datetime(*numbers), stem[match.end() :])  # type: ignore[arg-type]  # noqa: DTZ001
            except ValueError:
                continue
    return CheckpointFile(source, name, stem, None, stem if source.path else "")


def newest_first(folder: Source) -> list[CheckpointFile]:
    """The `*.md` of a folder; other tools keep JSON and backups there. Those without a clock come last."""
    assert folder.path
    try:
        paths = [path for path in folder.path.iterdir() if _is_markdown(path)]
    except OSError as error:
        raise BadInput(f"Cannot read {folder.name}: {error.strerror}. Check the path and its permissions.") from None
    files = [from_source(Source(str(Path(folder.name, path.name)), path)) for path in paths]
    return sorted(files, key=lambda file: (file.moment or 0, file.stem), reverse=True)


def _is_markdown(path: Path) -> bool:
    return path.suffix.lower() == ".md" and not path.name.startswith(".") and path.is_file()
