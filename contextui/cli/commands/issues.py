"""Issues."""

from collections.abc import Sequence
from typing import Any

import click

from contextui.actions import claims
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.options import ISSUE, PLAN, TEXT, F
from contextui.cli.parsing import Group
from contextui.cli.views import rows
from contextui.core import issues, references
from contextui.errors import BadInput
from contextui.model.items import Issue
from contextui.model.vocabulary import ISSUE_STATUSES, ISSUE_TYPES

_STATUS = options.word("status", ISSUE_STATUSES)
_NODE = options.reference("issue", "plan")
_CARDS = 10
_LINKS = {
    "blocked_by": "An issue that must close first.",
    "related": "An issue that bears on it.",
    "discovered_from": "The issue whose work turned it up.",
    "duplicate_of": "An issue that says the same.",
}

issue = Group("issue", "Tasks, bugs, features, epics and chores.")


@issue.command()
@click.argument("title", type=TEXT, required=False)
@click.option("--description", type=TEXT, help="What and why.")
@click.option("--details", type=TEXT, help="How.")
@click.option("--type", type=options.word("type", ISSUE_TYPES), help=options.one_of(ISSUE_TYPES))
@click.option("--priority", type=options.PRIORITY, help=options.PRIORITY_HELP)
@click.option("--status", type=_STATUS, help=options.one_of(ISSUE_STATUSES))
@click.option("--tag", "tags", type=options.TAG, multiple=True, help="A tag. Repeatable.")
@click.option("--parent", type=_NODE, help="Put it last under this issue.")
@click.option("--plan", type=PLAN, help="Put it last in this plan.")
@click.option("--after", type=ISSUE, help="Put it right after this sibling.")
@click.option("--blocked-by", type=ISSUE, multiple=True, help="An issue that must close first. Repeatable.")
@click.option("--metadata", type=options.JSON, help="A JSON object of your own.")
@click.option("--from", "path", type=options.FILE, metavar="FILE", help="Make the issues in JSON Lines, all or none.")
def create(call: Call, title: str | None, path: str | None, **values: Any) -> None:
    """Make an issue, or a batch of them.

    A line of FILE has a title, and may have description, details, type, priority, status, deferred_until, tags,
    metadata, parent, plan, blocked_by, related, discovered_from and duplicate_of. Lines name each other by title, or
    by a `ref` of your choice. --parent or --plan places those that have no place of their own.
    """
    if path is not None:
        _create_batch(call, path, title, **values)
    elif title is None:
        raise BadInput("An issue needs a title. Give it as an argument, or a file of issues with --from.")
    else:
        _reply(call, "Created", issues.create_issue(call.space, title, **values))


def _create_batch(call: Call, path: str, title: str | None, parent: str | None, plan: str | None, **rest: Any) -> None:
    from contextui.core import issue_batches
    from contextui.transfer import sources

    if title is not None or any(value not in (None, ()) for value in rest.values()):
        raise BadInput("--from goes only with --parent or --plan. Put each issue's fields on its line.")
    entries = [values for _, values in sources.open_source(options.claim_stdin(call, path)).json_lines()]
    made = issue_batches.create_issues(call.space, entries, parent=parent, plan=plan)
    call.reply_each(made, rows.changed(call, "Created", made), single=False)


@issue.command("list")
@options.filtered
@click.option("--all", "closed", is_flag=True, help="Closed ones too.")
@options.paged
def list_issues(call: Call, filter: str, closed: bool) -> None:
    """List unclosed issues, most urgent first."""
    empty = _no_issues(filter) + ("" if closed else " --all includes closed ones.")
    call.reply_list(issues.listing(call.space, filter, closed=closed), rows.issues, empty)


@issue.command()
@click.argument("ref", type=ISSUE)
def show(call: Call, ref: str) -> None:
    """Show an issue in full."""
    from contextui.cli.views import pages

    pages.reply(call, [references.read(call.space, Issue, ref)])


@issue.command()
@options.filtered
@options.paged_with(f"{_CARDS}, or all with --json")
def board(call: Call, filter: str) -> None:
    """Show issues by status. --limit and --offset apply to each column."""
    from contextui.cli.views import trees

    columns = issues.board(call.space, filter)
    shown = {status: call.page(found, _CARDS) for status, found in columns.items()}
    totals = {status: len(found) for status, found in columns.items()}
    values = [{"status": status, "items": shown[status], "total": totals[status]} for status in columns]
    occupied = {status: cards for status, cards in shown.items() if totals[status]}
    empty = None if occupied else _no_issues(filter)
    call.reply({"items": values, "total": len(values)}, trees.board(call, occupied, totals), empty)


@issue.command()
@click.argument("ref", type=_NODE, required=False)
@options.paged
def tree(call: Call, ref: str | None) -> None:
    """Show an issue or plan with all that is under it; by default, every plan and epic."""
    from contextui.cli.views import pages, trees
    from contextui.core import plans
    from contextui.core.issue_trees import roots

    if ref is not None:
        top = plans.tree(call.space, ref)
        call.reply(top, trees.tree(call, top))
        return
    empty = "No plans or epics yet. `contextui plan create TITLE` makes one."
    call.reply_list(roots(call.space), lambda _, tops: pages.spaced(trees.tree(call, top) for top in tops), empty)


