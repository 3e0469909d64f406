"""The parts of the status, wrap-up and handoff reports, as Markdown. Long lines and lists are cut to limit size."""

from collections.abc import Iterable, Sequence

from contextui import markdown
from contextui.core import loading, scopes
from contextui.core.claims import Claim
from contextui.core.resumption import RemainingItem
from contextui.core.workspace import Workspace
from contextui.errors import Message
from contextui.model.items import Checkpoint, Note
from contextui.store import note_queries
from contextui.text import block_quote, counted, lead, shorten, visible_line, with_id

_MAX_NOTES = 6
_MAX_LINES = 12
_LINE_LENGTH = 140
_SUMMARY_LENGTH = 1200


def key_notes(space: Workspace) -> dict[str, list[Note]]:
    """Return the notes that the next agent most needs, under the headings Urgent, Decisions and Dead ends."""
    found = note_queries.key_notes(space, scopes.hidden_rows(space), scopes.lookup_order(space), _MAX_NOTES)
    groups = {"Urgent": found.urgent, "Decisions": found.decisions, "Dead ends": found.dead_ends}
    return {heading: loading.load_all(space, Note, uids) for heading, uids in groups.items()}


def document(*blocks: str) -> str:
    """Join the blocks that are not empty as paragraphs, keeping their next steps."""
    parts = [part for block in blocks if block for part in ("\n\n", block)]
    return Message(*parts[1:])


def section(heading: str, lines: Sequence[str]) -> str:
    """Return a heading with a bulleted list, or an empty string if there are no lines."""
    more = [f"and {len(lines) - _MAX_LINES:,} more"] if len(lines) > _MAX_LINES else []
    return "\n- ".join([f"## {heading}", *map(visible_line, lines[:_MAX_LINES]), *more]) if lines else ""


def note_sections(groups: dict[str, list[Note]]) -> Iterable[str]:
    """Yield a section for each group of notes. A note is listed only in the first group that has it."""
    shown: set[str] = set()
    for heading, notes in groups.items():
        yield section(heading, [_note_line(note) for note in notes if note.uid not in shown])
        shown.update(note.uid for note in notes)


def cited(id: str | None, text: str) -> str:
    """Return a shortened text, after its record's id if it has one."""
    return with_id(id, clipped(text))


def clipped(text: str) -> str:
    """Return a text as one short line."""
    return shorten(visible_line(text), _LINE_LENGTH)


def checkpoint_line(checkpoint: Checkpoint) -> str:
    where = f", on {clipped(checkpoint.branch)}" if checkpoint.branch else ""
    return f"{cited(checkpoint.id, checkpoint.name)} ({counted(checkpoint.note_count, 'note')}{where})"


def summary(checkpoint: Checkpoint) -> str:
    """Return a section that quotes a checkpoint's summary, or an empty string if it has no summary."""
    text = markdown.abridged(checkpoint.summary.strip(), _SUMMARY_LENGTH)
    return text and f"## Summary\n{block_quote(text)}"


def remaining(items: Sequence[RemainingItem]) -> str:
    """Return a section with the items that are still open."""
    return section("Remaining work", [cited(item.id, item.text) for item in items if item.outcome == "open"])


def claims(heading: str, held: Sequence[Claim]) -> str:
    return section(heading, [cited(claim.issue, claim.title) for claim in held])


def _note_line(note: Note) -> str:
    in_body = markdown.dead_end({"body": note.body})
    failed = note.what_failed or (lead(in_body) not in note.title and in_body)
    details = (("Why", note.rationale), ("Failed", failed), ("Worked", note.what_worked))
    parts = [cited(note.id, note.title), *(f"{label}: {clipped(lead(text))}" for label, text in details if text)]
    if note.unmerged:
        parts.append(f"on unmerged {note.branch}")
    return " · ".join(parts) + (" (the code that it cites has changed)" if note.drifted else "")
