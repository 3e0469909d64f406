"""Records in full, and their history, as Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from contextui.clock import age, local_time
from contextui.core import (
    checkpoints,
    claims,
    conflicts,
    differences,
    drift_review,
    history,
    plans,
    relations,
    summaries,
)
from contextui.core.differences import RecordChange
from contextui.core.issue_trees import Node
from contextui.core.workspace import Workspace
from contextui.mcp import replies
from contextui.model import documents
from contextui.model.items import Checkpoint, ContextBranch, Issue, Item, Note, Plan, Session, Thread
from contextui.text import block_quote, counted, shorten, visible_line, with_id

_LONGEST_TITLE = 160
_MOST_TAGS = 5


def short(text: str, length: int = _LONGEST_TITLE) -> str:
    return shorten(visible_line(text[: length + 1]), length)


def name_of(item: Item) -> str:
    key = f"`{short(item.key)}` " if isinstance(item, Note) and item.key else ""
    return with_id(item.id, f"{key}{short(item.title)}")


def row(space: Workspace, item: Item) -> str:
    when = item.saved_at if isinstance(item, Note) else item.updated_at
    tags = " ".join(f"#{short(tag, 40)}" for tag in item.tags[:_MOST_TAGS]) + " …" * (len(item.tags) > _MOST_TAGS)
    elsewhere = isinstance(item, Note | Checkpoint) and item.branch not in (None, space.location.branch)
    place = f"on {'unmerged ' * (isinstance(item, Note) and item.unmerged)}{item.branch}"
    facts = [item.deleted and "deleted", *_facts(item), tags, elsewhere and place, age(when, space.now())]
    return visible_line(f"- {name_of(item)} ({', '.join(str(fact) for fact in facts if fact)})")


def changed(verb: str, items: Sequence[Item]) -> str:
    """What a write did."""
    lines = replies.some(items, lambda item: f"{verb} {item.record} {name_of(item)}", 'list(what="log")', most=100)
    return "\n".join(lines)


def change(one: RecordChange) -> str:
    fields = f": {', '.join(field.field for field in one.fields)}" if one.change == "changed" else ""
    return f"- [{one.id}] {short(one.title)} ({one.change}{fields})"


def steps(top: Node) -> list[str]:
    """What is under a plan or an issue, as a nested list."""
    upcoming = top.next_leaf()

    def under(parent: Node, indent: str) -> Iterator[str]:
        for node in parent.children:
            facts: list[object] = [
                "done" if node.complete else node.status not in ("open", "closed") and node.status,
                node.claimed_by and f"claimed by {'you' if node.mine else node.claimed_by}",
                node is upcoming and "next",
            ]
            told = ", ".join(fact for fact in facts if isinstance(fact, str))
            yield visible_line(f"{indent}- [{node.id}] {short(node.title)}{f' ({told})' if told else ''}")
            yield from under(node, indent + "  ")

    return list(under(top, ""))


def _facts(item: Item) -> list[object]:
    match item:
        case Note():
            warnings: list[object] = [item.expired and "expired", item.drifted and "its cited code has changed"]
            warnings += documents.standing(item)
            warnings += [item.superseded_by and f"replaced by {item.superseded_by}"]
            return [item.kind, item.priority != "normal" and item.priority, item.pinned and "pinned", *warnings]
        case Thread():
            return ["watch" if item.kind == "watch" else "thread", item.state != "live" and item.state]
        case Issue():
            status: list[object] = [item.status, documents.why_not_ready(item)]
            if item.status == "blocked" and item.waits_for:
                status = [f"blocked by {' '.join(item.waits_for[:5])}"]
            holder = item.claimed_by and f"claimed by {item.claimed_by}"
            return [item.type, *status, item.priority != "normal" and item.priority, holder]
        case Plan():
            return ["plan", item.status, f"{item.done}/{item.total} done", item.next and f"next {item.next.id}"]
        case Checkpoint():
            return ["checkpoint", counted(item.note_count, "note"), item.automatic and "automatic"]
        case ContextBranch():
            return [item.status, counted(item.note_count, "note"), item.current and "in force here"]
        case Session():
            return ["session", item.status, item.current and "yours"]
    return []


def record_pages(space: Workspace, items: Sequence[Item]) -> str:
    """Ties cost queries for each record, so only a record alone shows them all."""
    return "\n\n".join("\n\n".join(filter(None, _blocks(space, item, alone=len(items) == 1))) for item in items)


def history_page(space: Workspace, item: Item) -> str:
    found = [f"## History of {name_of(item)}"]
    for revision in history.revisions(space, item.uid):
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
    for change in drift_review.changes(space, [note]).get(note.uid, ()):
        yield f"### {short(change.heading, 300)}"
        fence = "`" * (3 + max((line.count("`") for line in change.diff), default=0))
        yield "\n".join([f"{fence}diff", *change.diff, fence]) if change.diff else ""
        yield change.remark or ""
    yield f'If the note still holds: `edit(ids=["{note.id}"], action="confirm")`. If not, edit its body or delete it.'


def _conflicts(space: Workspace, item: Item) -> Iterator[str]:
    for conflict in (found := conflicts.other_versions(space, item)):
        yield f"### A conflicting {conflict.label}, by {short(conflict.other.actor, 60)}"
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
        if rows := steps(plans.tree(space, item.uid)):
            yield "\n".join(["### Steps\n", *rows])
    elif isinstance(item, Checkpoint):
        rest = f'checkpoint(action="notes", name="{item.id}")'
        if files := item.git.changed_files:
            yield f"Uncommitted then: {short(', '.join(files), 1000)}"
        if held := checkpoints.held_notes(space, item.uid, replies.PAGE_LENGTH):
            more = [f"And {item.note_count - len(held):,} more: `{rest}`."] * (item.note_count > len(held))
            yield "\n".join(["### Holds\n", *(row(space, note) for note in held), *more])
    if alone:
        yield "\n".join(
            f"- {tie.label} [{tie.id}] {short(tie.title)}{' (closed)' * tie.closed}"
            for tie in relations.relations(space, item)
        )


def claim_line(claim: claims.Claim) -> str:
    holder = "you" if claim.mine else claim.claimed_by
    return with_id(claim.issue, f"{short(claim.title)} (held by {holder} until {local_time(claim.expires_at)})")
