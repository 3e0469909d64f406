"""What the shell offers at Tab. Each source gives values, with a description where there is one."""

import re
from collections.abc import Callable, Iterable, Sequence

from click.shell_completion import CompletionItem

from contextui.cli.call import Call
from contextui.errors import ContextuiError
from contextui.model import vocabulary
from contextui.text import shorten, visible_line

Offers = Iterable[tuple[str, str]]
_MOST = 200
_OPERATIONS = 30
# Bash puts an offer on the command line unquoted.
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
    except ContextuiError:  # An error would land in the middle of the line being typed.
        return []
    return [
        CompletionItem(value, help=shorten(visible_line(description)) or None)
        for value, description in offers.items()
        if value.casefold().startswith(typed.casefold()) and _SHELL_WORD.fullmatch(value)
    ][:_MOST]


def _bare(values: Iterable[str]) -> Offers:
    return ((value, "") for value in values)


def _references(call: Call, typed: str, sorts: Sequence[str], *, deleted: bool = False) -> Offers:
    from contextui.store import record_queries

    return record_queries.completions(call.space, typed, sorts, deleted=deleted, limit=_MOST)


def _keys(call: Call, typed: str, _: Sequence[str]) -> Offers:
    from contextui.store import record_queries

    return record_queries.key_completions(call.space, typed, limit=_MOST)


def _tags(call: Call, _: str, __: Sequence[str]) -> Offers:
    from contextui.core import edits

    return _bare(edits.tags_in_use(call.space))


def _operations(call: Call, _: str, __: Sequence[str]) -> Offers:
    from contextui.core import history

    return ((operation.id, operation.summary) for operation in history.log(call.space, _OPERATIONS))


def _filters(call: Call, typed: str, _: Sequence[str]) -> Offers:
    from contextui.model import filters

    field, colon, value = typed.partition(":")
    values = _bare({**_FILTER_VALUES, "is": filters.FLAGS}.get(field, ()))
    if field in ("tag", "key"):
        values = _SOURCES[f"{field}s"](call, value, ())
    return ((f"{field}:{name}", description) for name, description in values if colon)


def _settings(_: Call, __: str, ___: Sequence[str]) -> Offers:
    from contextui.settings import SETTINGS

    return ((name, setting.help) for name, setting in SETTINGS.items())


_SOURCES: dict[str, Callable[[Call, str, Sequence[str]], Offers]] = {
    "choices": lambda _, __, choices: _bare(choices),
    "references": _references,
    "deleted": lambda call, typed, sorts: _references(call, typed, sorts, deleted=True),
    "keys": _keys,
    "tags": _tags,
    "operations": _operations,
    "filters": _filters,
    "settings": _settings,
}
