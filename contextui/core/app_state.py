"""What the app remembers about a project between runs, such as the active pane, the filters and the saved views.

It is a JSON file for each project. It is not in the store, where each write would wait for the lock and make every
open app reload.
"""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar

from contextui.model import filters
from contextui.paths import APP_STATE_DIR, write_atomically
from contextui.text import fold

T = TypeVar("T")
VIEWS = "views"
"""The end of the name of a value that holds saved filters, each by the name that the user gave it."""
_PURGES = "purges"  # How many purges have changed the file, so that an open app can tell.
_FIELDS_WITH_FIXED_VALUES = ("kind", "type", "status", "priority", "is", "since", "until")
_MIN_PURGED_LENGTH = 4  # A shorter word is in most texts, and gives nothing away.
_MIN_TELLING_LENGTH = 8  # A purged word this long is looked for inside typed words too.


class AppState:
    """Named JSON values for one project. A missing, damaged or unwritable file is never an error."""

    def __init__(self, home: Path, project: str) -> None:
        self.project = project
        self._path = home / APP_STATE_DIR / f"{project}.json"
        self._version = _version(self._path)
        self._values = _read(self._path)
        self._last_set: dict[str, object] = {}
        self._unsaved: dict[str, object] = {}

    def get(self, name: str, default: T) -> T:
        """Return a copy of a value, or `default` if there is no value of the same type."""
        value = self._values.get(name)
        return deepcopy(value) if isinstance(value, type(default)) else default

    def set(self, name: str, value: object) -> None:
        """Set a value, for `save` to write. Setting the same value again costs only a comparison."""
        if value != self._last_set.get(name, self._values.get(name)):
            self._values[name] = self._last_set[name] = self._unsaved[name] = deepcopy(value)
        elif name not in self._last_set:
            self._last_set[name] = self._values.get(name)

    def refresh(self) -> bool:
        """Take in what other processes have written. Return whether a purge was among it."""
        version = _version(self._path)
        if version == self._version:
            return False
        stored = _read(self._path)
        is_purged = stored.get(_PURGES, 0) not in (0, self._values.get(_PURGES))
        if is_purged:
            self._last_set, self._unsaved = {}, {}
        self._version, self._values = version, stored | self._unsaved
        return is_purged

    def save(self) -> None:
        """Write the values, if any has changed. Call `refresh` first, so as to keep what others have written."""
        if self._unsaved and self.project:
            self._unsaved = {}
            with suppress(OSError):
                _write(self._path, self._values)
                self._version = _version(self._path)


def erase(home: Path, texts: Collection[str]) -> list[Path]:
    """Forget every filter and view that has a word of the purged texts. Return the files that could not be changed."""
    purged = [fold(text) for text in texts]
    long_words = {word for text in purged for word in text.split() if len(word) >= _MIN_TELLING_LENGTH}

    def is_purged(words: str) -> bool:
        words = fold(words)
        is_part = len(words) >= _MIN_PURGED_LENGTH and any(words in text for text in purged)
        return is_part or words in purged or any(word in words for word in long_words)

    def quotes_purged(typed: str) -> bool:
        terms = (term for term in filters.parse(typed).terms if term.field not in _FIELDS_WITH_FIXED_VALUES)
        return any(is_purged(value) for term in terms for value in term.values)

    failed = []
    for path in (home / APP_STATE_DIR).glob("*"):
        old = _read(path)
        new = _without(old, quotes_purged)
        for key, views in new.items():
            if key.endswith(VIEWS) and isinstance(views, dict):
                new[key] = {name: filter for name, filter in views.items() if not quotes_purged(name)}
        try:
            if not old or path.suffix != ".json":  # It is damaged, or an interrupted write left it.
                path.unlink()
            elif new != old:
                count = old.get(_PURGES)
                _write(path, new | {_PURGES: count + 1 if isinstance(count, int) else 1})
        except OSError:
            failed.append(path)
    return failed


def _without(value: Any, is_unwanted: Callable[[str], bool]) -> Any:
    """Return a JSON value without the unwanted strings, at any depth."""

    def is_kept(part: object) -> bool:
        return not (isinstance(part, str) and is_unwanted(part))

    if isinstance(value, dict):
        return {name: _without(part, is_unwanted) for name, part in value.items() if is_kept(part)}
    return [_without(part, is_unwanted) for part in value if is_kept(part)] if isinstance(value, list) else value


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns
    return None


def _read(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(values := json.loads(path.read_bytes()), dict):
            return values
    return {}


def _write(path: Path, values: dict[str, Any]) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    write_atomically({path: json.dumps(values).encode()}, 0o600, durable=False)
