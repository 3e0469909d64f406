"""Each project's remotes. They are kept beside the store, not in it, since their URLs may hold credentials."""

import json
import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import unquote

from contextui.core import projects
from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, Conflict, Message, NextStep, NotFound, Option, StoreError
from contextui.paths import REMOTES_FILE, write_atomically
from contextui.store import meta_keys
from contextui.sync.remote import Remote, RemoteError
from contextui.text import did_you_mean, quoted

_KINDS = {
    "git+": "git_remote",
    **dict.fromkeys(("postgresql://", "postgres://"), "postgres_remote"),
    **dict.fromkeys(("https://", "http://"), "http_remote"),
}
"""How a URL begins, and the module for it.

Its `resolve(space, address)` checks a new address and says where it leads, and its `connect` gives the `Remote`.
"""
_FORMS = "git+origin, git+URL, postgresql://HOST/DATABASE?project=NAME or https://HOST/projects/NAME"
_CREDENTIALS = re.compile(r"(?<=://)(?!git@)([^/]*)(?=@)|(?:(?<=password=)|(?<=[?&]key=))([^&]+)")


class Moved(RemoteError):
    """A remote no longer leads where it did when it was added."""


class Address(NamedTuple):
    name: str
    url: str
    ref: str | None = None
    """For git."""
    public: bool = False
    """Whether the user has accepted that anyone may read it."""
    resolved: tuple[str, ...] = ()
    """Where it led when it was added, without credentials. Format 1 did not record that."""

    @property
    def shown(self) -> str:
        return _CREDENTIALS.sub("***", self.url)

    def censored(self, text: str) -> str:
        """Another program's message, less this URL's credentials in any of their spellings."""
        found = (match[0].partition(":")[2] or match[0] for match in _CREDENTIALS.finditer(self.url))
        safe = text
        for secret in (spelling for one in found for spelling in (one, unquote(one)) if spelling):
            safe = safe.replace(secret, "***")
        safe = re.sub(r"(?<=://)(?!git@)[^/\s]*(?=@)", "***", safe)
        return text if safe == text else safe  # The original may be a Message, which has next steps.


def listing(space: Workspace) -> list[Address]:
    known = _read(space).get(space.project, [])
    return [] if known and projects.is_disconnected(space) else known


def find(space: Workspace, name: str | None = None) -> list[Address]:
    """The one named, or all of them."""
    known = listing(space)
    if not known:
        raise NotFound(
            "This project has no remote.",
            NextStep("{} uses its git remote.", Action("remote.add", "origin", "git+origin")),
        )
    if name is not None and not (known := [one for one in known if one.name == name]):
        hint = did_you_mean(name, (one.name for one in listing(space))) or NextStep(
            " {} shows them.", Action("remote.list")
        )
        raise NotFound(Message(f"There is no remote {quoted(Address('', name).shown)}.", hint))
    return known


def add(space: Workspace, name: str, url: str, ref: str | None = None, *, public: bool = False) -> Address:
    """Adding a remote again accepts where it leads now."""
    address = Address(name, url.strip(), ref, public)
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise BadInput("A remote's name is a word, such as origin, and comes before its URL.")
    if ref and not address.url.startswith("git+"):
        raise BadInput("Only a git remote has a ref. Leave it out.")
    has_moved = any(one.name == name and _has_moved(space, one) for one in listing(space))
    address = address._replace(resolved=_module(address).resolve(space, address))
    with space.action("remote.add"):  # For the lock, and because a folder needs a project to have remotes.
        known = {one.name: one for one in listing(space)}
        if has_moved:
            _forget(space, address)
        elif name in known and (known[name].url, known[name].ref) != (address.url, ref):
            raise Conflict(f"There is a remote {name} already. Remove it first, or use another name.")
        _write(space, list((known | {name: address}).values()))
        projects.reconnect(space)
    return address


def remove(space: Workspace, name: str) -> Address:
    with space.store.transaction():
        (address,) = find(space, name)
        _write(space, [one for one in listing(space) if one != address])
        _forget(space, address)
    return address


def connect(space: Workspace, address: Address) -> Remote:
    remote: Remote = _module(address).connect(space, address)
    return remote


def moved(address: Address, before: Sequence[str], now: Sequence[str]) -> Moved:
    """The error for a remote whose address has changed. Either address may be unknown."""
    was, leads = (" and ".join(dict.fromkeys(urls)) for urls in (before, now))
    options = [Option("ref", address.ref)] if address.ref else []
    url = address.url if address.url == address.shown and re.fullmatch(r"[\w+:/@.-]+", address.url) else "URL"
    return Moved(
        f"{address.name} has changed since it was added: it leads to {leads or 'no repository'}"
        f"{f' instead of {was}' * bool(was)}. Nothing was exchanged.",
        NextStep(
            "Change it back, or accept the new address with {}.",
            Action("remote.add", address.name, url if now else "URL", *options),
        ),
    )


def record(space: Workspace, address: Address, resolved: tuple[str, ...]) -> None:
    """Note where a remote from format 1 leads."""
    with space.store.transaction():
        if address in (known := listing(space)):
            _write(space, [one._replace(resolved=resolved) if one == address else one for one in known])


def has_had_another(space: Workspace, address: Address) -> bool:
    """Whether the project has been in contact with another remote, or has had one that is now gone."""
    others = (contact_name(space, one) for one in listing(space) if one.name != address.name)
    return any(space.store.get_meta(name) for name in (_former_name(space), *others))


def contact_name(space: Workspace, address: Address) -> str:
    """Under which the store remembers what it last learned from a remote."""
    return f"{meta_keys.REMOTE}{space.project}/{address.name}"


def _former_name(space: Workspace) -> str:
    return meta_keys.FORMER_REMOTE + space.project


def _forget(space: Workspace, address: Address) -> None:
    space.store.set_meta(contact_name(space, address), None)
    space.store.set_meta(_former_name(space), address.name)


def _module(address: Address) -> ModuleType:
    for beginning, module in _KINDS.items():
        if address.url.startswith(beginning):
            return import_module(f"{__package__}.{module}")
    raise BadInput(f"{quoted(address.shown)} is no remote's URL. Write {_FORMS}.")


def _has_moved(space: Workspace, address: Address) -> bool:
    try:
        connect(space, address).close()  # This does not use the network yet.
    except (Moved, BadInput):
        return True
    return False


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


def _address(written: dict[str, Any]) -> Address:
    address = Address(**written)
    if not all(isinstance(part, str) for part in (address.name, address.url, address.ref or "", *address.resolved)):
        raise TypeError(address.name)
    return address._replace(resolved=tuple(address.resolved))


def _write(space: Workspace, addresses: list[Address]) -> None:
    everything = _read(space) | {space.project: addresses}
    kept = {project: [one._asdict() for one in listed] for project, listed in everything.items() if listed}
    try:
        write_atomically({_path(space): json.dumps(kept, indent=2).encode()}, mode=0o600)
    except OSError as error:
        raise StoreError(f"Cannot write {_path(space)}: {error.strerror}. Check its folder.") from None
