"""Each project's list of remotes. It is kept in a file beside the store, since URLs may hold credentials."""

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

_MODULES = {
    "git+": "git_remote",
    **dict.fromkeys(("postgresql://", "postgres://"), "postgres_remote"),
    **dict.fromkeys(("https://", "http://"), "http_remote"),
}
"""The module for each URL prefix. It is imported at first use.

Its `resolve(space, address)` checks a new address and returns where it leads. Its `connect` returns the `Remote`.
"""
_URL_FORMS = "git+origin, git+URL, postgresql://HOST/DATABASE?project=NAME or https://HOST/projects/NAME"
_CREDENTIALS = re.compile(r"(?<=://)(?!git@)([^/]*)(?=@)|(?:(?<=password=)|(?<=[?&]key=))([^&]+)")


class Moved(RemoteError):
    """A remote no longer leads where it did when it was added."""


class Address(NamedTuple):
    """A remote as the user added it."""

    name: str
    url: str
    ref: str | None = None
    """The ref that holds the operations, for a git remote."""
    public: bool = False
    """Whether the user has accepted that anyone may read it."""
    resolved: tuple[str, ...] = ()
    """Where it led when it was added, without credentials. Empty for a remote that store format 1 added."""

    @property
    def shown(self) -> str:
        """The URL with its credentials hidden."""
        return _CREDENTIALS.sub("***", self.url)

    def censored(self, text: str) -> str:
        """Return a message with this URL's credentials hidden, whether or not they are percent-encoded."""
        found = (match[0].partition(":")[2] or match[0] for match in _CREDENTIALS.finditer(self.url))
        safe = text
        for secret in (spelling for one in found for spelling in (one, unquote(one)) if spelling):
            safe = safe.replace(secret, "***")
        safe = re.sub(r"(?<=://)(?!git@)[^/\s]*(?=@)", "***", safe)
        return text if safe == text else safe  # The original may be a Message, which has next steps.


def listing(space: Workspace) -> list[Address]:
    """Return the project's remotes. A project that was deleted in this store only has none."""
    known = _read(space).get(space.project, [])
    return [] if known and projects.is_disconnected(space) else known


def find(space: Workspace, name: str | None = None) -> list[Address]:
    """Return the named remote, or all remotes if there is no name. Raise `NotFound` if there are none."""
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
    """Add a remote. Adding an existing one again accepts the place that it now leads to."""
    address = Address(name, url.strip(), ref, public)
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise BadInput("A remote's name is a word, such as origin, and comes before its URL.")
    if ref and not address.url.startswith("git+"):
        raise BadInput("Only a git remote has a ref. Leave it out.")
    has_moved = any(one.name == name and _has_moved(space, one) for one in listing(space))
    address = address._replace(resolved=_module(address).resolve(space, address))
    with space.action("remote.add"):  # The action takes the write lock, and creates the project if it is new.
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
    """Return the remote at an address. The network is not used until its first request."""
    remote: Remote = _module(address).connect(space, address)
    return remote


def moved(address: Address, before: Sequence[str], now: Sequence[str]) -> Moved:
    """Return the error for a remote that now leads somewhere else. Either place may be unknown."""
    was, leads = (" and ".join(dict.fromkeys(urls)) for urls in (before, now))
    options = [Option("ref", address.ref)] if address.ref else []
    url = address.url if address.url == address.shown and re.fullmatch(r"[\w+:/@.-]+", address.url) else "URL"
    instead = f" instead of {was}" if was else ""
    return Moved(
        f"{address.name} has changed since it was added: it leads to {leads or 'no repository'}"
        f"{instead}. Nothing was exchanged.",
        NextStep(
            "Change it back, or accept the new address with {}.",
            Action("remote.add", address.name, url if now else "URL", *options),
        ),
    )


def record(space: Workspace, address: Address, resolved: tuple[str, ...]) -> None:
    """Save where a remote leads. This is for remotes that store format 1 added, which did not save it."""
    with space.store.transaction():
        if address in (known := listing(space)):
            _write(space, [one._replace(resolved=resolved) if one == address else one for one in known])


def has_had_another(space: Workspace, address: Address) -> bool:
    """Return whether the project has synced with another remote, or has had one removed."""
    others = (contact_name(space, one) for one in listing(space) if one.name != address.name)
    return any(space.store.get_meta(name) for name in (_former_remote_key(space), *others))


def contact_name(space: Workspace, address: Address) -> str:
    """Return the key under which the store keeps a remote's last known positions."""
    return f"{meta_keys.REMOTE}{space.project}/{address.name}"


def _former_remote_key(space: Workspace) -> str:
    return meta_keys.FORMER_REMOTE + space.project


def _forget(space: Workspace, address: Address) -> None:
    space.store.set_meta(contact_name(space, address), None)
    space.store.set_meta(_former_remote_key(space), address.name)


def _module(address: Address) -> ModuleType:
    for prefix, module in _MODULES.items():
        if address.url.startswith(prefix):
            return import_module(f"{__package__}.{module}")
    raise BadInput(f"{quoted(address.shown)} is no remote's URL. Write {_URL_FORMS}.")


def _has_moved(space: Workspace, address: Address) -> bool:
    try:
        connect(space, address).close()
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
        raise StoreError(f"Cannot read {_path(space)}. Fix it, or delete it and add the remotes again.") from None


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
