"""Connecting coding agents, and checking and repairing the installation."""

from collections.abc import Sequence

from contextui import transcripts
from contextui.core.workspace import Workspace
from contextui.errors import Action, NextStep, with_next_step
from contextui.paths import PAST_DIR
from contextui.setup import project_facts
from contextui.setup.clients import clients_in_use, known_clients
from contextui.setup.config_files import display_path
from contextui.setup.doctor import (
    Finding,
    describe_rebuild,
    describe_recovery,
    rebuild,
    recover,
    run_checks,
    summarise_findings,
)
from contextui.setup.init import InitPlan, apply_plan, plan_init
from contextui.setup.project_facts import Fact, propose_facts
from contextui.text import listed

__all__ = [
    "Fact",
    "Finding",
    "InitPlan",
    "apply_plan",
    "clients_in_use",
    "describe_rebuild",
    "describe_recovery",
    "display_path",
    "known_clients",
    "plan_init",
    "propose_facts",
    "rebuild",
    "recover",
    "run_checks",
    "summarise_findings",
]


def history_to_read(space: Workspace) -> list[str]:
    """Return sentences that say what will be read, where it is kept and how to stop that. Nothing is read yet."""
    settings, sentences = space.settings, []
    if settings["history.conversations"]:
        places = [display_path(path) for path in transcripts.homes().values()]
        where = f"from {listed(places)}" if places else "once a client has recorded any"
        sentences.append(f"This project's conversations with agents are read {where}, without the output of tools.")
    if settings["history.commits"] and space.location.common_dir:
        sentences.append("The messages and paths of its commits are read.")
    if sentences:
        folder, step = display_path(space.store.home / PAST_DIR), Action("config.set", "history.conversations", "false")
        kept = f"Secrets are masked, and all of it stays in {folder}: it is never synced or exported."
        stop = NextStep("{} leaves the conversations out.", step) if settings["history.conversations"] else None
        sentences.append(with_next_step(kept, stop))
    return sentences


def start_project(space: Workspace, facts: Sequence[Fact] = ()) -> None:
    """Create the folder's project if it has none, and save the facts that the user accepted. Hooks need a project."""
    if not space.project:
        with space.action("init"):
            space.notices.add(f"Started a project for {display_path(space.anchor.path)}.")
    project_facts.save_facts(space, facts)


def connect(space: Workspace, plan: InitPlan | None, facts: Sequence[Fact]) -> None:
    """Apply the setup changes in an `InitPlan`, if given, and add a notice of the outcome.

    Then call `start_project`.
    """
    if plan:
        apply_plan(space.store.home, plan)
        space.notices.add(plan.outcome)
    start_project(space, facts)
