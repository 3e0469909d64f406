"""Plans and epics as trees, and the issue board."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from contextui.cli.call import Call
from contextui.cli.layout import Line, Span, bold, clipped, dim, handle, joined, length, line, padded, table
from contextui.cli.views import rows
from contextui.core.issue_trees import Node
from contextui.model.items import Issue

_NARROWEST_COLUMN = 36
_MARKERS = {
    "in_progress": Span("→", "yellow"),
    "blocked": Span("⊘", "red"),
    "cancelled": Span("✗", "dim"),
    "backlog": Span("◌", "dim"),
    "deferred": Span("◌", "dim"),
}


def tree(call: Call, top: Node) -> Iterator[Line]:
    yield _node(top, None, call.width)
    yield from branches(call, top)


def branches(call: Call, top: Node) -> Iterator[Line]:
    upcoming, width = top.next_leaf(), call.width

    def below(parent: Node, indent: str) -> Iterator[Line]:
        for node in parent.children:
            is_last = node is parent.children[-1]
            fork = dim(indent + ("└─ " if is_last else "├─ "))
            yield line(fork, _node(node, upcoming, width and width - len(fork.text)))
            yield from below(node, indent + ("   " if is_last else "│  "))

    yield from below(top, "")


def board(call: Call, shown: Mapping[str, Sequence[Issue]], totals: Mapping[str, int]) -> Iterator[Line]:
    """Columns side by side where they fit, else one under another."""
    room = (call.width or 0) // max(len(shown), 1) - 2
    side_by_side = room >= _NARROWEST_COLUMN and len(shown) > 1
    columns = []
    for status, issues in shown.items():
        heading = line(bold(status.replace("_", " ").capitalize()), " ", dim(f"{totals[status]:,}"))
        cards = [rows.issue_row(issue, with_status=False) for issue in issues]
        if side_by_side:
            cards = [[card[0], card[-1]] for card in cards]
        more = [line(dim(f"and {left:,} more"))] if (left := totals[status] - len(issues)) else []
        columns.append([heading, *table(cards, room if side_by_side else call.width), *more])
    if side_by_side:
        for *leading, last in zip_longest(*columns, fillvalue=line()):
            yield line(*(padded(cell, room + 2) for cell in leading), last)
    else:
        for column in columns:
            yield from column if column is columns[0] else [line(), *column]


def _node(node: Node, upcoming: Node | None, width: int | None = None) -> Line:
    marker = Span("✓", "green") if node.complete else _MARKERS.get(node.status, Span("○"))
    ending = joined(
        [
            rows.meter(node.done, node.total) if node.total else None,
            rows.word(node.status) if node.status in ("blocked", "cancelled") and not node.complete else None,
            node.claimed_by and Span(f"@{node.claimed_by}", "yellow"),
            Span("← next", "bold green") if node is upcoming else None,
        ]
    )
    opening = joined([marker, handle(node.id), dim(node.title) if node.complete else node.title])
    room = width and max(width - length(ending) - 2 * bool(ending), _NARROWEST_COLUMN // 2)
    return joined([clipped(opening, room), ending], "  ")