@issue.command()
@options.filtered
@options.paged
def ready(call: Call, filter: str) -> None:
    """List the issues that can be started now."""
    empty = "No issue is ready. `contextui issue list` shows what is blocked or claimed."
    call.reply_list(issues.ready(call.space, filter), rows.issues, empty)


@issue.command("next")
@options.filtered
@click.option("--ttl", type=options.DURATION, help="How long the claim outlasts your last write. Default: 2h.")
def claim_next(call: Call, filter: str, ttl: str | None) -> None:
    """Claim the first ready issue. Exits 3 if there is none."""
    _reply(call, "Claimed", claims.claim_next(call.space, filter, ttl=ttl))


@issue.command()
@click.argument("refs", metavar="REF...", type=ISSUE, nargs=-1, required=True)
@click.option("--reason", type=TEXT, help="Why, or how it ended.")
def close(call: Call, refs: tuple[str, ...], reason: str | None) -> None:
    """Close issues."""
    closed = issues.set_status(call.space, refs, "closed", reason)
    call.reply_each(closed, rows.changed(call, "Closed", closed), single=len(refs) == 1)


@issue.command()
@click.argument("refs", metavar="REF...", type=ISSUE, nargs=-1, required=True)
def reopen(call: Call, refs: tuple[str, ...]) -> None:
    """Make issues open again."""
    opened = issues.set_status(call.space, refs, "open")
    call.reply_each(opened, rows.changed(call, "Reopened", opened), single=len(refs) == 1)


@issue.command("status")
@click.argument("refs", metavar="REF...", type=ISSUE, nargs=-1, required=True)
@click.argument("status", type=_STATUS)
@click.option(
    "--until", type=TEXT, metavar="DATE", help="With deferred: when it is open again, such as 2027-03-01 or 2w."
)
def set_status(call: Call, refs: tuple[str, ...], status: str, until: str | None) -> None:
    """Move issues to another column of the board.

    STATUS is backlog, open, in_progress, blocked, deferred or closed. Nothing under a backlog, blocked or deferred
    issue is ready. Example: contextui issue status Refunds deferred --until 2027-03-01
    """
    changed = issues.set_status(call.space, refs, status, until=until)
    call.reply_each(changed, rows.issues(call, changed), single=len(refs) == 1)


def _link_options(command: F) -> F:
    for kind, explanation in reversed(_LINKS.items()):
        name = f"--{kind.replace('_', '-')}"
        command = click.option(name, type=ISSUE, multiple=True, help=f"{explanation} Repeatable.")(command)
    return command


@issue.command()
@click.argument("ref", type=ISSUE)
@_link_options
def link(call: Call, ref: str, **targets: Sequence[str]) -> None:
    """Link an issue to others."""
    _reply(call, "Linked", _relink(call, ref, targets, remove=False))


@issue.command()
@click.argument("ref", type=ISSUE)
@_link_options
def unlink(call: Call, ref: str, **targets: Sequence[str]) -> None:
    """Remove links."""
    _reply(call, "Unlinked", _relink(call, ref, targets, remove=True))


def _relink(call: Call, ref: str, targets: dict[str, Sequence[str]], *, remove: bool) -> Issue:
    if not any(targets.values()):
        raise BadInput("Name the other issue with --blocked-by, --related, --discovered-from or --duplicate-of.")
    return issues.link_all(call.space, [ref], targets, remove=remove)[0]


@issue.command()
@click.argument("ref", type=ISSUE)
@click.option("--parent", type=_NODE, help="Last under this issue.")
@click.option("--plan", type=PLAN, help="Last in this plan.")
@click.option("--before", type=ISSUE, help="Right before this issue.")
@click.option("--after", type=ISSUE, help="Right after this issue.")
@click.option("--up", is_flag=True, help="One place earlier among its siblings.")
@click.option("--down", is_flag=True, help="One place later.")
@click.option("--in", is_flag=True, help="Under the sibling before it.")
@click.option("--out", is_flag=True, help="Beside its parent.")
@click.option("--detach", is_flag=True, help="Out of its parent and plan.")
def move(call: Call, ref: str, detach: bool, **given: Any) -> None:
    """Move an issue, with all that is under it. Its id stays."""
    steps = [direction for direction in ("up", "down", "in", "out") if given.pop(direction)]
    if len(steps) + detach + any(given.values()) != 1:
        raise BadInput("Give one place to move it to. `contextui issue move --help` lists them.")
    moved = issues.nudge(call.space, ref, steps[0]) if steps else issues.move(call.space, ref, **given)
    _reply(call, "Moved", moved)


@issue.command()
@click.argument("ref", type=ISSUE)
@click.option("--title", type=TEXT, help="The copy's title.")
def clone(call: Call, ref: str, title: str | None) -> None:
    """Make an open copy, without links or children."""
    _reply(call, "Created", issues.clone(call.space, ref, title))


@issue.command()
@click.argument("ref", type=ISSUE)
@click.argument("original", type=ISSUE)
def duplicate(call: Call, ref: str, original: str) -> None:
    """Close an issue as a duplicate of ORIGINAL. What waited for it waits for ORIGINAL."""
    _reply(call, "Closed", issues.mark_duplicate(call.space, ref, original))


def _no_issues(filter: str) -> str:
    return "No issue matches that filter." if filter else "No issues. `contextui issue create TITLE` makes one."


def _reply(call: Call, verb: str, item: Issue) -> None:
    call.reply(item, rows.changed(call, verb, [item]))
