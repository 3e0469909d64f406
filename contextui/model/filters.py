"""The filter grammar. Parsing never fails: an invalid filter is taken as text, with a hint that says why."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from contextui.clock import parse_moment
from contextui.errors import BadInput
from contextui.model import vocabulary as words

FLAGS = ("pinned", "drifted", "expired", "superseded", "deleted", "ready", "conflicted")
_KINDS = (*words.NOTE_KINDS, *words.THREAD_KINDS)
_TYPES = (*words.ISSUE_TYPES, *words.RECORDS)
_STATUSES = tuple(dict.fromkeys((*words.ISSUE_STATUSES, *words.THREAD_STATES, *words.PLAN_STATUSES)))
MAX_TERMS = 64
MAX_VALUES = 2000

_TERM = re.compile(r'(?P<not>-(?=[\w"#]))?(?:(?P<field>[A-Za-z]+):)?(?P<value>(?:"[^"]*"|\S)*)')
_VALUE = re.compile(r'(?:"[^"]*"|[^,])+')


def _time(text: str) -> str:
    parse_moment(text, 0)
    return text


FIELDS: dict[str, Callable[[str], str]] = {
    "kind": lambda value: words.choose("kind", value, _KINDS),
    "tag": lambda value: value.lstrip("#"),
    "key": str,
    "id": str,
    "type": lambda value: words.choose("type", value, _TYPES),
    "plan": str,
    "parent": str,
    "status": lambda value: words.choose("status", value, _STATUSES),
    "priority": lambda value: words.PRIORITIES[words.priority_rank(value)],
    "branch": str,
    "context": str,
    "session": str,
    "channel": str,
    "by": str,
    "since": _time,
    "file": str,
    "is": lambda value: words.choose("state", value, FLAGS),
}
"""Each filter field, with a function that validates a value and returns its standard spelling."""


class Term(NamedTuple):
    """One condition, such as `kind:fact,error`, which matches if any of its values does. Plain text has no field."""

    field: str | None
    values: tuple[str, ...]
    negated: bool = False
    is_phrase: bool = False


class Query(NamedTuple):
    """A parsed filter. A record must match all of its terms."""

    terms: tuple[Term, ...] = ()
    hints: tuple[str, ...] = ()
    """Why something that looks like a filter was taken as text."""

    def mentions(self, field: str, value: str | None = None) -> bool:
        """Return whether a term uses the field or, if `value` is given, asks for that value of it."""
        return any(
            term.field == field and (value is None or (value in term.values and not term.negated))
            for term in self.terms
        )

    @property
    def size(self) -> int:
        """The number of SQL conditions that the query needs. A list of ids needs only one."""
        return sum(1 if term.field == "id" else len(term.values) for term in self.terms)

    @property
    def texts(self) -> list[Term]:
        return [term for term in self.terms if term.field is None and not term.negated]


def parse(text: str) -> Query:
    text = text.encode(errors="replace").decode().replace("\0", " ")
    terms, hints = [], []
    if text.count('"') % 2:
        hints.append("A quote is still open.")
    for match in _TERM.finditer(text):
        negated, field = bool(match["not"]), (match["field"] or "").lower()
        if field in FIELDS:
            try:
                terms.append(Term(field, _values(field, match["value"]), negated))
                continue
            except BadInput as error:
                hints.append(str(error))
        typed = match[0][negated:]
        is_phrase = len(typed) > 1 and typed[0] == typed[-1] == '"'
        if value := (typed[1:-1] if is_phrase else typed.strip('"') or typed).strip():
            terms.append(Term(None, (value,), negated, is_phrase))
    return Query(_bounded(list(dict.fromkeys(terms))), tuple(dict.fromkeys(hints))[:MAX_TERMS])


def either(field: str, values: Iterable[str]) -> str:
    """Return a filter that matches any of the values, or "" if there are none."""
    for_grammar = []
    for value in values:
        FIELDS[field](value)
        for_grammar.append(f'"{value.replace(chr(34), chr(34) * 2)}"' if re.search(r'[\s,"]', value) else value)
    return f"{field}:{','.join(for_grammar)}" if for_grammar else ""


def _bounded(terms: list[Term]) -> tuple[Term, ...]:
    """Drop the text terms after the first `MAX_TERMS`, in case a whole page was pasted. Other terms are all kept."""
    surplus = set([term for term in terms if term.field is None][MAX_TERMS:])
    return tuple(term for term in terms if term not in surplus)


def _values(field: str, text: str) -> tuple[str, ...]:
    values = [
        value[1:-1].replace('""', '"') if len(value) > 1 and value[0] == value[-1] == '"' else value
        for value in _VALUE.findall(text)
    ]
    if not any(values):
        raise BadInput(f"{field}: needs a value right after the colon.")
    return tuple(dict.fromkeys(FIELDS[field](value) for value in dict.fromkeys(values) if value))
