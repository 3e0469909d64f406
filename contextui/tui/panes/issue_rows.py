"""How the board draws an issue: as a card, as one line where there is little height, or as a row of the table."""

from collections.abc import Iterable, Iterator
from itertools import dropwhile

from rich.cells import cell_len

from contextui.actions.live import Card
from contextui.clock import age
from contextui.model.documents import why_not_ready
from contextui.model.items import Issue
from contextui.text import visible_line
from contextui.tui.text import REST, Cell, Row, priority_icon, status_icon, wrap_row

_SEPARATOR = Cell(" · ", "faint")
_INDENT = Cell("  ")
_MIN_EPIC_WIDTH = 12
"""An epic's title that would be cut shorter than this says too little."""
_MAX_WIDTHS = {"id": 24, "holder": 16}
_MAX_FACT_LINES = 4
_GAP = 2
_WIDTH_FOR_WORDS = 110
"""The table's width from which priorities are words, not icons."""
_WIDTH_FOR_TYPE = 64
_MIN_TITLE_BESIDE_EPIC = 50


def card_lines(card: Card, width: int, max_title_lines: int, now: int) -> list[Row]:
    """Return a card: its wrapped title, then its facts on as few lines as hold them."""
    issue, room = card.issue, width - len(_INDENT.text)
    lines: list[list[Cell]] = []
    left = 0
    for fact in _facts(card, now):
        needed = len(_SEPARATOR.text) + cell_len(fact.text)
        if needed <= left:
            lines[-1] += [_SEPARATOR, fact]
            left -= needed
        else:
            *above, (_, last) = wrap_row([_INDENT, fact._replace(width=REST)], width, _MAX_FACT_LINES)
            lines += [*map(list, above), [_INDENT, last._replace(width=None)]]
            left = room - cell_len(last.text)
    if card.epic_title:
        epic = Cell(f"↳ {card.epic_title}", "secondary", REST)
        if left > min(cell_len(epic.text), 2 * _MIN_EPIC_WIDTH):
            lines[-1] += [Cell(" "), epic]
        else:
            lines.append([_INDENT, epic])
    return [*wrap_row([_bullet(issue), _title(issue)], width, max_title_lines), *lines]


def card_line(issue: Issue, now: int) -> Row:
    """Return a card as one line. The facts appear as the column widens."""
    holder = _holder(issue)
    return [
        _bullet(issue),
        _title(issue),
        holder._replace(text=f" {holder.text}".rstrip(), needs=44),
        Cell(f" {issue.id}", "muted", needs=72),
        Cell(f"{age(issue.created_at, now):>5}", "muted", needs=84),
    ]


