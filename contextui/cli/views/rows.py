"""Records as rows of a table, one line each."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime

from contextui.cli.call import PAGE_LENGTH, Call
from contextui.cli.layout import Cell, Line, Span, bold, clipped, dim, handle, joined, line, table
from contextui.clock import DAY, HOUR, MINUTE, age, rough_duration, to_moment
from contextui.model import documents
from contextui.model.items import Checkpoint, Issue, Item, Note, Plan, Project, Session, Thread
from contextui.text import counted, fold

_METER_LENGTH = 5
_WORDS_BY_STYLE = {
    "bold red": "critical",
    "red": "error bug blocked deleted conflicted removed",
    "yellow": (
        "reminder progress high in_progress stale expired-watch draft paused "
        "expired superseded drifted pinned abandoned changed"
    ),
    "green": "command config feature live active added done",
    "blue": "fact watch",
    "magenta": "decision epic unmerged",
    "dim": "scratch trace low lowest task chore closed backlog deferred archived completed cancelled merged",
}
_STYLES = {name: style for style, names in _WORDS_BY_STYLE.items() for name in names.split()}


def word(name: str) -> Span:
    """Return a kind, status or priority in its colour."""
    return Span(name.replace("_", " "), _STYLES.get(name, ""))


def meter(done: int, total: int) -> Line:
    filled = _METER_LENGTH * done // total if total else 0
    return line(Span("▰" * filled, "green"), dim("▱" * (_METER_LENGTH - filled)), f" {done}/{total}")


def ago(call: Call, when: datetime) -> Span:
    return dim(f"{age(when, call.space.now()):>3}")


def time_left(call: Call, until: datetime) -> Span:
    """Return the time left, rounded to the nearest unit so that a new two-hour claim does not show as one hour."""
    left = to_moment(until) - call.space.now()
    unit = next((unit for unit in (DAY, HOUR, MINUTE) if left >= unit), 0)
    return dim(f"{rough_duration(left + unit // 2)} left")


def titled(item: Item) -> Line:
    """Return a record's title, with its warnings before it and its tags after it."""
    warnings = ["deleted"] if item.deleted else []
    if isinstance(item, Note):
        flags = {"expired": item.expired, "superseded": item.superseded_by, "drifted": item.drifted}
        flags |= {"abandoned": item.abandoned, "conflicted": item.conflicts_with or item.disputed}
        flags["unmerged"] = item.unmerged
        warnings += [name for name, holds in flags.items() if holds]
    marks = (Span(f"({name})", _STYLES[name]) for name in warnings)
    pin = Span("★", "yellow") if isinstance(item, Note) and item.pinned else None
    return joined([pin, *marks, item.title, _tags(item)])


def named(item: Item) -> Line:
    """Return a record's key, if it has one, and its title."""
    return joined([bold(_key(item)), titled(item)], "  ")


def changed(call: Call, verb: str, items: Sequence[Item]) -> Iterator[Line]:
    """Yield a line for each record that a write changed."""
    for item in items[:PAGE_LENGTH]:
        opening = line(Span(verb, "green"), f" {item.record} ", handle(item.id), "  ")
        yield clipped(
            line(opening, joined([bold(getattr(item, "key", None)), item.title, _tags(item)], "  ")), call.width
        )
    if len(items) > PAGE_LENGTH:
        yield line(dim(f"and {len(items) - PAGE_LENGTH:,} more"))


def reply_changed(call: Call, verb: str, item: Item) -> None:
    """Print the record that a write changed."""
    call.reply(item, changed(call, verb, [item]))


def reply_all_changed(call: Call, verb: str, items: Sequence[Item], refs: Sequence[str]) -> None:
    """Print the records that a write to `refs` changed."""
    call.reply_each(items, changed(call, verb, items), single=len(refs) == 1)


