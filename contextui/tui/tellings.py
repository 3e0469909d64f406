"""Draws what a conversation was told, as a tree of rows that each have a preview. Any screen can list the tree."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text

from contextui.actions.told import Conversation, Telling, ToldRecord
from contextui.clock import age, local_time
from contextui.model.items import Note
from contextui.text import counted, shorten
from contextui.tui import previews
from contextui.tui.base_app import BaseApp
from contextui.tui.text import KIND_ROLES, REST, Cell, Row, paragraph

UNHELPFUL = "An unhelpful note ranks lower in briefings, and comes up unasked only at a closer match than before."
_OCCASION_ROLES = {"prompt": "accent", "failure": "error", "edit": "warning", "news": "success"}
_STATES = {
    "edited": "It has been edited since. This is its present text, and {history} shows the earlier ones.",
    "superseded": "It has been superseded. {follow} goes to its successor.",
    "deleted": "It has been deleted.",
    "purged": "It has been purged, so nothing of it is left.",
    "missing": "No record has this id any more.",
}
_MAX_BRANCH_LENGTH = 24
_ROOMY, _ROOMY_WITH_PROMPT = 66, 96
"""The row widths from which a row, or a conversation's row, has its size in tokens."""

Preview = Iterator[RenderableType]


class Node(NamedTuple):
    """A row of the tree. Its children and its preview are made only when they are shown."""

    key: str
    cells: Row
    heading: str
    preview: Callable[[], Preview]
    children: Callable[[], list["Node"]] | None = None
    starts_open: bool = False
    record: ToldRecord | None = None


class Place(NamedTuple):
    """Where a node is in the list."""

    node: Node
    parent: str | None
    depth: int
    is_open: bool

    @property
    def row(self) -> Row:
        fold = "  " if not self.node.children else "▾ " if self.is_open else "▸ "
        return [Cell("  " * self.depth), Cell(fold, "primary" if not self.depth else "muted"), *self.node.cells]


def unfold(
    nodes: Iterable[Node], chosen: Mapping[str, bool], parent: str | None = None, depth: int = 0
) -> Iterator[Place]:
    """Yield the nodes that are not folded away. `chosen` says, by key, which the user has opened or closed."""
    for node in nodes:
        is_open = bool(node.children) and chosen.get(node.key, node.starts_open)
        yield Place(node, parent, depth, is_open)
        if node.children and is_open:
            yield from unfold(node.children(), chosen, node.key, depth + 1)


def conversation_node(app: BaseApp, conversation: Conversation, *, starts_open: bool) -> Node:
    """Return a conversation's row, with all that it was told under it."""
    cells = [
        Cell(f"{conversation.actor}  ", "bold primary"),
        Cell(f"{shorten(conversation.branch, _MAX_BRANCH_LENGTH)}  " if conversation.branch else "", "secondary"),
        Cell(f"“{conversation.prompt}”" if conversation.prompt else "", "bold", REST),
        *_size_and_age(app, conversation.tokens, conversation, _ROOMY_WITH_PROMPT),
    ]
    has_children = conversation.tellings or conversation.subagents
    children = partial(telling_nodes, app, conversation, conversation.id) if has_children else None
    return Node(conversation.id, cells, "Conversation", partial(overview, app, conversation), children, starts_open)


def telling_nodes(app: BaseApp, conversation: Conversation, key: str) -> list[Node]:
    """Return the rows under a conversation that has this key. Only what came up unasked starts unfolded."""
    nodes = [_telling_node(app, one) for one in conversation.tellings if one.occasion != "request"]
    if requests := [one for one in conversation.tellings if one.occasion == "request"]:
        nodes.append(_requests_node(app, requests, f"{key}\nrequests"))
    return nodes + [_subagent_node(app, one, f"{key}\nsubagent {one.id}") for one in conversation.subagents]


def overview(app: BaseApp, conversation: Conversation) -> Preview:
    """Yield who a conversation is, and what came up in it unasked."""
    styles = app.role_styles
    facts = filter(None, (conversation.branch, f"started {local_time(conversation.started_at)}"))
    yield paragraph(styles, (conversation.actor, "bold primary"), *((f" · {fact}", "muted") for fact in facts))
    count = conversation.unasked_count
    unasked = f"{counted(count, 'record')} came up unasked." if count else "Nothing came up unasked."
    yield paragraph(styles, (f"It was told {counted(conversation.tokens, 'token')} in all. {unasked}", "plain"))
    yield paragraph(styles, (f"id {conversation.id}", "muted"))
    for one in (conversation, *conversation.subagents):
        yield from _listed(app, [telling for telling in one.tellings if telling.is_unasked], gap=True)


