"""Turning parts into changes of files, and making those.

`connections.json` records what a file cannot tell: whether we made it, its folders or an empty table in it.
It holds none of a file's text.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from contextui.errors import ContextuiError
from contextui.model.items import INTERNAL
from contextui.paths import CONNECTIONS_FILE
from contextui.setup import files
from contextui.setup.files import Content, Unusable
from contextui.setup.parts import Part


@dataclass
class Change:
    client: str
    path: str
    action: Literal["create", "edit", "delete", "skip"] = "skip"
    parts: list[str] = field(default_factory=list)
    reason: str | None = None
    """Why a file is skipped."""
    snippet: str | None = None
    """Our parts alone, as they go into the file."""
    wanted: Sequence[Part] = field(default=(), metadata=INTERNAL)
    unwanted: Sequence[Part] = field(default=(), metadata=INTERNAL)

    @property
    def summary(self) -> str:
        return f"{'+' if any(part.label in self.parts for part in self.wanted) else '-'} {', '.join(self.parts)}"

    @property
    def advice(self) -> str:
        by_hand = "merge this in by hand:" if self.snippet else "take contextui out by hand."
        return f"Left alone: {self.reason}. Mend that and try again, or {by_hand}"


class Editor:
    def __init__(self, home: Path) -> None:
        self._path = home / CONNECTIONS_FILE
        self._receipts: dict[str, Any] = {"files": {}, "folders": []}
        with suppress(OSError, ValueError):  # Without them, removal only leaves empty files behind.
            match json.loads(self._path.read_bytes()):
                case {"files": dict(), "folders": list()} as receipts:
                    self._receipts = receipts

    @property
    def changed_files(self) -> list[Path]:
        return [Path(name) for name in self._receipts["files"]]

    def preview(self, client: str, wanted: Sequence[Part], unwanted: Sequence[Part] = ()) -> list[Change]:
        changes = []
        for path in dict.fromkeys(part.path for part in (*wanted, *unwanted)):
            change = Change(client, str(path))
            change.wanted, change.unwanted = ([one for one in some if one.path == path] for some in (wanted, unwanted))
            change.snippet = _snippet(change.wanted)
            try:
                if self._edited(change) is None:
                    continue
            except Unusable as error:
                if not change.wanted and not _mentions_us(path):
                    continue
                _skip(change, str(error))
            changes.append(change)
        return changes

    def apply(self, change: Change) -> None:
        """The file is read anew: its client may have written to it while the preview was on screen."""
        path = Path(change.path)
        try:
            if edited := self._edited(change):
                self._write(change, path, *edited)
        except Unusable as error:
            _skip(change, str(error))
        except OSError as error:
            _skip(change, f"it cannot be written ({error.strerror})")

    def _edited(self, change: Change) -> tuple[Content, dict[str, Any]] | None:
        """The file's new content and receipt, if it changes. Fills in what `change` says of it."""
        path = Path(change.path)
        before = files.read(path)
        text, bom = before or Content("")
        receipt: dict[str, Any] = {"made": before is None, "memo": {}}
        if any(part.is_in(text) for part in (*change.wanted, *change.unwanted)):
            receipt = deepcopy(self._receipts["files"].get(change.path, receipt))
        labels = []
        for part in (*change.unwanted, *change.wanted):
            edited = (part.add if part in change.wanted else part.remove)(text, receipt["memo"])
            labels += [part.label] if edited != text else []
            text = edited
        if not labels:
            return None
        files.check_writable(path)
        change.parts = labels
        change.action = "create" if before is None else "delete" if receipt["made"] and not text else "edit"
        return Content(text, bom), receipt

    def _write(self, change: Change, path: Path, content: Content, receipt: dict[str, Any]) -> None:
        if change.wanted:  # The receipt goes first, so that no change is ever without one.
            self._receipts["files"][change.path] = receipt
            self._receipts["folders"] += map(str, files.missing_folders(path))
            self._save()
            files.write(path, content.encoded(), change.wanted[0].mode)
            return
        if change.action == "delete":
            files.target(path).unlink()
        else:
            files.write(path, content.encoded())
        kept = self._receipts["files"].items()
        self._receipts["files"] = {name: one for name, one in kept if name != change.path and Path(name).exists()}
        for folder in sorted(self._receipts["folders"], reverse=True):
            with suppress(OSError):
                Path(folder).rmdir()
                self._receipts["folders"].remove(folder)
        self._save()

    def _save(self) -> None:
        try:
            if self._receipts["files"]:
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                files.write(self._path, json.dumps(self._receipts, indent=2).encode())
            else:
                self._path.unlink(missing_ok=True)
        except OSError as error:
            raise ContextuiError(f"Cannot write {self._path}: {error.strerror}. Check its folder.") from None


def _skip(change: Change, reason: str) -> None:
    change.action, change.reason = "skip", reason
    change.parts = [part.label for part in change.wanted or change.unwanted]


def _snippet(parts: Sequence[Part]) -> str | None:
    text = ""
    for part in parts:
        text = part.add(text, {})
    return text or None


def _mentions_us(path: Path) -> bool:
    try:
        return b"contextui" in path.read_bytes().replace(b"\0", b"")
    except OSError:
        return False
