"""Plans."""

from itertools import chain
from typing import Any

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.options import PLAN, TEXT
from contextui.cli.parsing import Group
from contextui.cli.views import pages, rows, trees
from contextui.core import plans, references
from contextui.errors import BadInput
from contextui.model.items import Plan
from contextui.model.vocabulary import PLAN_STATUSES

_STATUS = options.word("status", PLAN_STATUSES)

plan = Group("plan", "Documents with an ordered tree of issues.")


@plan.command()
@click.argument("title", type=TEXT)
@click.option("--from", "path", type=options.FILE, metavar="FILE", help="Markdown whose nested list becomes issues.")
@click.option("--body", type=TEXT, help="The same, given as text.")
@click.option("--criteria", "success_criteria", type=TEXT, help="What success looks like.")
@click.option("--status", type=_STATUS, help=f"{options.one_of(PLAN_STATUSES)} Default: active.")
@click.option("--tag", "tags", type=options.TAG, multiple=True, help="A tag. Repeatable.")
def create(call: Call, title: str, path: str | None, body: str | None, **values: Any) -> None:
    """Make a plan."""
    if path is not None and body is not None:
        raise BadInput("Give the plan's text with --from or with --body, not both.")
    made = plans.create_plan(call.space, title, body if path is None else options.read_text(call, path), **values)
    tree = plans.tree(call.space, made.uid)
    plans.advise_on_order(call.space, tree)
    call.reply(made, chain(rows.changed(call, "Created", [made]), trees.branches(call, tree)))


@plan.command("list")
@options.filtered
@options.paged
def list_plans(call: Call, filter: str) -> None:
    """List plans, with their progress and next step."""
    empty = "No plan matches that filter." if filter else "No plans yet. `contextui plan create TITLE` makes one."
    call.reply_list(plans.listing(call.space, filter), rows.plans, empty)


@plan.command()
@click.argument("ref", type=PLAN)
def show(call: Call, ref: str) -> None:
    """Show a plan and its tree."""
    pages.reply(call, [references.read(call.space, Plan, ref)])


@plan.command("status")
@click.argument("refs", metavar="REF...", type=PLAN, nargs=-1, required=True)
@click.argument("status", type=_STATUS)
def set_status(call: Call, refs: tuple[str, ...], status: str) -> None:
    """Make plans draft, active, completed or cancelled."""
    changed = plans.set_status(call.space, refs, status)
    call.reply_each(changed, rows.plans(call, changed), single=len(refs) == 1)


@plan.command()
@click.argument("ref", type=PLAN)
@click.option("--project", type=options.PROJECT, required=True, help="Where it goes.")
def move(call: Call, ref: str, project: str) -> None:
    """Move a plan, with its issues, to another project.

    Their ids stay, and their history stays here. This can be undone.
    """
    from contextui.core import plans

    moved = plans.move_to_project(call.space, ref, project)
    call.reply(moved, rows.changed(call, "Moved", [moved]))
