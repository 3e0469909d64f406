"""Each project's remotes. They are kept beside the store, not in it, since their URLs may hold credentials."""

import json
import os
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from contextui.errors import BadInput, Conflict, NotFound, StoreError
from contextui.exchange.sync.remote import Remote
from contextui.memory.workspace import Workspace
from contextui.settings import REMOTES_FILE
from contextui.text import did_you_mean, quoted

_KINDS = {
    "git+": "git_remote",
    **dict.fromkeys(("postgresql://", "postgres://"), "postgres_remote"),
    **dict.fromkeys(("https://", "http://"), "http_remote"),
}
"""How a URL begins, and the module whose `connect(space, address)` gives its `Remote`."""
_FORMS = "git+origin, git+URL, postgresql://HOST/DATABASE?project=NAME or https://HOST/projects/NAME"
_CREDENTIALS = re.compile(r"(?<=://)(?!git@)([^/]*)(?=@)|(?:(?<=password=)|(?<=[?&]key=))([^&]+)")


class Address(NamedTuple):
    name: str
    url: str
    ref: str | None = None
    """For git."""

    @property
    def shown(self) -> str:
        return _CREDENTIALS.sub("***", self.url)

    def censored(self, text: str) -> str:
        """Another program's message, less this URL's credentials in any of their spellings."""
        found = (match[0].partition(":")[2] or match[0] for match in _CREDENTIALS.finditer(self.url))
        for secret in (spelling for one in found for spelling in (one, unquote(one)) if spelling):
            text = text.replace(secret, "***")
        return re.sub(r"(?<=://)(?!git@)[^/\s]*(?=@)", "***", text)


def listing(space: Workspace) -> list[Address]:
    return _read(space).get(space.project, [])


def find(space: Workspace, name: str | None = None) -> list[Address]:
    """The one named, or all of them."""
    known = listing(space)
    if not known:
        raise NotFound("This project has no remote. `contextui remote add origin git+origin` uses its git remote.")
    if name is not None and not (known := [one for one in known if one.name == name]):
        hint = did_you_mean(name, (one.name for one in listing(space))) or " `contextui remote list` shows them."
        raise NotFound(f"There is no remote {quoted(Address('', name).shown)}.{hint}")
    return known


def add(space: Workspace, name: str, url: str, ref: str | None = None) -> Address:
    address = Address(name, url.strip(), ref)
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise BadInput("A remote's name is a word, such as origin, and comes before its URL.")
    if ref and not address.url.startswith("git+"):
        raise BadInput("Only a git remote has a ref. Leave it out.")
    connect(space, address).close()  # It checks the URL, and does not yet use the network.
    with space.action("remote.add"):  # For the lock, and because a folder needs a project to have remotes.
        if any(one.name == name for one in listing(space)):
            raise Conflict(f"There is a remote {name} already. Remove it first, or use another name.")
        _write(space, [*listing(space), address])
    return address


def remove(space: Workspace, name: str) -> Address:
    with space.store.writing():
        (address,) = find(space, name)
        _write(space, [one for one in listing(space) if one != address])
        space.store.remember(contact_name(space, address), None)
    return address


def connect(space: Workspace, address: Address) -> Remote:
    for beginning, module in _KINDS.items():
        if address.url.startswith(beginning):
            remote: Remote = import_module(f"{__package__}.{module}").connect(space, address)
            return remote
    raise BadInput(f"{quoted(address.shown)} is no remote's URL. Write {_FORMS}.")


def contact_name(space: Workspace, address: Address) -> str:
    """Under which the store remembers what it last learned from a remote."""
    return f"remote:{space.project}/{address.name}"


def _path(space: Workspace) -> Path:
    return space.store.home / REMOTES_FILE


def _read(space: Workspace) -> dict[str, list[Address]]:
    try:
        everything = json.loads(_path(space).read_text(encoding="utf-8-sig"))
        return {project: [_address(one) for one in listed] for project, listed in everything.items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError, AttributeError):
        raise StoreError(f"Cannot read {_path(space)}. Mend it, or delete it and add the remotes again.") from None


def _address(written: dict[str, str]) -> Address:
    address = Address(**written)
    if not all(isinstance(part, str) for part in (address.name, address.url, address.ref or "")):
        raise TypeError(address.name)
    return address


def _write(space: Workspace, addresses: list[Address]) -> None:
    everything = _read(space) | {space.project: addresses}
    kept = {project: [one._asdict() for one in listed] for project, listed in everything.items() if listed}
    draft = _path(space).with_suffix(".tmp")
    try:
        with suppress(FileNotFoundError):
            draft.unlink()
        with os.fdopen(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "w", encoding="utf-8") as file:
            json.dump(kept, file, indent=2)
        draft.replace(_path(space))
    except OSError as error:
        raise StoreError(f"Cannot write {_path(space)}: {error.strerror}. Check its folder.") from None