class TableColumns:
    """The widths of the table's columns. They follow the rows that have been seen, and never shrink on scrolling."""

    def __init__(self, *, by_epic: bool) -> None:
        self._by_epic = by_epic
        self._longest = dict.fromkeys(("id", "priority", "type", "title", "epic", "holder", "age"), 0)
        self._widths: dict[str, int] = {}
        self._has_words = False

    def fit(self, cards: Iterable[Card], width: int, now: int) -> None:
        self._has_words = width >= _WIDTH_FOR_WORDS
        for card in cards:
            for name, cell in self._cells(card, now).items():
                self._longest[name] = max(self._longest[name], cell_len(cell.text))
        widths = {
            name: max(min(longest, _MAX_WIDTHS.get(name, longest)), len(name) + 1) + _GAP if longest else 0
            for name, longest in self._longest.items()
        }
        widths["priority"] = len("priority") + 1 + _GAP if self._has_words else 3
        widths["age"] -= _GAP
        if width < _WIDTH_FOR_TYPE:
            widths["type"] = 0
        room = width - len(_INDENT.text) - sum(one for name, one in widths.items() if name not in ("title", "epic"))
        share = min(room // 4, room - _MIN_TITLE_BESIDE_EPIC)
        epic = min(widths["epic"], max(room - widths["title"], share))
        fits = epic >= min(widths["epic"], _MIN_EPIC_WIDTH + _GAP)
        self._widths = widths | {"title": REST, "epic": epic if fits and not self._by_epic else 0}

    def heading(self, sort: str) -> Row:
        cells = {}
        for name in self._widths:
            arrow = {name: "↑", f"-{name}": "↓"}.get(sort, "")
            label = "!" if name == "priority" and not self._has_words else name.capitalize()
            cells[name] = Cell(label + arrow, "bold primary" if arrow else "bold")
        return [_INDENT, *self._placed(cells)]

    def row(self, card: Card, now: int) -> Row:
        cells = self._cells(card, now)
        if self._by_epic and card.group == card.issue.uid:
            cells["title"] = cells["title"]._replace(role="bold secondary")
        elif self._by_epic:
            cells["indent"] = _INDENT
        return [status_icon(card.issue.work_state), *self._placed(cells)]

    def group_heading(self, card: Card) -> Row:
        """Return the line above a group whose epic or plan is not itself a row of the table."""
        indent = len(_INDENT.text) + sum(self._widths[name] for name in ("id", "priority", "type"))
        return [Cell(" " * indent), Cell(card.epic_title or "In no epic", "bold secondary", REST)]

    def _cells(self, card: Card, now: int) -> dict[str, Cell]:
        issue, icon = card.issue, priority_icon(card.issue.priority)
        word = "" if issue.priority == "normal" else issue.priority
        return {
            "id": Cell(issue.id, "muted"),
            "priority": icon._replace(text=word) if self._has_words else icon,
            "type": _type(card),
            "title": _title(issue),
            "epic": Cell(card.epic_title, "secondary"),
            "holder": _holder(issue),
            "age": Cell(age(issue.created_at, now), "muted"),
        }

    def _placed(self, cells: dict[str, Cell]) -> Iterator[Cell]:
        """Yield the cells at their columns' widths. A title runs on into the empty cells beside it."""
        beside = [name for name in ("epic", "holder") if self._widths[name]]
        after = list(dropwhile(lambda name: not cells[name].text, beside))
        for name in ("id", "priority", "type"):
            if width := self._widths[name]:
                yield from (cells[name]._replace(width=width - 1), Cell(" "))
        yield from (cells.get("indent", Cell("")), cells["title"]._replace(width=REST))
        for name in after:
            yield from (Cell(" " * _GAP), cells[name]._replace(width=self._widths[name] - _GAP))
        yield cells["age"]._replace(text=cells["age"].text.rjust(self._widths["age"] + 1))


def _facts(card: Card, now: int) -> list[Cell]:
    issue = card.issue
    facts = [Cell(issue.id, "muted"), _type(card), Cell(age(issue.closed_at or issue.created_at, now), "muted")]
    reason = why_not_ready(issue) or ""
    if issue.status == "blocked" and len(issue.waits_for) > 1:
        reason = f"waits for {issue.waits_for[0]} +{len(issue.waits_for) - 1}"
    elif issue.work_state == "dropped":
        reason = "under finished work"
    return [fact for fact in (*facts, _holder(issue), Cell(reason, "warning")) if fact.text]


def _bullet(issue: Issue) -> Cell:
    """Return the mark at the start of a card, which is its priority unless that is normal."""
    if issue.priority == "normal" or issue.status == "closed":
        return Cell("• ", "faint")
    icon = priority_icon(issue.priority)
    return icon._replace(text=f"{icon.text.strip()} ")


def _title(issue: Issue) -> Cell:
    return Cell(issue.title, "muted" if issue.status == "closed" else "plain", REST)


def _type(card: Card) -> Cell:
    progress = " {}/{}".format(*card.tasks) if card.tasks else ""
    return Cell(card.issue.type + progress, {"bug": "error", "epic": "secondary"}.get(card.issue.type, "muted"))


def _holder(issue: Issue) -> Cell:
    """Return who has claimed an issue, or else who it is assigned to."""
    if issue.claimed_by:
        return Cell(f"→ {visible_line(issue.claimed_by)}", "primary")
    return Cell(f"@{visible_line(issue.assignee)}" if issue.assignee else "", "accent")
