"""Records in full, and their history, as Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from contextui.clock import local_time
from contextui.core import documents, relations, summaries
from contextui.core.checkpointing import checkpoints
from contextui.core.drift import review
from contextui.core.history import activity, differences
from contextui.core.knowledge import conflicts
from contextui.core.work import plans
from contextui.core.workspace import Workspace
from contextui.mcp import replies
from contextui.mcp.native import lines
from contextui.model.items import Checkpoint, Issue, Item, Note, Plan
from contextui.text import block_quote


def records(space: Workspace, items: Sequence[Item]) -> str:
    """Ties cost queries for each record, so only a record alone shows them all."""
    return "\n\n".join("\n\n".join(filter(None, _blocks(space, item, alone=len(items) == 1))) for item in items)


def history(space: Workspace, item: Item) -> str:
    found = [f"## History of {lines.named(item)}"]
    for revision in activity.history(space, item.uid):
        operation = revision.operation
        found.append(f"\n### {local_time(operation.at)} {operation.actor} {operation.summary}")
        for field in revision.change.fields:
            found += [f"{field.field}:", *(f"{sign} {text}" for sign, text in differences.diff_lines(field))]
    return "\n".join(found)


def _summary(summary: summaries.Summary) -> Iterator[str]:
    if summary.saves_reading:
        yield f"- summary{' by a model' * bool(summary.model)}: {summary.text}"
    if summary.new_tags:
        yield f"- suggested tags: {', '.join(summary.new_tags)}"


def _drift(space: Workspace, note: Note) -> Iterator[str]:
    if not note.drifted:
        return
    for change in review.changes(space, [note]).get(note.uid, ()):
        yield f"### {lines.brief(change.heading, 300)}"
        fence = "`" * (3 + max((line.count("`") for line in change.diff), default=0))
        yield "\n".join([f"{fence}diff", *change.diff, fence]) if change.diff else ""
        yield change.remark or ""
    yield f'If the note still holds: `edit(ids=["{note.id}"], action="confirm")`. If not, edit its body or delete it.'


def _conflicts(space: Workspace, item: Item) -> Iterator[str]:
    for conflict in (found := conflicts.other_versions(space, item)):
        yield f"### A conflicting {conflict.label}, by {lines.brief(conflict.other.actor, 60)}"
        yield block_quote(conflict.texts[1])
    if found:
        call = f'edit(ids=["{item.id}"], action="resolve")'
        yield f"If you can tell which is right, `{call}` keeps the present text; with `body`, that replaces both."


def _blocks(space: Workspace, item: Item, *, alone: bool) -> Iterator[str]:
    # Next to an issue's claimant, a bare name would read as a second one.
    labelled = replace(item, actor=f"created by {item.actor}") if isinstance(item, Issue) else item
    yield documents.markdown(labelled).rstrip("\n")
    yield from _conflicts(space, item)
    if isinstance(item, Note):
        particulars = {"source": item.source, "channel": item.channel, **item.metadata}
        particulars |= {} if alone else {"replaced by": item.superseded_by}
        yield "\n".join(f"- {name}: {value}" for name, value in particulars.items() if value is not None)
        yield "\n".join(_summary(summaries.of(space, item)))
        yield from _drift(space, item)
    elif isinstance(item, Plan) or (isinstance(item, Issue) and alone):
        if steps := lines.steps(plans.tree(space, item.uid)):
            yield "\n".join(["### Steps\n", *steps])
    elif isinstance(item, Checkpoint):
        rest = f'checkpoint(action="notes", name="{item.id}")'
        if files := item.git.changed_files:
            yield f"Uncommitted then: {lines.brief(', '.join(files), 1000)}"
        if held := checkpoints.held_notes(space, item.uid, replies.PAGE_LENGTH):
            more = [f"And {item.note_count - len(held):,} more: `{rest}`."] * (item.note_count > len(held))
            yield "\n".join(["### Holds\n", *(lines.row(space, note) for note in held), *more])
    if alone:
        yield "\n".join(
            f"- {tie.label} [{tie.id}] {lines.brief(tie.title)}{' (closed)' * tie.closed}"
            for tie in relations.relations(space, item)
        )
