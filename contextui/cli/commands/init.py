"""Connecting coding agents."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, bold, dim, line, wrapped
from contextui.cli.parsing import command
from contextui.errors import BadInput, ContextuiError
from contextui.settings import default_home
from contextui.text import counted

if TYPE_CHECKING:
    from contextui.setup.connecting import Setup
    from contextui.setup.first_facts import Fact

CLIENTS = ("claude-code", "codex", "cursor", "gemini", "vscode", "opencode")
_COLOURS = {"create": "green", "edit": "cyan", "delete": "red", "skip": "yellow"}


@command()
@click.option(
    "--client",
    "names",
    type=options.word("name", CLIENTS),
    multiple=True,
    help=f"{options.one_of(CLIENTS)} Repeatable.",
)
@click.option("--git-hooks", is_flag=True, help="Also bind notes to commits from this repository's git hooks.")
@click.option("--before-edit", is_flag=True, help="Also tell agents what cites a file when they edit it.")
@options.yes
@click.option("--remove", is_flag=True, help="Take out all that init put in, or only the hooks named. Memory is kept.")
@click.option("--dry-run", is_flag=True, help="Only show what would change, with the text that would be added.")
@click.option("--no-facts", is_flag=True, help="Do not save first facts from the project's manifests.")
def init(
    call: Call,
    names: tuple[str, ...],
    git_hooks: bool,
    before_edit: bool,
    yes: bool,
    remove: bool,
    dry_run: bool,
    no_facts: bool,
) -> None:
    """Connect your coding agents.

    Adds the MCP server, hooks and a few lines of instructions to your own settings for each client in use, or each
    one named. They then hold in every worktree, and only --git-hooks touches the repository.

    Exits 1 if a file had to be left alone.
    """
    from contextui.model.items import to_json
    from contextui.setup import connecting, first_facts

    home = default_home()
    # Disconnecting must work when the store does not.
    root = Path(call.directory).expanduser().absolute() if remove else call.space.root
    setup = connecting.plan(home, root, names, remove=remove, git=git_hooks, edits=before_edit)
    facts = [] if remove or no_facts else first_facts.propose(call.space)
    if not call.as_json:
        call.output.stdout.print(_preview(call, setup, facts, whole=dry_run))
    if not dry_run:
        facts = facts if yes else _agreed(call, setup, facts)
        foreseen = setup.skipped
        connecting.apply(home, setup)
        for change in setup.skipped:
            if change not in foreseen:
                call.notice(f"Left {change.path} alone: {change.reason}.")
        if not remove:
            connecting.enrol(call.space)
            first_facts.save(call.space, facts)
    call.reply(to_json(setup) | {"facts": facts, "dry_run": dry_run}, _outcome(call, setup, facts, dry_run))
    if setup.skipped and not dry_run:
        raise click.exceptions.Exit(1)


def _agreed(call: Call, setup: "Setup", facts: list["Fact"]) -> list["Fact"]:
    if (setup.has_work or facts) and not call.interactive:
        raise BadInput("Nothing was changed, since there is no terminal to ask in. Add --yes to go ahead.")
    if setup.has_work and not call.output.confirm("Change these files?"):
        raise ContextuiError("Nothing was changed.")
    return facts if facts and call.output.confirm(f"Save {counted(len(facts), 'first fact')}?") else []


def _preview(call: Call, setup: "Setup", facts: Sequence["Fact"], *, whole: bool) -> Iterator[Cell]:
    from contextui.setup.files import shown

    for name, changes in groupby(setup.changes, lambda change: change.client):
        yield bold(setup.titles[name])
        for change in changes:
            action = Span(f"  {change.action:7}", _COLOURS[change.action])
            yield line(action, shown(Path(change.path)), dim(f"  {change.summary}"))
            if change.action == "skip":
                yield from wrapped(f"    {change.advice}", call.width)
            if change.snippet and (whole or change.action == "skip"):
                yield from (f"      {row}".rstrip() for row in change.snippet.splitlines())
        yield ""
    if facts:
        yield bold("First facts")
        for fact in facts:
            yield from wrapped(f"  - {fact.body}", call.width)
        yield ""
    for note in setup.warnings:
        yield from wrapped(note, call.width)
    if setup.warnings:
        yield ""


def _outcome(call: Call, setup: "Setup", facts: Sequence["Fact"], dry_run: bool) -> Iterator[Cell]:
    if dry_run and (setup.changes or facts):
        yield line(Span("Nothing was changed.", "yellow"), " Leave out --dry-run to go ahead.")
        return
    yield from wrapped(setup.outcome, call.width)
    if facts:
        yield f"Saved {counted(len(facts), 'first fact')}; `contextui undo` takes that back."
    if setup.has_work and not setup.removing:
        yield "`contextui doctor` tries the connection."