def _subagent_node(app: BaseApp, subagent: Conversation, key: str) -> Node:
    cells = [Cell("Subagent  ", "secondary"), Cell(subagent.id, "muted", REST)]
    children = partial(telling_nodes, app, subagent, key) if subagent.tellings else None
    row = [*cells, *_size_and_age(app, subagent.tokens, subagent)]
    return Node(key, row, "Subagent", partial(overview, app, subagent), children, subagent.unasked_count > 0)


def _requests_node(app: BaseApp, requests: Sequence[Telling], key: str) -> Node:
    """Return one row for all that the agent asked for itself, which can be a great deal."""
    newest, count = requests[0], len({record.id for one in requests for record in one.records})
    cells = [
        Cell(f"{newest.label}  ", "muted"),
        Cell(counted(count, "record"), "muted", REST),
        *_size_and_age(app, sum(one.tokens for one in requests), newest),
    ]

    def children() -> list[Node]:
        latest = {record.id: (one, record) for one in reversed(requests) for record in one.records}
        return [_record_node(app, *pair)._replace(key=f"{key} {id}") for id, pair in latest.items()]

    return Node(key, cells, newest.label, partial(_listed, app, requests), children if count else None)


def _telling_node(app: BaseApp, telling: Telling) -> Node:
    count = "" if telling.is_unasked or not telling.records else counted(len(telling.records), "record")
    cells = [
        Cell(f"{telling.label}  ", _OCCASION_ROLES.get(telling.occasion, "muted")),
        Cell(_cue(telling) or count, "muted", REST),
        *_size_and_age(app, telling.tokens, telling),
    ]
    children = (lambda: [_record_node(app, telling, one) for one in telling.records]) if telling.records else None
    preview = partial(_listed, app, [telling])
    return Node(f"\n{telling.number}", cells, telling.label, preview, children, telling.is_unasked)


def _record_node(app: BaseApp, telling: Telling, record: ToldRecord) -> Node:
    heading = previews.heading(record.item) if record.item else record.id
    preview = partial(_record_preview, app, telling, record)
    return Node(f"\n{telling.number} {record.id}", _record_cells(record), heading, preview, record=record)


def _record_cells(record: ToldRecord) -> Row:
    kind = record.item.kind if isinstance(record.item, Note) else record.record or "record"
    is_dimmed = record.unhelpful or record.state not in (None, "edited")
    return [
        Cell(f"{kind:<8} ", KIND_ROLES.get(kind, "muted")),
        Cell(record.title or record.id, "muted" if is_dimmed else "plain", REST),
        Cell(" unhelpful" if record.unhelpful else "", "bold warning"),
        Cell(f" {record.state}" if record.state else "", "warning"),
    ]


def _size_and_age(app: BaseApp, tokens: int, subject: Conversation | Telling, needs: int = _ROOMY) -> Row:
    when = subject.at if isinstance(subject, Telling) else subject.active_at
    return [
        Cell(f" {counted(tokens, 'token')}" if tokens else "", "muted", needs=needs),
        Cell(f" {age(when, app.space.now()):>3}", "muted"),
    ]


def _cue(telling: Telling) -> str:
    return f"“{telling.cue}”" if telling.cue and telling.occasion == "prompt" else telling.cue or ""


def _occasion(app: BaseApp, telling: Telling) -> Preview:
    """Yield when and why a conversation was told something."""
    size = counted(telling.tokens, "token") if telling.tokens else ""
    facts = filter(None, (local_time(telling.at), size, not telling.in_context and "no longer in its context"))
    label = telling.label, f"bold {_OCCASION_ROLES.get(telling.occasion, 'primary')}"
    yield paragraph(app.role_styles, label, *((f" · {fact}", "muted") for fact in facts))
    if cue := _cue(telling):
        yield paragraph(app.role_styles, (cue, "plain"))


def _listed(app: BaseApp, tellings: Sequence[Telling], *, gap: bool = False) -> Preview:
    """Yield tellings with a line for each of their records. `gap` puts an empty line before the first one too."""
    for index, telling in enumerate(tellings):
        if gap or index:
            yield Text()
        yield from _occasion(app, telling)
        for record in telling.records:
            yield paragraph(app.role_styles, *((cell.text, cell.role) for cell in _record_cells(record)))


def _record_preview(app: BaseApp, telling: Telling, record: ToldRecord) -> Preview:
    styles, fill = app.role_styles, app.keymap.fill
    yield from _occasion(app, telling)
    if record.unhelpful:
        yield paragraph(styles, (UNHELPFUL, "warning"))
    if record.state:
        yield paragraph(styles, (fill(_STATES[record.state]), "warning"))
    if record.item:
        yield Text()
        yield from previews.record(app.space, styles, record.item, whole=False)
