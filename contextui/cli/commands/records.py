"""Showing and deleting records of any sort."""

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.options import RECORD, Value
from contextui.cli.parsing import command
from contextui.cli.views import pages, rows
from contextui.core import references, relations, usage
from contextui.errors import BadInput, ContextuiError
from contextui.model.vocabulary import RECORDS
from contextui.text import quoted


@command()
@click.argument("refs", metavar="REF...", type=RECORD, nargs=-1, required=True)
def show(call: Call, refs: tuple[str, ...]) -> None:
    """Show records in full."""
    items = references.show(call.space, refs)
    pages.reply(call, items)
    usage.record_read(call.space, (item.uid for item in items))  # Afterwards, or every note would show as active.


@command()
@click.argument("ref", type=RECORD)
@options.paged
def links(call: Call, ref: str) -> None:
    """List what a record is tied to, in both directions."""
    (item,) = references.show(call.space, [ref])
    call.reply_list(relations.relations(call.space, item), pages.ties, f"{item.id} is tied to nothing.")


@command()
@click.argument("refs", metavar="REF...", type=RECORD, nargs=-1, required=True)
def delete(call: Call, refs: tuple[str, ...]) -> None:
    """Delete records. This can be undone."""
    from contextui.core import deletion

    items = deletion.delete(call.space, refs)
    call.reply_each(items, rows.changed(call, "Deleted", items), single=len(refs) == 1)


@command()
@click.argument("refs", metavar="REF...", type=Value("ref", "deleted", *RECORDS, "session"), nargs=-1, required=True)
def undelete(call: Call, refs: tuple[str, ...]) -> None:
    """Bring deleted records back.

    `contextui search is:deleted` lists them.
    """
    from contextui.core import deletion

    items = deletion.undelete(call.space, refs)
    call.reply_each(items, rows.changed(call, "Undeleted", items), single=len(refs) == 1)


@command()
@click.argument("ref", type=RECORD)
@options.yes
def purge(call: Call, ref: str, yes: bool) -> None:
    """Erase a record's text for good.

    It goes from the history, from backups, from the copies that contextui made of it and, at the next sync, from
    remotes. REF may also be a session, a context branch, a project or the text of a claim. This cannot be undone.
    """
    from contextui.actions import records

    if not yes and not call.interactive:
        raise BadInput("Purging cannot be undone. Add --yes to go ahead, or use `contextui delete`.")
    if not yes and not call.output.confirm(f"Erase {quoted(ref)} and its history for good?"):
        raise ContextuiError("Nothing was purged.")
    if item := records.purge(call.space, ref):
        call.reply(item, rows.changed(call, "Purged", [item]))
    else:
        call.reply({"record": "claim", "title": "(purged)"}, ["Purged the claim."])
