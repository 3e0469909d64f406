"""What git knows of a folder's entries. It tells an entry that was edited or removed from one that is merely older."""

from collections.abc import Iterator
from contextlib import suppress
from math import inf
from pathlib import Path

from contextui.errors import BadInput
from contextui.git import files
from contextui.transfer.formats.devmcp import pages
from contextui.transfer.formats.devmcp.baseline import Baseline, Print, print_of
from contextui.transfer.formats.devmcp.pages import Page
from contextui.transfer.reading import Source

_Key = frozenset[tuple[str, str]]


class Checkout:
    """It runs git when it is made, so make it before taking the write lock."""

    def __init__(self, folder: Path, baseline: Baseline, found: dict[str, Page]) -> None:
        self._unreached: set[_Key] = set()
        self._ages: dict[_Key, int] = {}
        for category, path in pages.paths(folder).items():
            if category in found:
                present = _keys(found[category])
                missing = {_key(one) for one in baseline.prints.values() if one["category"] == category} - present
                if missing:
                    self._examine(category, path, present, missing)

    def is_behind(self, seen: Print) -> bool:
        """Whether this checkout never had an entry in the version that the store last saw."""
        return _key(seen) in self._unreached

    def is_committed(self, entry: Print) -> bool:
        """Known only in a file that is behind."""
        return _key(entry) in self._ages

    def is_older(self, entry: Print, seen: Print) -> bool:
        """Whether `entry` was committed before a version that this checkout never had."""
        return self.is_behind(seen) and self._ages.get(_key(entry), -1) > self._ages.get(_key(seen), inf)

    def _examine(self, category: str, path: Path, present: set[_Key], missing: set[_Key]) -> None:
        is_unedited = False
        for age, keys in enumerate(_versions(category, files.past_versions(path))):
            is_unedited = is_unedited or (age == 0 and keys == present)
            if not (missing := missing - keys):
                return
        for age, keys in enumerate(_versions(category, files.past_versions(path, everywhere=True))):
            self._ages |= dict.fromkeys(keys, age)
        # What was exported and then edited, with no commit between, is in no version either.
        self._unreached |= missing if is_unedited else missing & self._ages.keys()


def _versions(category: str, contents: list[bytes]) -> Iterator[set[_Key]]:
    for content in dict.fromkeys(contents):
        text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        with suppress(BadInput):
            yield _keys(pages.parse(Source(category, None), category, text))


def _keys(page: Page) -> set[_Key]:
    return {_key(print_of(entry)) for entry in page.entries}


def _key(one: Print) -> _Key:
    return frozenset(one.items())
