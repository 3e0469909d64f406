"""Checkpoints, and resuming from one."""

from typing import Any

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Span, dim, joined
from contextui.cli.options import CHECKPOINT, FILTER, KIND, NOTE, TAG, TEXT
from contextui.cli.parsing import Group, command
from contextui.cli.views import changes, pages, rows
from contextui.cli.views import checkpoints as views
from contextui.core import checkpoint_restore, checkpoint_resume, checkpoint_split, checkpoints, deletion
from contextui.errors import BadInput
from contextui.model.items import to_json
from contextui.text import counted, quoted
from contextui.transfer import resume as resuming_anywhere

checkpoint = Group("checkpoint", "Frozen sets of notes, with the state of the work.")
_notes = click.argument("notes", metavar="NOTE...", type=NOTE, nargs=-1, required=True)


@checkpoint.command()
@click.argument("name", type=TEXT)
@click.argument("notes", metavar="[NOTE]...", type=NOTE, nargs=-1)
@click.option("--tag", "tags", type=TAG, multiple=True, help="The notes with this tag. Repeat for either.")
@click.option("--kind", "kinds", type=KIND, multiple=True, help="The notes of this kind. Repeat for either.")
@click.option("--key", "keys", type=options.KEY, metavar="GLOB", multiple=True, help="The notes with such a key.")
@click.option("--filter", type=FILTER, default="", help="The notes that match this.")
@click.option("--status", type=TEXT, help="A status line. Default: in-progress.")
@click.option("--summary", type=TEXT, help="The section Summary.")
@click.option("--decisions", type=TEXT, help="The section Decisions Made.")
@click.option("--remaining", type=TEXT, multiple=True, help="An item of Remaining Work. Repeatable.")
@click.option("--notes", "remarks", type=TEXT, help="The section Notes.")
def create(call: Call, name: str, **values: Any) -> None:
    """Freeze notes as they are now.

    It holds the notes named or selected; by default the session's, or else the project's.
    Sections that you do not give are drafted from the notes, plans and threads.
    """
    made = checkpoints.create_checkpoint(call.space, name, **values)
    call.reply(made, views.created(call, made))


@checkpoint.command("list")
@options.filtered
@click.option("--all", "unfolded", is_flag=True, help="Also list the earlier automatic ones.")
@options.paged
def list_checkpoints(call: Call, filter: str, unfolded: bool) -> None:
    """List checkpoints, newest first. `resume`, `show` and `diff` take their numbers."""
    found = checkpoints.listing(call.space, filter, folded=not unfolded)
    folded = len(checkpoints.listing(call.space, filter)) - len(found)
    numbers = checkpoints.numbers(call.space)
    shown = call.page(found)
    values = [to_json(one) | {"number": numbers.get(one.uid)} for one in shown]
    none_yet = "No checkpoints yet. `contextui checkpoint create NAME` makes one."
    empty = "No checkpoint matches that filter." if filter else none_yet
    aside = f"{counted(folded, 'automatic checkpoint')} folded; --all lists them." if folded else None
    call.reply_page(values, len(found), rows.checkpoints(call, shown, numbers), aside or empty, aside)


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
@click.option("--all", "whole", is_flag=True, help="List every note that it holds, as --json always does.")
def show(call: Call, ref: str, whole: bool) -> None:
    """Show a checkpoint and its notes, as they were frozen."""
    call.limit = 0 if whole else None
    pages.reply(call, [checkpoints.show(call.space, ref)])


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
@click.argument("other", metavar="[REF]", type=CHECKPOINT, required=False)
@options.paged
def diff(call: Call, ref: str, other: str | None) -> None:
    """Compare a checkpoint with another, or with the present."""
    call.reply_list(checkpoints.diff(call.space, ref, other), changes.records, "No note differs.")


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
@_notes
def add(call: Call, ref: str, notes: tuple[str, ...]) -> None:
    """Freeze more notes into a checkpoint."""
    changed = checkpoints.add(call.space, ref, notes)
    call.reply(changed, views.counts(call, "Added to", [changed]))


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
@_notes
def remove(call: Call, ref: str, notes: tuple[str, ...]) -> None:
    """Take notes out of a checkpoint."""
    changed = checkpoints.remove(call.space, ref, notes)
    call.reply(changed, views.counts(call, "Removed from", [changed]))


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
@click.option("--part", "given", type=options.Value("name=filter"), multiple=True, help="A part to make. Repeatable.")
@click.option("--by-tag", is_flag=True, help="Make one part for each tag.")
def split(call: Call, ref: str, given: tuple[str, ...], by_tag: bool) -> None:
    """Make new checkpoints from parts of one, which stays.

    For example: --part auth=tag:auth --part choices=kind:decision --part picked=id:a1b2c3,d4e5f6
    """
    if not given and not by_tag:
        raise BadInput("Give each part as --part NAME=FILTER, or use --by-tag.")
    parts = [*map(_part, given), *(checkpoint_split.by_tag(call.space, ref) if by_tag else ())]
    done = checkpoint_split.split(call.space, ref, parts)
    lines = views.counts(call, "Created", done.parts)
    call.reply_page(done.parts, len(done.parts), lines, "", source=done.source, unassigned=done.unassigned)


