"""Editing records of any sort."""

from typing import Any

import click

from contextui.actions import records
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.options import TEXT, word
from contextui.cli.parsing import command
from contextui.cli.views import rows
from contextui.core import edits, loading, references
from contextui.model import documents, vocabulary
from contextui.model.items import Item

_KINDS = (*vocabulary.NOTE_KINDS, *vocabulary.THREAD_KINDS)
_STATUSES = (*vocabulary.ISSUE_STATUSES, *vocabulary.PLAN_STATUSES)
_SHARED_FIELDS = ("body", "title", "priority", "status", "kind", "metadata")


@command()
@click.argument("refs", metavar="REF...", type=options.RECORD, nargs=-1, required=True)
@click.option("--append", type=TEXT, help="Add a line to the main text, whoever else is writing to it.")
@click.option("--body", type=TEXT, help="A note's or a plan's text.")
@click.option("--title", "--name", "title", type=TEXT, help="The title, or a checkpoint's name.")
@click.option("--tag", "tags", type=options.TAG, multiple=True, help="Replace the tags. Repeatable.")
@click.option("--priority", type=options.PRIORITY, help=options.PRIORITY_HELP)
@click.option("--status", type=word("status", _STATUSES), help="An issue's, a plan's or a checkpoint's.")
@click.option("--kind", type=word("kind", _KINDS), help="A note's kind, or a thread's: open or watch.")
@click.option("--metadata", type=options.JSON, help="A JSON object, for a note or an issue.")
@click.option("--file", "files", type=options.CITATION, multiple=True, help="Note: replace its citations. Repeatable.")
@options.fields("note", "issue", "plan", "thread", without=_SHARED_FIELDS)
def edit(call: Call, refs: tuple[str, ...], append: str | None, **values: Any) -> None:
    """Change records' fields, or open one in your editor.

    An empty text clears a field. With no option, a terminal opens the record in $VISUAL or $EDITOR.
    """
    given = {name: value for name, value in values.items() if value not in (None, ())}
    if "files" in given:
        given["files"] = [path for path in given["files"] if path]
    if call.interactive and len(refs) == 1 and not given and append is None:
        _edit_in_editor(call, refs[0])
        return
    items = records.edit(call.space, refs, given, append)
    call.reply_each(items, rows.changed(call, "Edited", items), single=len(refs) == 1)


def _edit_in_editor(call: Call, ref: str) -> None:
    from contextui.cli.drafting import drafting

    item = loading.load(call.space, Item, references.resolve(call.space, ref).uid)
    with drafting(call, documents.editable_text(item)) as text:
        if text is None or not (values := documents.edited_values(item, text)):
            call.reply(item, (), "Nothing was changed.")
            return
        edited = edits.edit(call.space, item.uid, values, based_on=item)
    call.reply(edited, rows.changed(call, "Edited", [edited]))
