"""Commands for issues, and for claiming work."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import click

from contextui.actions import claims, issues
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Line, Span, bold, dim, handle, joined, line, padded, spaced, table
from contextui.cli.options import ISSUE, PLAN, TEXT, F
from contextui.cli.parsing import Group, command
from contextui.cli.views import rows
from contextui.clock import local_time
from contextui.errors import BadInput
from contextui.model import documents
from contextui.model.items import Comment, Issue
from contextui.model.vocabulary import ISSUE_STATUSES, ISSUE_TYPES

_STATUS = options.word("status", ISSUE_STATUSES)
_ISSUE_OR_PLAN = options.reference("issue", "plan")
_CARDS_PER_COLUMN = 10
_MIN_COLUMN_WIDTH = 36
_LINKS = {
    "blocked_by": "An issue that must close first.",
    "related": "A related issue.",
    "discovered_from": "The issue during which it was discovered.",
    "duplicate_of": "An issue that it duplicates.",
}
_work = click.argument("what", metavar="REF|TEXT", type=options.Text("text", "references", "issue"))
_ttl = click.option(
    "--ttl", type=options.DURATION, help="How long the claim lasts after your last write (default: 2h)."
)

issue = Group("issue", "Manage tasks, bugs, features, epics and chores.")


@issue.command()
@click.argument("title", type=TEXT, required=False)
@click.option("--description", type=TEXT, help="What to do, and why.")
@click.option("--details", type=TEXT, help="How to do it.")
@click.option("--type", type=options.word("type", ISSUE_TYPES), help=options.one_of(ISSUE_TYPES))
@click.option("--priority", type=options.PRIORITY, help=options.PRIORITY_HELP)
@click.option("--status", type=_STATUS, help=options.one_of(ISSUE_STATUSES))
@click.option("--assignee", type=options.NAME, help="Who should do it: a name, or me.")
@click.option("--tag", "tags", type=options.TAG, multiple=True, help="Add a tag. Repeatable.")
@click.option("--parent", type=_ISSUE_OR_PLAN, help="Put it last under this issue.")
@click.option("--plan", type=PLAN, help="Put it last in this plan.")
@click.option("--after", type=ISSUE, help="Put it right after this sibling.")
@click.option("--blocked-by", type=ISSUE, multiple=True, help="An issue that must close first. Repeatable.")
@click.option("--metadata", type=options.JSON, help="Your own data, as a JSON object.")
@click.option(
    "--from", "path", type=options.FILE, metavar="FILE", help="Create all issues of a JSON Lines file, or none."
)
def create(call: Call, title: str | None, path: str | None, **values: Any) -> None:
    """Create an issue, or a batch of them.

    A line of FILE has a title, and may have description, details, type, priority, status, assignee, deferred_until,
    tags, metadata, parent, plan, blocked_by, related, discovered_from and duplicate_of. Lines refer to each other by
    title, or by a `ref` of your choice. --parent or --plan applies to the lines that have no parent or plan.

    $ contextui issue create "Ignore duplicate events" --type bug --parent SHOP-2 --blocked-by SHOP-4
    """
    if path is not None:
        _create_from_file(call, path, title, **values)
    elif title is None:
        raise BadInput("An issue needs a title. Give it as an argument, or a file of issues with --from.")
    else:
        rows.reply_changed(call, "Created", issues.create_issue(call.space, title, **values))


def _create_from_file(
    call: Call, path: str, title: str | None, parent: str | None, plan: str | None, **others: Any
) -> None:
    if title is not None or options.given(others):
        raise BadInput("--from goes only with --parent or --plan. Put each issue's fields on its line.")
    made = issues.create_from_file(call.space, options.check_stdin(call, path), parent=parent, plan=plan)
    call.reply_each(made, rows.changed(call, "Created", made), single=False)


@issue.command("list")
@options.filtered
@click.option("--all", "closed", is_flag=True, help="Include closed issues.")
@options.sorted_by("issue")
@options.paged
def list_issues(call: Call, filter: str, closed: bool, sort: str | None) -> None:
    """List the issues that are not closed, most urgent first.

    $ contextui issue list assignee:me priority:high
    $ contextui issue list type:bug --sort created --limit 10
    """
    empty = _no_issues(filter) + ("" if closed else " --all includes closed ones.")
    call.reply_list(issues.listing(call.space, filter, closed=closed, sort=sort), rows.issues, empty)


def _no_issues(filter: str) -> str:
    return "No issue matches that filter." if filter else "No issues. `contextui issue create TITLE` makes one."


@issue.command()
@click.argument("ref", type=ISSUE)
def show(call: Call, ref: str) -> None:
    """Show an issue in full.

    $ contextui issue show SHOP-12
    """
    from contextui.actions import records
    from contextui.cli.views import pages

    pages.reply(call, records.show(call.space, ref, of_type=Issue))


@issue.command()
@options.filtered
@options.paged_with(f"{_CARDS_PER_COLUMN}, or all with --json")
def board(call: Call, filter: str) -> None:
    """Show issues by status. --limit and --offset apply to each column.

    $ contextui issue board tag:stripe
    """
    columns = issues.board(call.space, filter)
    shown = {status: call.page(found, _CARDS_PER_COLUMN) for status, found in columns.items()}
    totals = {status: len(found) for status, found in columns.items()}
    values = [{"status": status, "items": shown[status], "total": totals[status]} for status in columns]
    occupied = {status: cards for status, cards in shown.items() if totals[status]}
    empty = None if occupied else _no_issues(filter)
    call.reply({"items": values, "total": len(values)}, _board_lines(call, occupied, totals), empty)


def _board_lines(call: Call, shown: Mapping[str, Sequence[Issue]], totals: Mapping[str, int]) -> Iterator[Line]:
    """Lay the columns out side by side if they fit, and otherwise one below another."""
    room = (call.width or 0) // max(len(shown), 1) - 2
    side_by_side = room >= _MIN_COLUMN_WIDTH and len(shown) > 1
    columns = []
    for status, found in shown.items():
        heading = line(bold(status.replace("_", " ").capitalize()), " ", dim(f"{totals[status]:,}"))
        cards = [rows.issue_row(one, with_status=False) for one in found]
        if side_by_side:
            cards = [[card[0], card[-1]] for card in cards]
        more = [line(dim(f"and {left:,} more"))] if (left := totals[status] - len(found)) else []
        columns.append([heading, *table(cards, room if side_by_side else call.width), *more])
    if side_by_side:
        for *leading, last in zip_longest(*columns, fillvalue=line()):
            yield line(*(padded(cell, room + 2) for cell in leading), last)
    else:
        for column in columns:
            yield from column if column is columns[0] else [line(), *column]


@issue.command()
@click.argument("ref", type=_ISSUE_OR_PLAN, required=False)
@options.paged
def tree(call: Call, ref: str | None) -> None:
    """Show an issue or a plan with everything under it; by default, every plan and epic.

    $ contextui issue tree SHOP-2
    """
    from contextui.actions import plans
    from contextui.cli.views import pages

    if ref is not None:
        top = plans.tree(call.space, ref)
        call.reply(top, pages.tree(call, top))
        return
    empty = "No plans or epics yet. `contextui plan create TITLE` makes one."
    call.reply_list(plans.roots(call.space), lambda _, tops: spaced(pages.tree(call, top) for top in tops), empty)


@issue.command()
@options.filtered
@options.sorted_by("issue")
@options.paged
def ready(call: Call, filter: str, sort: str | None) -> None:
    """List the issues that can be started now.

    $ contextui issue ready type:bug
    """
    empty = "No issue is ready. `contextui issue list` shows what is blocked or claimed."
    call.reply_list(issues.ready(call.space, filter, sort=sort), rows.issues, empty)


@issue.command("next")
@options.filtered
@_ttl
def claim_next(call: Call, filter: str, ttl: str | None) -> None:
    """Claim the most urgent ready issue. Exits with 3 if there is none.

    Issues assigned to you come first. One that is assigned to someone else is taken only if no other is ready.

    $ contextui issue next tag:stripe
    """
    claimed = claims.claim_next(call.space, filter, ttl=ttl)
    call.reply(claimed, [*rows.changed(call, "Claimed", [claimed]), *_comment_lines(call, claimed.comments)])


def _comment_lines(call: Call, comments: Sequence[Comment]) -> Iterator[Cell]:
    if comments:
        from contextui.cli.views import pages

        yield from (None, *pages.section(call, documents.COMMENTS, documents.quoted_comments(comments)))


@issue.command()
@options.refs(ISSUE)
@click.option("--reason", type=TEXT, help="Why it is closed, or how it ended.")
def close(call: Call, refs: tuple[str, ...], reason: str | None) -> None:
    """Close issues.

    $ contextui issue close SHOP-12 --reason "Fixed by an idempotency key."
    """
    done = issues.change_status(call.space, refs, "closed", reason)
    call.reply_each(done.issues, rows.changed(call, "Closed", done.moved), single=len(refs) == 1)


@issue.command()
@options.refs(ISSUE)
def reopen(call: Call, refs: tuple[str, ...]) -> None:
    """Reopen issues.

    $ contextui issue reopen SHOP-12
    """
    done = issues.change_status(call.space, refs, "open")
    call.reply_each(done.issues, rows.changed(call, "Reopened", done.moved), single=len(refs) == 1)


@issue.command("status")
@options.refs(ISSUE)
@click.argument("status", type=_STATUS)
@click.option("--until", type=TEXT, metavar="DATE", help="With deferred: when it reopens, such as 2027-03-01 or 2w.")
def set_status(call: Call, refs: tuple[str, ...], status: str, until: str | None) -> None:
    """Set the status of issues, which is their column on the board.

    STATUS is backlog, open, in_progress, blocked, deferred or closed. Nothing under a backlog, blocked or deferred
    issue is ready.

    $ contextui issue status Refunds deferred --until 2027-03-01
    """
    changed = issues.set_status(call.space, refs, status, until=until)
    call.reply_each(changed, rows.issues(call, changed), single=len(refs) == 1)


def _link_options(function: F) -> F:
    for kind, explanation in reversed(_LINKS.items()):
        name = f"--{kind.replace('_', '-')}"
        function = click.option(name, type=ISSUE, multiple=True, help=f"{explanation} Repeatable.")(function)
    return function


@issue.command()
@click.argument("ref", type=ISSUE)
@_link_options
def link(call: Call, ref: str, **targets: Sequence[str]) -> None:
    """Link an issue to others.

    $ contextui issue link SHOP-12 --blocked-by SHOP-4
    """
    rows.reply_changed(call, "Linked", _change_links(call, ref, targets, remove=False))


@issue.command()
@click.argument("ref", type=ISSUE)
@_link_options
def unlink(call: Call, ref: str, **targets: Sequence[str]) -> None:
    """Remove links from an issue.

    $ contextui issue unlink SHOP-12 --blocked-by SHOP-4
    """
    rows.reply_changed(call, "Unlinked", _change_links(call, ref, targets, remove=True))


def _change_links(call: Call, ref: str, targets: dict[str, Sequence[str]], *, remove: bool) -> Issue:
    if not any(targets.values()):
        raise BadInput("Name the other issue with --blocked-by, --related, --discovered-from or --duplicate-of.")
    return issues.link_all(call.space, [ref], targets, remove=remove)[0]


@issue.command()
@click.argument("ref", type=ISSUE)
@click.option("--parent", type=_ISSUE_OR_PLAN, help="Put it last under this issue.")
@click.option("--plan", type=PLAN, help="Put it last in this plan.")
@click.option("--before", type=ISSUE, help="Put it right before this issue.")
@click.option("--after", type=ISSUE, help="Put it right after this issue.")
@click.option("--up", is_flag=True, help="Move it one place earlier among its siblings.")
@click.option("--down", is_flag=True, help="Move it one place later among its siblings.")
@click.option("--in", is_flag=True, help="Put it under the sibling before it.")
@click.option("--out", is_flag=True, help="Put it beside its parent.")
@click.option("--detach", is_flag=True, help="Take it out of its parent and plan.")
def move(call: Call, ref: str, detach: bool, **given: Any) -> None:
    """Move an issue, with everything under it. Its id does not change.

    $ contextui issue move SHOP-12 --after SHOP-4
    """
    steps = [direction for direction in ("up", "down", "in", "out") if given.pop(direction)]
    if len(steps) + detach + any(given.values()) != 1:
        raise BadInput("Give one place to move it to. `contextui issue move --help` lists them.")
    moved = issues.nudge(call.space, ref, steps[0]) if steps else issues.move(call.space, ref, **given)
    rows.reply_changed(call, "Moved", moved)


@issue.command()
@click.argument("ref", type=ISSUE)
@click.option("--title", type=TEXT, help="The copy's title.")
def clone(call: Call, ref: str, title: str | None) -> None:
    """Create an open copy of an issue, without its links or children.

    $ contextui issue clone SHOP-12 --title "Ignore duplicate refunds"
    """
    rows.reply_changed(call, "Created", issues.clone(call.space, ref, title))


@issue.command()
@click.argument("ref", type=ISSUE)
@click.argument("original", type=ISSUE)
def duplicate(call: Call, ref: str, original: str) -> None:
    """Close an issue as a duplicate of ORIGINAL. Issues that it blocked are then blocked by ORIGINAL.

    $ contextui issue duplicate SHOP-15 SHOP-12
    """
    rows.reply_changed(call, "Closed", issues.mark_duplicate(call.space, ref, original))


@command()
@_work
@_ttl
def claim(call: Call, what: str, ttl: str | None) -> None:
    """Claim an issue, or any other work that you describe in words.

    $ contextui claim SHOP-12 --ttl 4h
    $ contextui claim "the database migration"
    """
    held = claims.claim(call.space, what, ttl=ttl)
    until = dim(f"until {local_time(held.expires_at)}")
    heading = joined([Span("Claimed", "green"), handle(held.issue), held.title, until])
    call.reply(held, [heading, *_comment_lines(call, held.comments)])


@command()
@_work
@click.option("--force", is_flag=True, help="Release it even if someone else holds it.")
def release(call: Call, what: str, force: bool) -> None:
    """Release a claim.

    $ contextui release SHOP-12
    """
    ended = claims.release(call.space, what, force=force)
    call.reply(ended, [joined([Span("Released", "green"), handle(ended.issue), ended.title])])


@command("claims")
@options.paged
def list_claims(call: Call) -> None:
    """List the current claims.

    $ contextui claims
    """
    empty = "Nothing is claimed. `contextui issue next` claims some work."
    call.reply_list(claims.list_claims(call.space), _claim_rows, empty)


def _claim_rows(call: Call, found: Sequence[claims.Claim]) -> Iterator[Line]:
    def row(held: claims.Claim) -> list[Cell]:
        holder = Span(held.claimed_by + (" (you)" if held.mine else ""), "magenta")
        return [handle(held.issue), holder, rows.time_left(call, held.expires_at), held.title]

    return table(map(row, found), call.width)