def _part(text: str) -> checkpoint_split.Part:
    name, equals, selection = text.partition("=")
    if not equals:
        raise BadInput(f"The part {quoted(text)} has no filter. Write NAME=FILTER, such as auth-work=tag:auth.")
    return checkpoint_split.Part(name, selection)


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
@click.option("--tag", "tags", type=TAG, multiple=True, help="Only its notes with this tag. Repeat for either.")
@click.option("--kind", "kinds", type=KIND, multiple=True, help="Only its notes of this kind. Repeat for either.")
@click.option("--filter", type=FILTER, default="", help="Only its notes that match this.")
@click.option("--exact", is_flag=True, help="Also delete the newer notes that it would have selected.")
@click.option("--force", is_flag=True, help="Also restore notes last changed on another git branch.")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
def restore(call: Call, ref: str, **values: Any) -> None:
    """Set notes back to how a checkpoint froze them.

    Code, issues and plans are never touched. This can be undone.
    """
    done = checkpoint_restore.restore(call.space, ref, **values)
    call.reply(done, views.restoration(call, done))


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
def export(call: Call, ref: str) -> None:
    """Write a checkpoint as a file in .autodev/checkpoints.

    No file is ever overwritten. The setting checkpoints.export does this for every new checkpoint.
    """
    done = checkpoints.export(call.space, ref)
    verb = Span("Wrote", "green") if done.created else dim("Already in")
    call.reply(done, [joined([verb, done.path])])


@checkpoint.command("issues")
@click.argument("ref", type=CHECKPOINT)
def make_issues(call: Call, ref: str) -> None:
    """Turn a checkpoint's remaining work into issues."""
    made = checkpoint_resume.issues_from_remaining(call.space, ref)
    call.reply_each(made, rows.changed(call, "Created", made), single=False)


@checkpoint.command()
@click.argument("refs", metavar="REF...", type=CHECKPOINT, nargs=-1, required=True)
def delete(call: Call, refs: tuple[str, ...]) -> None:
    """Delete checkpoints. Their notes stay."""
    items = deletion.delete(call.space, refs, "checkpoint")
    call.reply_each(items, rows.changed(call, "Deleted", items), single=len(refs) == 1)


@command()
@click.argument("ref", type=CHECKPOINT, required=False)
def resume(call: Call, ref: str | None) -> None:
    """Show where a checkpoint left off. Changes nothing.

    REF may be a number from `checkpoint list`. By default it is this branch's newest checkpoint, else the newest.
    Files in .autodev/checkpoints take part, in every worktree.
    """
    found = resuming_anywhere.resume(call.space, ref)
    call.reply(found, views.resumption(call, found))
