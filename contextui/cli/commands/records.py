"""Commands for records of any type: showing, editing, tagging and deleting them."""

from collections.abc import Callable, Iterable, Sequence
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
from contextui.model.items import Item
from contextui.text import quoted

_KINDS = (*vocabulary.NOTE_KINDS, *vocabulary.THREAD_KINDS)
_STATUSES = (*vocabulary.ISSUE_STATUSES, *vocabulary.PLAN_STATUSES)
_SHARED_FIELDS = ("body", "title", "priority", "status", "kind", "metadata")
_DELETED = options.Value("ref", "deleted", *vocabulary.RECORDS, "session")
_filter = click.option("--filter", type=options.FILTER, default="", help="Also every note that matches this filter.")


@command()
@options.refs(RECORD)
def show(call: Call, refs: tuple[str, ...]) -> None:
    """Show records in full, or one conversation:ID or commit:ID from history.

    $ contextui show webhook-retry SHOP-12
    """
    if len(refs) == 1 and ":" in refs[0]:
        from contextui.actions import past
        from contextui.cli.views import past_pages

        if past.is_named(call.space, refs[0]):
            past_pages.reply(call, refs[0])
            return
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
@options.refs(RECORD, required=False)
@_filter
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
def edit(call: Call, refs: tuple[str, ...], filter: str, append: str | None, **values: Any) -> None:
    """Change the fields of records, or open one in your editor.

    An empty text clears a field. With no option, the record opens in $VISUAL or $EDITOR if there is a terminal.

    $ contextui edit webhook-retry --append "A fixed delay overloaded the queue." --priority high
    """
    given = options.given(values)
    if "files" in given:
        given["files"] = [path for path in given["files"] if path]
    if call.interactive and len(refs) == 1 and not filter and not given and append is None:
        _edit_in_editor(call, refs[0])
    else:
        _change_all(call, "Edited", refs, filter, lambda targets: records.edit(call.space, targets, given, append))


def _change_all(
    call: Call, verb: str, refs: Sequence[str], filter: str, change: Callable[[list[str]], list[Item]]
) -> None:
    """Change the named records and the notes that match a filter, and print them."""
    if not refs and not filter.strip():
        raise BadInput("Name at least one record, or select notes with --filter.")
    if not (targets := records.selected(call.space, refs, filter)):
        call.notice("No note matches that filter.")
    items = change(targets) if targets else []
    verb = verb if call.space.last_operation else "Unchanged:"
    call.reply_each(items, rows.changed(call, verb, items), single=len(refs) == 1 and not filter)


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

    TEXT is Markdown; `-` reads it from standard input. An agent that has claimed the issue is told of the comment.
    A thread stays open, and whoever opened it gets the reply in their briefing.

    $ contextui comment SHOP-12 "It also happens with refunds."
    """
    rows.reply_changed(call, "Commented on", records.comment(call.space, ref, text)[0])


@command()
@options.refs(RECORD, required=False)
@_filter
@click.option("--add", type=TAG, multiple=True, help="A tag to add. Repeatable.")
@click.option("--remove", type=TAG, multiple=True, help="A tag to remove. Repeatable.")
@click.option("--suggested", is_flag=True, help="Add each note's suggested tags, except those given to --remove.")
def tag(call: Call, refs: tuple[str, ...], filter: str, **changes: Any) -> None:
    """Add and remove tags.

    $ contextui tag --filter file:shop/hooks.py --add stripe
    """
    _change_all(call, "Tagged", refs, filter, lambda targets: records.tag(call.space, targets, **changes))


@command()
@click.option("--rename", type=TAG, multiple=True, help="A tag to rename on every record. Repeatable.")
@click.option("--to", type=TAG, help="The new name. If that tag is in use, they merge.")
@click.option("--remove", type=TAG, multiple=True, help="A tag to remove from every record. Repeatable.")
@options.paged
def tags(call: Call, rename: tuple[str, ...], to: str | None, remove: tuple[str, ...]) -> None:
    """List the tags in use, or rename, merge or remove them.

    The most common come first. A change applies to records of every type, and is one undo step.

    $ contextui tags --limit 10
    """
    if bool(rename) != bool(to) or (rename and remove):
        raise BadInput("Give either --rename OLD with --to NEW, or --remove TAG.")
    if rename or remove:
        items = records.rename_tag(call.space, rename or remove, to or "")
        call.reply_each(
            items, rows.changed(call, "Retagged" if call.space.last_operation else "Unchanged:", items), single=False
        )
        return
    counts = [{"tag": name, "count": count} for name, count in records.tags_in_use(call.space).items()]
    call.reply_list(counts, _tag_rows, "No tags yet. `contextui tag REF --add TAG` adds one.")


def _tag_rows(call: Call, counts: Sequence[dict[str, Any]]) -> Iterable[Line]:
    digits = max((len(str(entry["count"])) for entry in counts), default=0)
    return table(([f"{entry['count']:{digits}}", Span(entry["tag"], "blue")] for entry in counts), call.width)


@command()
@options.refs(RECORD, required=False)
@_filter
def delete(call: Call, refs: tuple[str, ...], filter: str) -> None:
    """Delete records. This can be undone.

    $ contextui delete fixed-delay
    """
    _change_all(call, "Deleted", refs, filter, lambda targets: records.delete(call.space, targets))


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
