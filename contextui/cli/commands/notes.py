"""Commands for notes: saving, listing, superseding and pruning them, and following their causes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from contextui.actions import notes
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Line, Span, bold, dim, handle, joined, line, table
from contextui.cli.options import NOTE, TEXT, word
from contextui.cli.parsing import command
from contextui.cli.views import rows
from contextui.errors import BadInput
from contextui.model import vocabulary
from contextui.text import counted

if TYPE_CHECKING:
    from contextui.actions.why import Step

_MAX_INDENT = 8
_stated = click.option("--stated", is_flag=True, help="Leave out the inferred links.")
_all_projects = click.option("--all-projects", is_flag=True, help="Also infer links to other projects' notes.")


@command()
@click.argument("body", type=TEXT, required=False)
@options.fields("note", without=["body"])
@click.option("--tag", "tags", type=options.TAG, multiple=True, help="Add a tag. Repeatable.")
@click.option(
    "--scope",
    type=word("scope", vocabulary.SCOPES),
    help="One of project, branch, session (default: the context branch, if there is one).",
)
@click.option(
    "--file", "files", type=options.CITATION, multiple=True, help="Cite PATH, PATH:A-B or PATH::SYMBOL. Repeatable."
)
@click.option("--supersedes", type=NOTE, multiple=True, help="A note that this one replaces. Repeatable.")
@click.option("--caused-by", type=NOTE, help="The note that led to this one.")
@click.option("--opens", type=TEXT, multiple=True, help="Also open a thread. Repeatable.")
@click.option("--closes", type=options.THREAD, multiple=True, help="Also close a thread. Repeatable.")
@click.option("--completes", type=options.ISSUE, multiple=True, help="Also close an issue. Repeatable.")
@click.option("--from", "path", type=options.FILE, metavar="FILE", help="Save all notes of a JSON Lines file, or none.")
def save(call: Call, body: str | None, path: str | None, **values: Any) -> None:
    """Save a note.

    BODY is Markdown; `-` reads it from standard input. Without a body, your editor opens if there is a terminal.

    $ contextui save "Retry webhooks five times" --kind decision --key webhook-retry --file shop/hooks.py:10-24
    """
    given = options.given(values)
    if path is not None:
        if body is not None or given:
            raise BadInput("--from takes no body and no other option. Put each note's fields on its line.")
        _save_from_file(call, path)
    elif body is not None:
        _save(call, body, given)
    elif call.interactive:
        with call.editing(vocabulary.TEMPLATES.get(given.get("kind", ""), "")) as text:
            if text is None:
                raise BadInput("Nothing was written, so nothing was saved.")
            _save(call, text.removesuffix("\n"), given)
    else:
        raise BadInput("A note needs a body. Give it as an argument, or `-` to read it from standard input.")


def _save(call: Call, body: str, given: dict[str, Any]) -> None:
    saved = notes.save(call.space, body, **given)
    call.reply(saved, [*rows.changed(call, "Saved" if saved.created else "Updated", [saved.note]), *saved.expiry])


def _save_from_file(call: Call, path: str) -> None:
    batch = notes.save_from_file(call.space, options.check_stdin(call, path), with_notes=call.as_json)
    summary = f"Saved {counted(batch.total, 'note')}: {batch.created:,} new, {batch.updated:,} updated."
    call.reply_each(batch.saved, [summary], single=False)


@command("list")
@options.filtered
@options.sorted_by("note")
@options.paged
def list_notes(call: Call, filter: str, sort: str | None) -> None:
    """List live notes, newest first.

    A FILTER has words, "phrases" and the terms kind:, tag:, key:GLOB, id:, type:, plan:, parent:, status:,
    priority:, branch:, context:, session:, by:, assignee:, since:, until:, file: and
    is:pinned|drifted|conflicted|similar|unreviewed|unread|chatter|expired|superseded|deleted.
    A note must match all of them. `tag:a,b` matches either tag, and `-` before a term negates it.

    $ contextui list kind:decision since:7d -tag:billing
    """
    empty = "No note matches that filter." if filter else "No notes yet. `contextui save TEXT` saves one."
    call.reply_list(notes.listing(call.space, filter, sort=sort), rows.notes, empty)


@command()
@click.argument("first", metavar="OLD...", type=NOTE)
@click.argument("rest", metavar="[NEW]", type=NOTE, nargs=-1)
@click.option("--clear", is_flag=True, help="Make one OLD note current again.")
def supersede(call: Call, first: str, rest: tuple[str, ...], clear: bool) -> None:
    """Mark notes as replaced by the last one named.

    $ contextui supersede fixed-delay no-retry webhook-retry
    """
    if clear == bool(rest):
        raise BadInput("Name the note that replaces it, or give --clear to make it current again.")
    old = [first, *rest[:-1]]
    replaced = notes.supersede_all(call.space, old, None if clear else rest[-1])
    rows.reply_all_changed(call, "Reinstated" if clear else notes.outcome(replaced), replaced, old)


@command()
@options.refs(NOTE)
@options.fields("note")
@click.option("--tag", "tags", type=options.TAG, multiple=True, help="Replace the tags. Repeatable.")
@click.option("--summary", "-s", type=TEXT, hidden=True)
def merge(call: Call, refs: tuple[str, ...], summary: str | None, **values: Any) -> None:
    """Replace notes with one that holds them all.

    The new note has all their texts, reasons, dead ends, tags and citations, the first key, and the strongest kind,
    priority and lifetime. Options override these, and an empty text leaves a field out.

    $ contextui merge webhook-retry fixed-delay --body "Retry webhooks five times, backing off"
    """
    from contextui.actions import branches

    is_alone = len(refs) == 1 and not options.given(values)
    if summary is not None and not is_alone:
        raise BadInput("--summary is for merging one context branch, and takes no other option. For notes, use --body.")
    if is_alone and (summary is not None or branches.exists(call.space, refs[0])):
        from contextui.cli.commands import contextgit

        contextgit.merge(call, refs[0], summary)
        return
    saved = notes.merge(call.space, refs, **options.given(values))
    call.reply(saved, [*rows.changed(call, "Merged into", [saved.note]), *saved.expiry])


@command()
@click.option("--dry-run", is_flag=True, help="Only list what would be deleted.")
def prune(call: Call, dry_run: bool) -> None:
    """Delete the expired notes. This can be undone.

    $ contextui prune --dry-run
    """
    expired = notes.prune(call.space, dry_run=dry_run)
    lines = rows.notes(call, expired) if dry_run else rows.changed(call, "Deleted", expired)
    preview = f"Without --dry-run, this deletes {counted(len(expired), 'note')}." if dry_run else None
    call.reply_page(expired, len(expired), lines, "No note has expired.", preview, dry_run=dry_run)


@command()
@click.argument("ref", type=NOTE)
@_stated
@_all_projects
@options.paged
def chain(call: Call, ref: str, stated: bool, all_projects: bool) -> None:
    """List a note's causes, root first.

    If a note states no cause, the most likely one is inferred and shown with the reasons.

    $ contextui chain webhook-retry
    """
    from contextui.actions import why

    found = why.chain(
        call.space, ref, limit=call.page_length(), offset=call.offset, stated=stated, all_projects=all_projects
    )
    empty = f"{found.note.id} has no known cause. Saving it again with --caused-by REF states one."
    call.reply_page(found.items, found.total, _step_lines(call, found.items, nested=False), empty)


@command()
@click.argument("ref", type=NOTE)
@_stated
@_all_projects
@options.paged
def dependents(call: Call, ref: str, **choices: bool) -> None:
    """List everything that depends on a note, in any project.

    $ contextui dependents use-postgres --stated
    """
    from contextui.actions import why

    found = why.dependents(call.space, ref, limit=call.page_length(), offset=call.offset, **choices)
    empty = f"Nothing depends on {found.note.id}."
    call.reply_page(found.items, found.total, _step_lines(call, found.items, nested=True), empty)


def _step_lines(call: Call, steps: "list[Step]", *, nested: bool) -> Iterator[Line]:
    def cells(step: "Step") -> Iterator[list[Cell]]:
        note = step.note
        indent = "  " * min(step.depth - 1, _MAX_INDENT) if nested else ""
        project = step.project and Span(f"in {step.project}:", "magenta")
        title = line(indent, joined([project, bold(note.key), rows.titled(note)]))
        yield [handle(note.id), rows.ago(call, note.created_at), rows.word(note.kind), title]
        if step.inferred:
            label = Span("inferred ", "yellow") if step.is_guess else None
            link = f"{'from' if nested else 'cause of'} {step.via}: {'; '.join(step.reasons)}"
            yield [None, None, None, line(indent, label, dim(link))]

    yield from table((row for step in steps for row in cells(step)), call.width)
