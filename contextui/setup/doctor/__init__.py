"""Finding what is wrong with an installation, and saying how to mend it."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from contextui.errors import ContextuiError
from contextui.setup.doctor import agents, backups, local, meaning, servers
from contextui.setup.doctor.findings import Finding, Patient, Verdict, broken

Check = Callable[[Patient], Iterable[Verdict]]

CHECKS: Sequence[tuple[str, Check]] = [
    ("store", local.store),
    ("permissions", local.permissions),
    ("settings", local.settings),
    ("records", local.tables),
    ("index", local.index),
    ("backups", backups.copies),
    ("model", meaning.model),
    ("git", local.git),
    ("project", local.project),
    ("clients", agents.clients),
    ("hooks", agents.hooks),
    ("server", servers.start),
]


def examine(home: Path, directory: Path) -> Generator[Finding, None, None]:
    """Findings as they are made. It opens the store itself, so it may run on any thread."""
    with closing(Patient(home, directory)) as patient:
        for name, check in CHECKS:
            try:
                yield from (Finding(name, *verdict) for verdict in check(patient))
            except Exception as error:  # Damage can take any form, and must not hide the other findings.
                cause = str(error) if isinstance(error, ContextuiError) else f"{type(error).__name__}: {error}"
                yield Finding(name, *broken(f"The check failed. {cause}", "Mend the other findings, and try again."))
