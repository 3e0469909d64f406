"""Reads the text of a search. It is often pasted from a terminal, so less of it is syntax than in a list's filter.

A flag such as `-x` is always text. Quotes, and terms such as `id:42`, are text where filtering by them cannot have been
meant.
"""

import re
from itertools import chain, takewhile, zip_longest

from contextui.core import filters
from contextui.core.workspace import Workspace
from contextui.model import filters as grammar
from contextui.model.filters import MAX_HINTS, MAX_TERMS, Query, Term, Token
from contextui.store.search_queries import Scope
from contextui.text import quoted

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_OUTPUT_SIGN = re.compile(r"[\w'\"]:(?:$|//|:|\d+\b(?!-))|[=;{}\[\]]|\w\(")
"""What output and code have, and typed words do not: `Error:`, a URL, a line number, an assignment or a call."""
_LOGGED_FIELDS = filters.NAMING_FIELDS - {"tag"}
"""The filter fields that programs print too, as in `id:42` or `file:app.py`."""
_MAX_TYPED_TERMS = 30
"""A text with more terms than this was pasted."""
_MAX_PASTED_LENGTH = 100_000
_MAX_PASTED_TERMS = 1000
_MAX_CHECKED_TERMS = 8
"""How many filter terms in pasted text are looked up to see whether any record matches them."""
_MIN_SENTENCE_LENGTH = 3
"""Among this many other words, a single quoted word is a name in a message, as in `Cannot find module "yaml"`."""


def read(space: Workspace, text: str | Query, *, all_projects: bool = False) -> Query:
    """Parse a search's text, and leave a notice for each likely mistake in it. A `Query` is returned as it is."""
    if isinstance(text, Query):
        return text
    return _with_possible_phrases(space, filters.checked(space, parse(space, text)), all_projects=all_projects)


def parse(space: Workspace, text: str) -> Query:
    """Split a search's text into texts and conditions, without checking either against the records."""
    lines = (_COLOUR.sub("", _both_ends(text)).strip() or text[:_MAX_PASTED_LENGTH]).splitlines()
    by_line = {line: list(grammar.tokens(line)) for line in lines}
    tokens = list(chain.from_iterable(by_line.values()))
    is_pasted = len(lines) > 1 or _looks_pasted([token for token in tokens if not token.term.field])
    conditions = _conditions(space, tokens, is_pasted=is_pasted)
    in_order = (token for line in _messages_first(list(by_line)) for token in by_line[line])
    texts = list(dict.fromkeys(_as_text(token) for token in in_order if token not in conditions))
    if is_pasted:
        texts = _without_signs(texts) or texts[:MAX_TERMS]
    hints = dict.fromkeys(filter(None, (_hint(token, is_pasted=is_pasted) for token in tokens)))
    query = Query((*texts, *(token.term for token in conditions)), tuple(hints)[:MAX_HINTS], is_pasted)
    is_sentence = sum(not term.is_phrase for term in texts) >= _MIN_SENTENCE_LENGTH
    return _unquoted(query, [term for term in texts if is_sentence and " " not in term.values[0]])


def _both_ends(text: str) -> str:
    half = _MAX_PASTED_LENGTH // 2
    return text if len(text) <= _MAX_PASTED_LENGTH else f"{text[:half]}\n{text[-half:]}"


def _messages_first(lines: list[str]) -> list[str]:
    """Sort lines by how likely they are to say what went wrong, since the search model reads only a text's start.

    The message of a stack trace or a log is near one end, and is not indented as the frames are.
    """
    order = sorted(range(len(lines)), key=lambda at: (lines[at][:1].isspace(), min(at, len(lines) - 1 - at)))
    return [lines[at] for at in order]


def _looks_pasted(texts: list[Token]) -> bool:
    if len(texts) > _MAX_TYPED_TERMS:
        return True
    return any(
        _OUTPUT_SIGN.search(token.typed) and not token.term.is_phrase and not _is_mistyped_filter(token, following)
        for token, following in zip_longest(texts, texts[1:])
    )


def _is_mistyped_filter(token: Token, following: Token | None) -> bool:
    """Return whether a term is a mistyped filter, as `since:7` and `kind: fact` are, but not `type: ignore`."""
    if not token.hint or not token.typed.endswith(":"):
        return bool(token.hint)
    joined = grammar.parse(token.typed + following.typed) if following else Query()
    return token.field not in _LOGGED_FIELDS and not joined.hints


def _conditions(space: Workspace, tokens: list[Token], *, is_pasted: bool) -> dict[Token, None]:
    """Return the filter terms and excluded phrases, in order.

    A term that may have been pasted, such as `id:42`, is left out if it matches no record.
    """
    found = dict.fromkeys(filter(_is_condition, tokens))
    at_ends = {*takewhile(_is_condition, tokens), *takewhile(_is_condition, reversed(tokens))}  # Where people add them.
    typed = {token for token in found if token.term.negated or (token in at_ends and token.field not in _LOGGED_FIELDS)}
    for position, token in enumerate([token for token in found if is_pasted and token not in typed]):
        if position >= _MAX_CHECKED_TERMS or not filters.is_in_use(space, token.term):
            del found[token]
            if not position:
                space.notices.add(f"No record matches {quoted(token.typed)}, so it was taken as text.")
    return found


def _is_condition(token: Token) -> bool:
    return bool(token.term.field) or (token.term.negated and token.term.is_phrase)


def _as_text(token: Token) -> Term:
    return Term(None, (token.typed,)) if token.term.field or token.term.negated else token.term


def _without_signs(texts: list[Term]) -> list[Term]:
    """Return pasted terms without the arrows, box lines and `++` that a search would look for literally."""
    values = (term.values[0].rstrip("+#") for term in texts)
    return [Term(None, (value,)) for value in values if any(map(str.isalnum, value))][:_MAX_PASTED_TERMS]


def _hint(token: Token, *, is_pasted: bool) -> str:
    """Return why a term is not a filter, if it seems to be meant as one. `test:unit` does not."""
    if token.has_unknown_field:
        return grammar.unknown_field_hint(token.field) if not is_pasted and grammar.field_meant(token.field) else ""
    return token.hint if not is_pasted or "Did you mean" in token.hint else ""


def _with_possible_phrases(space: Workspace, query: Query, *, all_projects: bool) -> Query:
    """Return the query with its phrases required if some record has them all. Otherwise they only rank."""
    phrases = [term for term in query.texts if term.is_phrase]
    if not phrases or not Scope(filters.bind(space, query), all_projects=all_projects).is_empty():
        return query
    return without_phrases(space, query)


def without_phrases(space: Workspace, query: Query) -> Query:
    """Return the query with its phrases no longer required, and leave a notice that nothing has them."""
    phrases = [term for term in query.texts if term.is_phrase]
    named = " and ".join(quoted(term.values[0]) for term in phrases[:MAX_HINTS])
    space.notices.add(f"No match has exactly {named}; searched for the words.")
    return _unquoted(query, phrases)


def _unquoted(query: Query, phrases: list[Term]) -> Query:
    return query._replace(terms=tuple(one._replace(is_phrase=False) if one in phrases else one for one in query.terms))
