"""Matching by words, over every sort of record. Any word may match, and no query is an error."""

import json
import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from peewee import SQL, NodeList, Select, Table

from contextui.core.workspace import Workspace
from contextui.model.filters import MAX_TERMS, Query
from contextui.store import fts, models, records
from contextui.store.conditions import Sql, any_of, contains, ends_in_signs
from contextui.store.models import Record
from contextui.text import quoted

_TITLE_WEIGHT = 3.0
_MOST_PAIRS = 16
_COMMON_ONE_IN, _MANY, _ENOUGH = 7, 700, 30
STOP_WORD = re.compile(
    "a|about|am|an|and|are|as|at|be|been|being|but|by|can|could|did|do|does|for|from|had|has|have|he|her|hers|him|"
    "his|how|i|in|into|is|it|its|me|my|of|on|or|our|s|she|should|so|some|t|than|that|the|their|them|then|there|these|"
    "they|this|those|to|us|was|we|were|what|when|where|which|who|why|will|with|would|you|your"
)


class Matches(NamedTuple):
    scores: dict[str, float]
    """BM25, by uid."""
    exact: set[str]
    """The records that the query names by id, or whose symbols it has."""
    sought: list[str]
    """The words looked for, with typos corrected."""


def match(space: Workspace, wanted: Query, scope: Sql, is_a_word: Callable[[str], bool]) -> Matches:
    store, terms = space.store, _terms(space, wanted, is_a_word)
    telling = _telling(space, terms)
    scores = _scores(space, telling, scope)
    if len(scores) < _ENOUGH and telling != terms:
        scores = _scores(space, terms, scope)
    exact = _exactly(space, wanted, scores)
    named = set(store.column(Record.select(Record.uid).where(any_of(exact), scope))) if exact else set()
    return Matches(scores, named, list(dict.fromkeys(word for term in terms for word in term)))


def _scores(space: Workspace, terms: list[tuple[str, ...]], scope: Sql) -> dict[str, float]:
    if not terms:
        return {}
    stems = Table("stems").alias("stems")
    matching = SQL("stems MATCH ?", [" OR ".join(map(fts.phrase, terms))])
    columns = [Record.uid.alias("uid"), SQL("round(-1e9 * bm25(stems, ?, 1.0)) AS score", [_TITLE_WEIGHT])]
    source = NodeList([stems, SQL("CROSS JOIN"), Record, SQL("INDEXED BY record_sifting")])
    ranked = Select([source], columns).where(matching, Record.n == stems.c.rowid, scope)
    # As one row: each would hand the interpreter to the model's thread and back.
    scores = space.store.value(Select([ranked.limit(-1)], [SQL("json_group_object(uid, CAST(score AS INTEGER))")]))
    return {uid: score / 1e9 for uid, score in json.loads(scores).items()}


def _telling(space: Workspace, terms: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Less the words that much of a large store has: they decide little, and ranking all their records is slow."""
    common = (space.store.value("SELECT max(n) FROM record") or 0) // _COMMON_ONE_IN
    if len(terms) < 2 or common < _MANY:
        return terms
    return [term for term in terms if len(term) > 1 or fts.count_matches(space.store, term[0], common) < common]


def _terms(space: Workspace, wanted: Query, is_a_word: Callable[[str], bool]) -> list[tuple[str, ...]]:
    """Words and phrases, any of which may match. Words that stand together, as in the query, count again."""
    singles: list[str] = []
    phrases = []
    for term in wanted.texts:
        tokens = fts.tokens(term.values[0])
        singles += [*tokens, *fts.tokens(" ".join(fts.camel_case_parts(term.values[0])))]
        if len(tokens) > 1:
            phrases.append(tuple(tokens[:MAX_TERMS]))
    in_order = [word for term in wanted.texts for word in fts.tokens(term.values[0])][:_MOST_PAIRS]
    phrases += [pair for pair in pairwise(in_order) if not any(map(STOP_WORD.fullmatch, pair))]
    singles = list(dict.fromkeys([word for word in singles if not STOP_WORD.fullmatch(word)] or singles))[:MAX_TERMS]
    return [*((form,) for word in singles for form in _forms(space, word, is_a_word)), *dict.fromkeys(phrases)]


def _forms(space: Workspace, word: str, is_a_word: Callable[[str], bool]) -> list[str]:
    """The word itself if the model or the index knows it; else the words that it begins, or is a typo of."""
    if fts.is_unspaced(word):
        return fts.spellings(space.store, word)[:200] if len(word) == 1 else [word]
    if len(word) < 3 or is_a_word(word) or fts.is_known(space.store, word):
        return [word]
    if completions := fts.spellings(space.store, word):
        return completions[:5]
    if len(word) < 4 or not word.isalpha():
        return [word]
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    for beginning in (word[0], ""):  # The first letter is seldom the wrong one, and narrows the list.
        vocabulary = fts.spellings(space.store, beginning)
        close = process.extract(word, vocabulary, scorer=OSA.distance, score_cutoff=1 if len(word) < 8 else 2, limit=1)
        if close:
            space.notices.add(f"Nothing has {quoted(word)}; searched for {quoted(close[0][0])}.")
            return [close[0][0]]
    return [word]


def _exactly(space: Workspace, wanted: Query, scores: dict[str, float]) -> list[Sql]:
    """What the index cannot tell: a record's id, and text that is all or mostly punctuation, such as `C++`."""
    texts = [term.values[0] for term in wanted.texts]
    conditions = []
    for text in texts:
        if ends_in_signs(text):
            conditions.append(Record.uid.in_(models.each(scores)) & contains(text))
        elif not fts.tokens(text) and (len(texts) == 1 or not text.isascii()):
            conditions.append(contains(text))
    named = records.uids_with(space.store, "handle", [*texts, *_prefixed(space, texts)])
    named += records.uids_with(space.store, "external_id", texts)
    return [*conditions, Record.uid.in_(models.each(named))] if named else conditions


def _prefixed(space: Workspace, texts: list[str]) -> list[str]:
    """People say an issue's id without the project's prefix."""
    codes = [text for text in texts if re.fullmatch(r"[A-Za-z]\d\w+", text)]
    project = records.get(space.store, space.project) if codes else None
    return [f"{project.get('prefix')}-{code}" for code in codes] if project else []
