"""Connecting coding agents, and checking and repairing the installation."""

from collections.abc import Sequence

from contextui.core.workspace import Workspace
from contextui.setup import connecting, first_facts
from contextui.setup.connecting import Setup, apply, in_use, known_clients, plan
from contextui.setup.doctor import examine
from contextui.setup.doctor.findings import Finding, summary
from contextui.setup.doctor.repairs import account_of_rebuild, account_of_recovery, rebuild, recover
from contextui.setup.files import shown
from contextui.setup.first_facts import Fact, propose

__all__ = [
    "Fact",
    "Finding",
    "Setup",
    "account_of_rebuild",
    "account_of_recovery",
    "apply",
    "examine",
    "in_use",
    "known_clients",
    "plan",
    "propose",
    "rebuild",
    "recover",
    "shown",
    "summary",
]


def start_project(space: Workspace, facts: Sequence[Fact] = ()) -> None:
    """Give the folder a project, without which hooks do nothing, and save the first facts that the user accepted."""
    connecting.enrol(space)
    first_facts.save(space, facts)


def connect(space: Workspace, setup: Setup | None, facts: Sequence[Fact]) -> None:
    """Apply a planned set-up, leaving its outcome as a notice, and then start the project."""
    if setup:
        space.notices.add(apply(space.store.home, setup).outcome)
    start_project(space, facts)
