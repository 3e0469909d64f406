"""Diffs of records, field by field."""

from collections.abc import Iterable, Iterator

from contextui.actions.history import FieldChange, RecordChange, diff_lines
from contextui.cli.call import Call
from contextui.cli.layout import Line, Span, clipped, dim, handle, joined, line, wrapped
from contextui.cli.views.rows import word

_SHORT_VALUE = 32
_SIGNS = {"+": "green", "-": "red", "…": "dim", " ": ""}


def records(call: Call, changes: Iterable[RecordChange], indent: str = "") -> Iterator[Line]:
    for change in changes:
        heading = joined([word(change.change), change.record, handle(change.id), change.title])
        yield clipped(line(indent, heading), call.width)
        yield from fields(call, change, indent + "  ")


def fields(call: Call, change: RecordChange, indent: str) -> Iterator[Line]:
    for field in change.fields:
        if all(len(text) <= _SHORT_VALUE and "\n" not in text for text in (field.before, field.after) if text):
            yield line(indent, dim(f"{field.label}: "), _in_one_line(field, signed=change.change == "changed"))
        else:
            yield line(indent, dim(f"{field.label}:"))
            width = call.width and call.width - len(indent) - 2
            for sign, text in diff_lines(field):
                for number, part in enumerate(wrapped(text, width)):
                    yield line(indent, Span(f"{' ' if number else sign} {part}", _SIGNS[sign]))


def _in_one_line(field: FieldChange, *, signed: bool) -> Line:
    if field.before and field.after:
        return line(Span(field.before, "red"), " → ", Span(field.after, "green"))
    sign = "+" if field.after else "-"
    text = field.after or field.before or ""
    return line(Span(f"{sign} {text}" if signed else text, _SIGNS[sign]))
