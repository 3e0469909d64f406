"""The state of the work as Markdown for an agent. Lines and lists are both cut short, so that a reply is bounded."""

from collections.abc import Iterable, Sequence

from contextui import markdown
from contextui.core import loading, scopes
from contextui.core.checkpoint_resume import RemainingItem
from contextui.core.claims import Claim
from contextui.core.workspace import Workspace
from contextui.errors import Message
from contextui.model.items import Checkpoint, Note
from contextui.model.vocabulary import NORMAL
from contextui.store import conditions
from contextui.store.conditions import Sql
from contextui.store.models import Record
from contextui.text import block_quote, counted, lead, shorten, visible_line, with_id

MOST_NOTES = 6
_MOST_LINES = 12
_LINE_LENGTH = 140
_SUMMARY_LENGTH = 1200


def urgent(space: Workspace) -> list[Note]:
    """Pinned notes, then critical and high ones."""
    pressing = Record.pinned.is_null(False) | (Record.priority < NORMAL)
    return _current(space, pressing, Record.pinned.is_null(), Record.priority)


def decisions(space: Workspace) -> list[Note]:
    return _current(space, Record.kind == "decision")


def dead_ends(space: Workspace) -> list[Note]:
    return _current(space, Record.dead_end.is_null(False))


def document(*blocks: str) -> str:
    """Join the blocks that are not empty as paragraphs, keeping their next steps."""
    parts = [part for block in blocks if block for part in ("\n\n", block)]
    return Message(*parts[1:])


def section(heading: str, lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    return "\n- ".join([f"## {heading}", *map(visible_line, lines[:_MOST_LINES]), *more]) if lines else ""


def note_sections(groups: dict[str, list[Note]]) -> Iterable[str]:
    """A note is shown in the first group that has it."""
    shown: set[str] = set()
    for heading, notes in groups.items():
        yield section(heading, [_note(note) for note in notes if note.uid not in shown])
        shown.update(note.uid for note in notes)


def cited(id: str | None, text: str) -> str:
    return with_id(id, clipped(text))


def clipped(text: str) -> str:
    return shorten(visible_line(text), _LINE_LENGTH)


def checkpoint_line(checkpoint: Checkpoint) -> str:
    where = f", on {clipped(checkpoint.branch)}" if checkpoint.branch else ""
    return f"{cited(checkpoint.id, checkpoint.name)} ({counted(checkpoint.note_count, 'note')}{where})"


def summary(checkpoint: Checkpoint) -> str:
    text = markdown.abridged(checkpoint.summary.strip(), _SUMMARY_LENGTH)
    return text and f"## Summary\n{block_quote(text)}"


def remaining(items: Sequence[RemainingItem]) -> str:
    return section("Remaining work", [cited(item.id, item.text) for item in items if item.outcome == "open"])


def claims(heading: str, held: Sequence[Claim]) -> str:
    return section(heading, [cited(claim.issue, claim.title) for claim in held])


def _current(space: Workspace, condition: Sql, *order: Sql) -> list[Note]:
    in_scope = Record.scope.is_null() | Record.scope.in_(scopes.lookup_order(space))
    query = Record.select(Record.uid).where(
        conditions.is_current_note(space, scopes.hidden_rows(space)), Record.kind != "trace", in_scope, condition
    )
    uids = space.store.column(query.order_by(*order, Record.touched_at.desc()).limit(MOST_NOTES))
    return loading.load_all(space, Note, uids)


def _note(note: Note) -> str:
    in_body = markdown.dead_end({"body": note.body})
    failed = note.what_failed or (lead(in_body) not in note.title and in_body)
    told = (("Why", note.rationale), ("Failed", failed), ("Worked", note.what_worked))
    parts = [cited(note.id, note.title), *(f"{label}: {clipped(lead(text))}" for label, text in told if text)]
    parts += [f"on unmerged {note.branch}"] * note.unmerged
    return " · ".join(parts) + (" (the code that it cites has changed)" if note.drifted else "")
