"""Commands for plans."""

from itertools import chain
from typing import Any

import click

from contextui.actions import plans, records
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.options import PLAN, TEXT
from contextui.cli.parsing import Group
from contextui.cli.views import pages, rows
from contextui.errors import BadInput
from contextui.model.items import Plan
from contextui.model.vocabulary import PLAN_STATUSES

_STATUS = options.word("status", PLAN_STATUSES)

plan = Group("plan", "Manage plans: documents with an ordered tree of issues.")


@plan.command()
@click.argument("title", type=TEXT)
@click.option("--from", "path", type=options.FILE, metavar="FILE", help="Read the plan's Markdown from a file.")
@click.option("--body", type=TEXT, help="The plan's Markdown.")
@click.option("--criteria", "success_criteria", type=TEXT, help="The success criteria.")
@click.option("--status", type=_STATUS, help=options.one_of(PLAN_STATUSES, default="active"))
@click.option("--tag", "tags", type=options.TAG, multiple=True, help="Add a tag. Repeatable.")
def create(call: Call, title: str, path: str | None, body: str | None, **values: Any) -> None:
    """Create a plan.

    The nested list in its Markdown becomes its issues.

    $ contextui plan create "Card payments" --from docs/payments.md
    """
    if path is not None and body is not None:
        raise BadInput("Give the plan's text with --from or with --body, not both.")
    made = plans.create(call.space, title, body if path is None else options.read_text(call, path), **values)
    steps = pages.tree_branches(call, plans.tree(call.space, made.uid))
    call.reply(made, chain(rows.changed(call, "Created", [made]), steps))


@plan.command("list")
@options.filtered
@options.sorted_by("plan")
@options.paged
def list_plans(call: Call, filter: str, sort: str | None) -> None:
    """List plans, with their progress and next step.

    $ contextui plan list status:active
    """
    empty = "No plan matches that filter." if filter else "No plans yet. `contextui plan create TITLE` makes one."
    call.reply_list(plans.listing(call.space, filter, sort=sort), rows.plans, empty)


@plan.command()
@click.argument("ref", type=PLAN)
def show(call: Call, ref: str) -> None:
    """Show a plan and its tree of issues.

    $ contextui plan show "Card payments"
    """
    pages.reply(call, records.show(call.space, ref, of_type=Plan))


@plan.command("status")
@options.refs(PLAN)
@click.argument("status", type=_STATUS)
def set_status(call: Call, refs: tuple[str, ...], status: str) -> None:
    """Set the status of plans to draft, active, completed or cancelled.

    $ contextui plan status "Card payments" completed
    """
    changed = plans.set_status(call.space, refs, status)
    call.reply_each(changed, rows.plans(call, changed), single=len(refs) == 1)


@plan.command()
@click.argument("ref", type=PLAN)
@click.option("--project", type=options.PROJECT, required=True, help="The project to move it to.")
def move(call: Call, ref: str, project: str) -> None:
    """Move a plan, with its issues, to another project.

    Their ids do not change, and their history stays in this project. This can be undone.

    $ contextui plan move "Card payments" --project billing
    """
    rows.reply_changed(call, "Moved", plans.move_to_project(call.space, ref, project))
