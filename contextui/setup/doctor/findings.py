"""What a check is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from contextui.errors import BadInput, StoreError
from contextui.git.location import Location, locate
from contextui.setup.clients import Client
from contextui.setup.connecting import known_clients
from contextui.store import health
from contextui.store.connection import damaged_error
from contextui.store.database import Store
from contextui.text import counted

Status = Literal["ok", "warning", "broken"]
Verdict = tuple[Status, str, str | None]

_PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    message: str
    fix: str | None


def ok(message: str) -> Verdict:
    return "ok", message, None


def warning(message: str, fix: str) -> Verdict:
    return "warning", message, fix


def broken(message: str, fix: str) -> Verdict:
    return "broken", message, fix


def from_error(message: str) -> Verdict:
    """An error's last sentence is the way out."""
    cause, stop, fix = message.rpartition(". ")
    return broken(cause + stop.strip(), fix)


def summary(findings: Sequence[Finding]) -> str:
    faults, warnings = (sum(one.status == status for one in findings) for status in ("broken", "warning"))
    return f"{f'{faults} broken' if faults else 'Nothing is broken'}; {counted(warnings, 'warning')}."


class Patient:
    """An installation, seen from one folder. Unlike a workspace, it needs no store that works."""

    def __init__(self, home: Path, directory: Path) -> None:
        self.home, self.directory = home, directory.expanduser().resolve()
        if not self.directory.is_dir():
            raise BadInput(f"There is no folder {directory}. Name the project's folder, or go there first.")
        self.store: Store | None = None
        """None if it cannot be opened or is damaged; `store_fault` then says why."""
        self.store_fault = ""
        try:
            self.store = Store(home, timeout=_PATIENCE_SECONDS)
            if damage := health.integrity_faults(self.store):
                raise damaged_error(self.store.path, damage[0])
        except StoreError as error:
            self.close()
            self.store, self.store_fault = None, str(error)

    def close(self) -> None:
        if self.store:
            self.store.close()

    @cached_property
    def location(self) -> Location:
        return locate(self.directory)

    @property
    def root(self) -> Path:
        return self.location.root or self.directory

    @cached_property
    def clients(self) -> list[Client]:
        return list(known_clients(self.home).values())

    @cached_property
    def connected(self) -> list[Client]:
        return [client for client in self.clients if client.is_connected()]
