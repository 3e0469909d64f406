"""Records as Markdown lines for an agent: the id first, and only the facts that tell something."""

from collections.abc import Iterator, Sequence

from contextui.clock import age
from contextui.core import documents
from contextui.core.history.differences import RecordChange
from contextui.core.work.trees import Node
from contextui.core.workspace import Workspace
from contextui.mcp import replies
from contextui.model.items import Checkpoint, ContextBranch, Issue, Item, Note, Plan, Session, Thread
from contextui.text import counted, shorten, visible_line, with_id

_LONGEST_TITLE = 160
_MOST_TAGS = 5


def brief(text: str, length: int = _LONGEST_TITLE) -> str:
    return shorten(visible_line(text[: length + 1]), length)


def named(item: Item) -> str:
    key = f"`{brief(item.key)}` " if isinstance(item, Note) and item.key else ""
    return with_id(item.id, f"{key}{brief(item.title)}")


def row(space: Workspace, item: Item) -> str:
    when = item.saved_at if isinstance(item, Note) else item.updated_at
    tags = " ".join(f"#{brief(tag, 40)}" for tag in item.tags[:_MOST_TAGS]) + " …" * (len(item.tags) > _MOST_TAGS)
    elsewhere = isinstance(item, Note | Checkpoint) and item.branch not in (None, space.location.branch)
    place = f"on {'unmerged ' * (isinstance(item, Note) and item.unmerged)}{item.branch}"
    facts = [item.deleted and "deleted", *_facts(item), tags, elsewhere and place, age(when, space.now())]
    return visible_line(f"- {named(item)} ({', '.join(str(fact) for fact in facts if fact)})")


def changed(verb: str, items: Sequence[Item]) -> str:
    """What a write did."""
    lines = replies.some(items, lambda item: f"{verb} {item.record} {named(item)}", 'list(what="log")', most=100)
    return "\n".join(lines)


def change(one: RecordChange) -> str:
    fields = f": {', '.join(field.field for field in one.fields)}" if one.change == "changed" else ""
    return f"- [{one.id}] {brief(one.title)} ({one.change}{fields})"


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
            yield visible_line(f"{indent}- [{node.id}] {brief(node.title)}{f' ({told})' if told else ''}")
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
