"""What purges leave of the files in a git remote."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from contextui.store import operations
from contextui.store.purge_rules import PurgeSet


def holds_purged_text(files: Mapping[str, bytes], purges: PurgeSet) -> bool:
    return any(purges.applied_to(one) != one for content in files.values() for _, one in _lines(content))


def cleaned(files: Mapping[str, bytes], purges: PurgeSet) -> dict[str, bytes]:
    """The files without purged text, and without what an earlier release sent although it should stay local."""
    local: set[str] = set()
    for _, one in (line for content in files.values() for line in _lines(content)):
        with suppress(LookupError, TypeError):
            local.update(change["record"] for change in one["changes"] if "automatic" in change["fields"])
    return {path: b"".join(_cleaned(*line, purges, local) for line in _lines(files[path])) for path in files}


def _cleaned(line: bytes, operation: Any, purges: PurgeSet, local: set[str]) -> bytes:
    left = purges.applied_to(operation)
    with suppress(LookupError, TypeError, AttributeError):  # What is malformed is for its reader to set aside.
        left = operations.shared_part(left, local)
    return line if left == operation else operations.as_line(left).encode(errors="backslashreplace")


def _lines(content: bytes) -> Iterator[tuple[bytes, Any]]:
    for line in content.splitlines(keepends=True):
        try:
            yield line, json.loads(line)
        except (ValueError, RecursionError):
            yield line, None
