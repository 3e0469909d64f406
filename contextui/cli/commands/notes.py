"""Saving, listing, superseding and pruning notes."""

from typing import Any

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.options import NOTE, TEXT, word
from contextui.cli.parsing import command
from contextui.cli.views import rows
from contextui.core import notes
from contextui.errors import BadInput
from contextui.model import vocabulary
from contextui.text import counted


@command()
@click.argument("body", type=TEXT, required=False)
@options.fields("note", without=["body"])
@click.option("--tag", "tags", type=options.TAG, multiple=True, help="A tag. Repeatable.")
@click.option(
    "--scope",
    type=word("scope", vocabulary.SCOPES),
    help="project, branch or session. Default: the context branch, if any.",
)
@click.option("--file", "files", type=options.CITATION, multiple=True, help="Code that it cites. Repeatable.")
@click.option("--supersedes", type=NOTE, multiple=True, help="A note that this replaces. Repeatable.")
@click.option("--caused-by", type=NOTE, help="The note that led to this one.")
@click.option("--opens", type=TEXT, multiple=True, help="A thread to open. Repeatable.")
@click.option("--closes", type=options.THREAD, multiple=True, help="A thread to close. Repeatable.")
@click.option("--completes", type=options.ISSUE, multiple=True, help="An issue to close. Repeatable.")
@click.option("--from", "path", type=options.FILE, metavar="FILE", help="Save JSON Lines of notes, all or none.")
def save(call: Call, body: str | None, path: str | None, **values: Any) -> None:
    """Save a note.

    BODY is Markdown; `-` reads it from standard input. Without one, a terminal opens your editor.
    """
    given = {name: value for name, value in values.items() if value not in (None, ())}
    if path is not None:
        if body is not None or given:
            raise BadInput("--from takes no body and no other option. Put each note's fields on its line.")
        _save_lines(call, path)
    elif body is not None:
        _save(call, body, given)
    elif call.interactive:
        from contextui.cli.drafting import drafting

        with drafting(call, vocabulary.TEMPLATES.get(given.get("kind", ""), "")) as text:
            if text is None:
                raise BadInput("Nothing was written, so nothing was saved.")
            _save(call, text.removesuffix("\n"), given)
    else:
        raise BadInput("A note needs a body. Give it as an argument, or `-` to read it from standard input.")


def _save(call: Call, body: str, given: dict[str, Any]) -> None:
    from contextui.actions import notes as saving

    saved = saving.save(call.space, body, **given)
    call.reply(saved, [*rows.changed(call, "Saved" if saved.created else "Updated", [saved.note]), *saved.expiry])


def _save_lines(call: Call, path: str) -> None:
    from contextui.transfer import sources
    from contextui.transfer.formats import note_lines

    drafts = note_lines.read_drafts(call.space, sources.open_source(options.claim_stdin(call, path)))
    if call.as_json:
        call.reply_each(notes.save_drafts(call.space, drafts), (), single=False)
    else:
        created = sum(is_new for _, is_new in notes.write_drafts(call.space, drafts))
        call.reply(None, [f"Saved {counted(len(drafts), 'note')}: {created:,} new, {len(drafts) - created:,} updated."])


@command("list")
@options.filtered
@options.paged
def list_notes(call: Call, filter: str) -> None:
    """List live notes, newest first.

    A FILTER has words, "phrases" and the terms kind:, tag:, key:GLOB, id:, type:, plan:, parent:, status:,
    priority:, branch:, context:, session:, by:, since:, file: and
    is:pinned|drifted|conflicted|expired|superseded|deleted.
    All must hold; `tag:a,b` means either, and `-` before a term negates it.
    """
    empty = "No note matches that filter." if filter else "No notes yet. `contextui save TEXT` saves one."
    call.reply_list(notes.listing(call.space, filter), rows.notes, empty)


@command()
@click.argument("old", type=NOTE)
@click.argument("new", type=NOTE, required=False)
@click.option("--clear", is_flag=True, help="Make OLD current again.")
def supersede(call: Call, old: str, new: str | None, clear: bool) -> None:
    """Mark a note as replaced by another."""
    if clear == (new is not None):
        raise BadInput("Name the note that replaces it, or give --clear to make it current again.")
    note = notes.supersede(call.space, old, new)
    call.reply(note, rows.changed(call, "Reinstated" if clear else "Superseded", [note]))


@command()
@click.option("--dry-run", is_flag=True, help="Only list what would be deleted.")
def prune(call: Call, dry_run: bool) -> None:
    """Delete the expired notes. This can be undone."""
    from contextui.core import deletion

    expired = notes.prunable(call.space)[:] if dry_run else deletion.prune(call.space)
    lines = rows.notes(call, expired) if dry_run else rows.changed(call, "Deleted", expired)
    preview = f"Without --dry-run, this deletes {counted(len(expired), 'note')}." if dry_run else None
    call.reply_page(expired, len(expired), lines, "No note has expired.", preview, dry_run=dry_run)