def notes(call: Call, items: Sequence[Note]) -> Iterator[Line]:
    yield from table(
        ([handle(n.id), ago(call, n.saved_at), word(n.kind), _priority(n), bold(_key(n)), titled(n)] for n in items),
        call.width,
    )


def threads(call: Call, items: Sequence[Thread]) -> Iterator[Line]:
    def row(thread: Thread) -> list[Cell]:
        state: Cell = None if thread.state == "live" else word(thread.state)
        if thread.expires_at and thread.state == "live":
            state = time_left(call, thread.expires_at)
        kind = word("watch" if thread.kind == "watch" else "question")
        answer = thread.answer and dim(f"→ {thread.answer}")
        return [handle(thread.id), ago(call, thread.touched_at), kind, state, joined([titled(thread), answer])]

    yield from table(map(row, items), call.width)


def issue_row(issue: Issue, *, with_status: bool = True) -> list[Cell]:
    holder = issue.claimed_by and Span(f"@{issue.claimed_by}", "yellow")
    assignee = Span(f"→{issue.assignee}", "magenta") if issue.assignee not in (None, issue.claimed_by) else None
    comments = dim(f"({counted(len(issue.comments), 'comment')})") if issue.comments else None
    status = word(issue.status) if with_status else None
    reason = dim(f"({text})") if (text := documents.why_not_ready(issue)) else None
    title = joined([holder, assignee, titled(issue), reason, comments])
    return [handle(issue.id), status, word(issue.type), _priority(issue), title]


def issues(call: Call, items: Sequence[Issue]) -> Iterator[Line]:
    yield from table(map(issue_row, items), call.width)


def plans(call: Call, items: Sequence[Plan]) -> Iterator[Line]:
    def row(plan: Plan) -> list[Cell]:
        upcoming = dim(f" next: {plan.next.id} {plan.next.title}") if plan.next else None
        return [handle(plan.id), word(plan.status), meter(plan.done, plan.total), joined([titled(plan), upcoming])]

    yield from table(map(row, items), call.width)


def checkpoints(call: Call, items: Sequence[Checkpoint], numbers: dict[str, int]) -> Iterator[Line]:
    def row(one: Checkpoint) -> list[Cell]:
        number = f"{numbers.get(one.uid, ''):>{len(str(len(numbers)))}}"
        origin = dim(f"(split from {one.split_from})") if one.split_from else None
        facts: list[Cell] = [
            ago(call, one.created_at),
            counted(one.note_count, "note"),
            Span(one.branch or "", "magenta"),
        ]
        return [bold(number), handle(one.id), *facts, dim(one.status), joined([titled(one), origin])]

    yield from table(map(row, items), call.width)


def sessions(call: Call, items: Sequence[Session]) -> Iterator[Line]:
    yield from table(
        (
            [_current(s), handle(s.id), ago(call, s.updated_at), word(s.status), joined([s.name, dim(s.description)])]
            for s in items
        ),
        call.width,
    )


def projects(call: Call, items: Sequence[Project]) -> Iterator[Line]:
    yield from table(([_current(p), handle(p.id), bold(p.name), p.prefix, folders(p)] for p in items), call.width)


def folders(project: Project) -> Line:
    if not project.folders:
        return line(dim("no folder"))
    missing = Span("(missing)", "yellow")
    marks = (None if os.path.isdir(path) else missing for path in project.folders)  # noqa: PTH112 (never raises)
    return joined((joined([mark, dim(path)]) for mark, path in zip(marks, project.folders, strict=True)), dim(", "))


def _key(item: Item) -> str | None:
    """Return a note's key, unless it only repeats the title."""
    return item.key if isinstance(item, Note) and item.key and fold(item.key) != fold(item.title) else None


def _tags(item: Item) -> Span:
    return Span(" ".join(f"#{tag}" for tag in item.tags), "blue")


def _priority(item: Note | Issue) -> Cell:
    return None if item.priority == "normal" else word(item.priority)


def _current(item: Session | Project) -> Cell:
    return Span("→", "green") if item.current else None
