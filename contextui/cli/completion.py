"""Shell completion. Each source returns values to offer, with a description if there is one."""

import re
from collections.abc import Callable, Iterable, Sequence

from click.shell_completion import CompletionItem

from contextui.cli.call import Call
from contextui.errors import ContextuiError
from contextui.model import vocabulary
from contextui.text import shorten, visible_line

Offers = Iterable[tuple[str, str]]
_MAX_OFFERS = 200
_MAX_OPERATIONS = 30
# Bash inserts a completion without quoting it, so only plain words are offered.
_SHELL_WORD = re.compile(r"[\w@%+=:./-]+")
_FILTER_VALUES = {
    "kind": vocabulary.NOTE_KINDS,
    "type": vocabulary.ISSUE_TYPES,
    "status": vocabulary.ISSUE_STATUSES,
    "priority": vocabulary.PRIORITIES,
}


def suggest(call: Call, source: str, typed: str, among: Sequence[str]) -> list[CompletionItem]:
    if source == "files":
        return [CompletionItem(typed, type="file")]
    try:
        offers = dict(_SOURCES[source](call, typed, among))
    except ContextuiError:  # An error would be printed in the middle of the line being typed.
        return []
    return [
        CompletionItem(value, help=shorten(visible_line(description)) or None)
        for value, description in offers.items()
        if value.casefold().startswith(typed.casefold()) and _SHELL_WORD.fullmatch(value)
    ][:_MAX_OFFERS]


def _undescribed(values: Iterable[str]) -> Offers:
    return ((value, "") for value in values)


def _references(call: Call, typed: str, types: Sequence[str], *, deleted: bool = False) -> Offers:
    from contextui.actions import records

    return records.complete_reference(call.space, typed, types, deleted=deleted, limit=_MAX_OFFERS)


def _keys(call: Call, typed: str, _: Sequence[str]) -> Offers:
    from contextui.actions import records

    return records.complete_key(call.space, typed, limit=_MAX_OFFERS)


def _tags(call: Call, _: str, __: Sequence[str]) -> Offers:
    from contextui.actions import records

    return _undescribed(records.tags_in_use(call.space))


def _operations(call: Call, _: str, __: Sequence[str]) -> Offers:
    from contextui.actions import history

    return ((operation.id, operation.summary) for operation in history.log(call.space, limit=_MAX_OPERATIONS).items)


def _filters(call: Call, typed: str, _: Sequence[str]) -> Offers:
    from contextui.model import filters

    field, colon, value = typed.partition(":")
    values = _undescribed({**_FILTER_VALUES, "is": filters.FLAGS}.get(field, ()))
    if field in ("tag", "key"):
        values = _SOURCES[f"{field}s"](call, value, ())
    return ((f"{field}:{name}", description) for name, description in values if colon)


def _settings(_: Call, __: str, ___: Sequence[str]) -> Offers:
    from contextui.settings import SETTINGS

    return ((name, setting.help) for name, setting in SETTINGS.items())


_SOURCES: dict[str, Callable[[Call, str, Sequence[str]], Offers]] = {
    "choices": lambda _, __, choices: _undescribed(choices),
    "references": _references,
    "deleted": lambda call, typed, types: _references(call, typed, types, deleted=True),
    "keys": _keys,
    "tags": _tags,
    "operations": _operations,
    "filters": _filters,
    "settings": _settings,
}
