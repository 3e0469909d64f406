"""One record in full."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from contextui.cli.call import PAGE_LENGTH, Call
from contextui.cli.layout import Cell, Span, bold, dim, handle, joined, line, table, wrapped
from contextui.cli.views import diffs, rows
from contextui.core import relations, usage
from contextui.markdown import is_fence, is_heading
from contextui.model import documents
from contextui.model.items import Checkpoint, Issue, Item, Note, Plan, Project, Session, to_json
from contextui.text import counted

if TYPE_CHECKING:
    from contextui.core.drift_review import Change
    from contextui.core.summaries import Summary

_WIDEST_TEXT = 100


def reply(call: Call, items: Sequence[Item]) -> None:
    """Records with what they hold. Ties cost queries for each record, so only a record alone shows them."""
    single = len(items) == 1
    summed = _summaries(call, items)
    used = usage.note_values(call.space, (item.uid for item in items))
    pages = (page(call, one, with_ties=single, summary=summed.get(one.uid), use=used.get(one.uid)) for one in items)
    values = [_data(call, one, summed.get(one.uid), used.get(one.uid)) for one in items] if call.as_json else items
    call.reply_each(values, spaced(pages), single=single)


def page(
    call: Call, item: Item, *, with_ties: bool = False, summary: "Summary | None" = None, use: usage.Value | None = None
) -> Iterator[Cell]:
    blocks = [heading(call, item), *(section(call, *part) for part in documents.sections(item))]
    if use and not item.deleted:
        blocks[0] = chain(blocks[0], map(dim, wrapped(use.summary, call.width)))
    if summary:
        blocks[0] = chain(blocks[0], _summary(call, summary))
    match item:
        case Note():
            blocks += [diffs.changes(_drift(call, item)), _particulars(item)]
        case Plan() | Issue() if with_ties or isinstance(item, Plan):
            blocks.append(_steps(call, item))
        case Checkpoint():
            blocks += [git_state(item), _held_notes(call, item)]
        case Session() | Project():
            blocks.append(section(call, None, item.description or ""))
    if with_ties:
        blocks.append(ties(call, relations.relations(call.space, item)))
    yield from spaced(blocks)


def heading(call: Call, item: Item) -> Iterator[Cell]:
    name = (item.key or item.record) if isinstance(item, Note) else item.title
    yield joined([handle(item.id), bold(name)], "  ")
    own = [item.status] if isinstance(item, Session) else []
    if isinstance(item, Project):
        yield joined([dim(f"prefix {item.prefix}"), rows.folders(item)], dim(" · "))
    else:
        yield from map(dim, wrapped(" · ".join(own + documents.facts(item)), call.width))


def section(call: Call, title: str | None, markdown: str) -> Iterator[Cell]:
    """Markdown as it was written, with headings in bold and prose wrapped."""
    if title:
        yield bold(title)
    width = call.width and min(call.width, _WIDEST_TEXT)
    in_code = False
    for text in markdown.replace("\r\n", "\n").strip("\n").split("\n") if markdown else ():
        on_fence = is_fence(text.lstrip())
        in_code ^= on_fence
        if in_code or on_fence or text.startswith(("    ", "\t", "|")):
            yield dim(text) if on_fence else text
        else:
            style = "bold" if is_heading(text) else ""
            yield from (Span(part, style) for part in wrapped(text, width))


def spaced(blocks: Iterable[Iterable[Cell]]) -> Iterator[Cell]:
    """The blocks that have any lines, with an empty line between them."""
    gap: list[Cell] = []
    for block in filter(None, map(list, blocks)):
        yield from chain(gap, block)
        gap = [None]


def ties(call: Call, found: Sequence[relations.Relation]) -> Iterator[Cell]:
    yield from table(
        ([dim(tie.label), handle(tie.id), dim(f"✓ {tie.title}") if tie.closed else tie.title] for tie in found),
        call.width,
    )


def git_state(checkpoint: Checkpoint) -> Iterator[Cell]:
    git = checkpoint.git
    if git.changed_files:
        yield line(bold("Changed files"), " ", dim(f"{len(git.changed_files):,}"))
        yield from git.changed_files[:PAGE_LENGTH]
        if len(git.changed_files) > PAGE_LENGTH:
            yield dim(f"and {len(git.changed_files) - PAGE_LENGTH:,} more")
    for label, statistics in (("staged", git.staged), ("unstaged", git.unstaged)):
        if statistics:
            yield dim(f"{label}: {statistics}")


def _summaries(call: Call, items: Sequence[Item]) -> "dict[str, Summary]":
    if not any(isinstance(item, Note) for item in items):
        return {}
    from contextui.core import summaries

    return summaries.of_all(call.space, items)


def _summary(call: Call, summary: "Summary") -> Iterator[Cell]:
    width = call.width and min(call.width, _WIDEST_TEXT)
    if summary.new_tags:
        yield from map(dim, wrapped("suggested " + " ".join(f"#{tag}" for tag in summary.new_tags), width))
    if summary.saves_reading:
        label = "model's summary:" if summary.model else "summary:"
        first, *rest = wrapped(f"{label} {summary.text}", width)
        yield line(dim(label), first.removeprefix(label))
        yield from rest


def _data(call: Call, item: Item, summary: "Summary | None", use: usage.Value | None) -> Any:
    if summary or use:
        summed = summary and {"summary": summary.text, "suggested_tags": summary.tags, "summary_model": summary.model}
        return to_json(item) | (summed or {}) | (to_json(use) or {}) | {"drift": _drift(call, item)}
    if isinstance(item, Plan):
        from contextui.core import plans

        return to_json(item) | {"children": plans.tree(call.space, item.uid).children}
    if isinstance(item, Checkpoint):
        from contextui.core import checkpoints

        return to_json(item) | {"notes": checkpoints.held_notes(call.space, item.uid)}
    return item


def _drift(call: Call, item: Item) -> "list[Change]":
    if not (isinstance(item, Note) and item.drifted):
        return []
    from contextui.core import drift_review

    return drift_review.changes(call.space, [item]).get(item.uid, [])


def _particulars(note: Note) -> Iterator[Cell]:
    given = {"source": note.source, "channel": note.channel, "action": note.action_type, **note.metadata}
    yield from table(([dim(name), str(value)] for name, value in given.items() if value is not None), None)


def _steps(call: Call, item: Item) -> Iterator[Cell]:
    from contextui.cli.views import trees
    from contextui.core import plans

    top = plans.tree(call.space, item.uid)
    if top.children:
        yield line(bold("Steps"), "  ", rows.meter(top.done, top.total))
        yield from trees.branches(call, top)


def _held_notes(call: Call, checkpoint: Checkpoint) -> Iterator[Cell]:
    from contextui.core import checkpoints

    held = checkpoints.held_notes(call.space, checkpoint.uid, call.page_length())
    if held:
        yield bold(f"Holds {counted(checkpoint.note_count, 'note')}")
        yield from rows.notes(call, held)
    if len(held) < checkpoint.note_count:
        yield dim(f"and {checkpoint.note_count - len(held):,} more; `checkpoint show {checkpoint.id} --all` lists them")
