"""Commands for records of any type: showing, editing, tagging and deleting them."""

from collections.abc import Iterable, Sequence
from typing import Any

import click

from contextui.actions import records
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Line, Span, table
from contextui.cli.options import RECORD, TAG, TEXT, word
from contextui.cli.parsing import command
from contextui.cli.views import pages, rows
from contextui.errors import BadInput, ContextuiError
from contextui.model import documents, vocabulary
from contextui.text import quoted

_KINDS = (*vocabulary.NOTE_KINDS, *vocabulary.THREAD_KINDS)
_STATUSES = (*vocabulary.ISSUE_STATUSES, *vocabulary.PLAN_STATUSES)
_SHARED_FIELDS = ("body", "title", "priority", "status", "kind", "metadata")
_DELETED = options.Value("ref", "deleted", *vocabulary.RECORDS, "session")


@command()
@options.refs(RECORD)
def show(call: Call, refs: tuple[str, ...]) -> None:
    """Show records in full.

    $ contextui show webhook-retry SHOP-12
    """
    pages.reply(call, records.show(call.space, refs, held_limit=call.page_length()))


@command()
@click.argument("ref", type=RECORD)
@options.paged
def links(call: Call, ref: str) -> None:
    """List what a record is linked to, in both directions.

    $ contextui links SHOP-12
    """
    (item,) = records.find(call.space, ref)
    call.reply_list(records.links(call.space, item), pages.relations, f"{item.id} is linked to nothing.")


@command()
@options.refs(RECORD)
@click.option("--append", type=TEXT, help="Append a line to the main text. Safe with concurrent writers.")
@click.option("--body", type=TEXT, help="The text of a note or a plan.")
@click.option("--title", "--name", "title", type=TEXT, help="The title, or a checkpoint's name.")
@click.option("--tag", "tags", type=TAG, multiple=True, help="Replace the tags. Repeatable.")
@click.option("--priority", type=options.PRIORITY, help=options.PRIORITY_HELP)
@click.option("--status", type=word("status", _STATUSES), help="The status of an issue, a plan or a checkpoint.")
@click.option("--kind", type=word("kind", _KINDS), help="The kind of a note, or of a thread (open or watch).")
@click.option("--metadata", type=options.JSON, help="Note or issue: your own data, as a JSON object.")
@click.option("--file", "files", type=options.CITATION, multiple=True, help="Note: replace its citations. Repeatable.")
@options.fields("note", "issue", "plan", "thread", without=_SHARED_FIELDS)
def edit(call: Call, refs: tuple[str, ...], append: str | None, **values: Any) -> None:
    """Change the fields of records, or open one in your editor.

    An empty text clears a field. With no option, the record opens in $VISUAL or $EDITOR if there is a terminal.

    $ contextui edit webhook-retry --append "A fixed delay overloaded the queue." --priority high
    """
    given = options.given(values)
    if "files" in given:
        given["files"] = [path for path in given["files"] if path]
    if call.interactive and len(refs) == 1 and not given and append is None:
        _edit_in_editor(call, refs[0])
    else:
        rows.reply_all_changed(call, "Edited", records.edit(call.space, refs, given, append), refs)


def _edit_in_editor(call: Call, ref: str) -> None:
    item = records.find_exact(call.space, ref)
    with call.editing(documents.editable_text(item)) as text:
        if text is None or not (values := documents.edited_values(item, text)):
            call.reply(item, (), "Nothing was changed.")
            return
        (edited,) = records.edit(call.space, item.uid, values, based_on=item)
    rows.reply_changed(call, "Edited", edited)


@command()
@click.argument("ref", type=options.reference(*vocabulary.COMMENTED))
@click.argument("text", type=TEXT)
def comment(call: Call, ref: str, text: str) -> None:
    """Comment on an issue, a thread, a note or a plan.

    TEXT is Markdown; `-` reads it from standard input. An agent that holds the issue, or that opened the thread, is
    told of the comment. The thread stays open.

    $ contextui comment SHOP-12 "It also happens with refunds."
    """
    rows.reply_changed(call, "Commented on", records.comment(call.space, ref, text)[0])


@command()
@options.refs(RECORD, required=False)
@click.option("--filter", type=options.FILTER, default="", help="Also change every note that matches this filter.")
@click.option("--add", type=TAG, multiple=True, help="A tag to add. Repeatable.")
@click.option("--remove", type=TAG, multiple=True, help="A tag to remove. Repeatable.")
@click.option("--suggested", is_flag=True, help="Add each note's suggested tags, except those given to --remove.")
def tag(call: Call, refs: tuple[str, ...], filter: str, **changes: Any) -> None:
    """Add and remove tags.

    $ contextui tag --filter file:shop/hooks.py --add stripe
    """
    if not refs and not filter.strip():
        raise BadInput("Name the records to tag, or select notes with --filter.")
    items = records.tag(call.space, refs, filter=filter, **changes)
    if not items:
        call.notice("No note matches that filter.")
    call.reply_each(items, rows.changed(call, "Tagged", items), single=len(refs) == 1 and not filter)


@command()
@options.paged
def tags(call: Call) -> None:
    """List the tags in use, most common first.

    $ contextui tags --limit 10
    """
    counts = [{"tag": name, "count": count} for name, count in records.tags_in_use(call.space).items()]
    call.reply_list(counts, _tag_rows, "No tags yet. `contextui tag REF --add TAG` adds one.")


def _tag_rows(call: Call, counts: Sequence[dict[str, Any]]) -> Iterable[Line]:
    digits = max((len(str(entry["count"])) for entry in counts), default=0)
    return table(([f"{entry['count']:{digits}}", Span(entry["tag"], "blue")] for entry in counts), call.width)


@command()
@options.refs(RECORD)
def delete(call: Call, refs: tuple[str, ...]) -> None:
    """Delete records. This can be undone.

    $ contextui delete fixed-delay
    """
    rows.reply_all_changed(call, "Deleted", records.delete(call.space, refs), refs)


@command()
@options.refs(_DELETED)
def undelete(call: Call, refs: tuple[str, ...]) -> None:
    """Bring deleted records back.

    `contextui search is:deleted` lists them.

    $ contextui undelete fixed-delay
    """
    restored = records.undelete(call.space, refs)
    rows.reply_all_changed(call, "Undeleted" if call.space.last_operation else "Unchanged:", restored, refs)


@command()
@click.argument("ref", type=RECORD)
@options.yes
def purge(call: Call, ref: str, yes: bool) -> None:
    """Erase a record's text permanently.

    It is erased from the history, from backups, from the copies that contextui made of it and, at the next sync,
    from remotes. REF may also be a session, a context branch, a project or the text of a claim. This cannot be undone.

    $ contextui purge staging-password --yes
    """
    if not yes and not call.interactive:
        raise BadInput("Purging cannot be undone. Add --yes to go ahead, or use `contextui delete`.")
    if not yes and not call.output.confirm(f"Erase {quoted(ref)} and its history for good?"):
        raise ContextuiError("Nothing was purged.")
    if item := records.purge(call.space, ref):
        rows.reply_changed(call, "Purged", item)
    else:
        call.reply({"record": "claim", "title": "(purged)"}, ["Purged the claim."])
