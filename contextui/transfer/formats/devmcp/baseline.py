"""What a folder held when this store last wrote or read it, which tells an edit there from an edit here.

It is kept in the store and not in the folder, so that a colleague's export, once pulled, counts as an edit too.
It holds hashes, never text, and so leaves nothing for a purge to erase.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from contextui.core import history
from contextui.core.workspace import Workspace
from contextui.store import meta_keys
from contextui.store.models import Local
from contextui.transfer.formats import times
from contextui.transfer.formats.devmcp.pages import META, Entry
from contextui.transfer.intake import origins

Print = dict[str, str]
"""An entry's category, and a hash of each other part that it has."""


def print_of(entry: Entry) -> Print:
    parts: dict[str, Any] = {name: entry.meta.get(name) for name in META}
    parts |= {name: times.moment(parts[name]) for name in ("created", "updated")}
    parts |= {"key": entry.key, "value": entry.value, "tags": sorted(entry.tags)}
    return {name: hashed(part) for name, part in parts.items() if part} | {"category": entry.category}


class Baseline:
    """The last export, under a layer for each import since. An import that was undone does not count."""

    def __init__(self, space: Workspace, folder: Path) -> None:
        self._space, self._folder = space, hashed(str(folder.resolve()))
        self.origin = origins.of(space, folder.resolve())
        stored = space.store.value(Local.select(Local.value).where(Local.name == self._name))
        self._kept: dict[str, Any] = json.loads(stored) if stored else {"exported": False, "layers": []}
        self.was_exported: bool = self._kept["exported"]
        prints: dict[str, Print | None] = {}
        for operation, layer in self._kept["layers"]:
            if not (operation and history.latest_reversal(space, operation)[1]):
                prints |= layer
        self.prints: dict[str, Print] = {uid: one for uid, one in prints.items() if one}

    def exported(self, prints: dict[str, Print]) -> None:
        if prints != self.prints or not self.was_exported or len(self._kept["layers"]) > 1:
            self._keep({"exported": True, "layers": [[None, prints]]})

    def imported(self, operation: str | None, prints: dict[str, Print | None]) -> None:
        if layer := {uid: one for uid, one in prints.items() if self.prints.get(uid) != one}:
            self._keep(self._kept | {"layers": [*self._kept["layers"], [operation, layer]]})

    @property
    def _name(self) -> str:
        return f"{meta_keys.DEVMCP}{self._space.project}:{self._folder}"

    def _keep(self, value: dict[str, Any]) -> None:
        with self._space.store.transaction():
            self._space.store.run(Local.replace(name=self._name, value=json.dumps(value)))


def hashed(part: object) -> str:
    return hashlib.blake2b(json.dumps(part).encode(), digest_size=8).hexdigest()
