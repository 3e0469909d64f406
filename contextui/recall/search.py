"""Search by words, over every sort of record. Any word may match, and no query is an error."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from peewee import SQL, Select, Table

from contextui.memory import documents, filters, loading
from contextui.memory.derived import Sql
from contextui.memory.items import Item
from contextui.memory.query import MAX_TERMS, Query
from contextui.memory.workspace import Workspace
from contextui.store import records, words
from contextui.store.models import Record
from contextui.text import quoted, shorten
from contextui.vocabulary import RECORDS

DEFAULT_LIMIT = 20
_COUNTED_AS_READ = 3
_TITLE_WEIGHT = 3.0
_PASSAGE_LENGTH = 160
_STOP_WORD = re.compile(
    "a|an|and|are|as|at|be|but|by|did|do|does|for|from|had|has|have|how|i|in|is|it|its|of|on|or|s|t|that|the|"
    "their|this|to|was|we|were|what|when|where|which|who|why|with"
)
_ALIAS = Record.alias()


@dataclass(frozen=True)
class Hit:
    item: Item
    score: float
    passage: str
    """The line of its text that matches best, if any does."""
    replaces: list[str] = field(default_factory=list)
    """The ids of the superseded notes that matched, and that this stands in for."""


class Results(NamedTuple):
    hits: list[Hit]
    total: int
    words: list[str]
    """What was looked for, with typos corrected: for highlighting."""

    @property
    def best_uids(self) -> list[str]:
        """The hits that count as read."""
        return [hit.item.uid for hit in self.hits[:_COUNTED_AS_READ]]


def search(
    space: Workspace,
    text: str,
    *,
    limit: int | None = DEFAULT_LIMIT,
    offset: int = 0,
    all_projects: bool = False,
) -> Results:
    """Best first. Filters and quoted phrases in `text` must all hold; with no words, the newest come first."""
    wanted = filters.read(space, text)
    terms = _terms(space, wanted)
    scope = _scope(space, wanted, all_projects=all_projects)
    scores = _scores(space, wanted, terms, scope) if wanted.terms else {}
    replaced = {} if wanted.mentions("is", "superseded") else _hand_to_successors(space, scores)
    best = sorted(scores, key=scores.__getitem__, reverse=True)[offset:][:limit]
    sought = [word for term in terms for word in term]
    hits = [
        Hit(item, round(scores[item.uid], 4), _passage(item, sought), replaced.get(item.uid, []))
        for item in loading.load_all(space, Item, best)
    ]
    return Results(hits, len(scores), sought)


def _scope(space: Workspace, wanted: Query, *, all_projects: bool) -> Sql:
    required = [term for term in wanted.terms if term.field or term.negated or term.is_phrase]
    conditions = [Record.record.in_(RECORDS), filters.undeleted(wanted), filters.unexpired(space, wanted)]
    if not all_projects:
        conditions.append(Record.project == space.project)
    return filters.all_of([*conditions, *(filters.holds(space, term) for term in required)])


def _terms(space: Workspace, wanted: Query) -> list[tuple[str, ...]]:
    """Words and phrases, any of which may match."""
    singles: list[str] = []
    phrases = []
    for term in wanted.texts:
        tokens = words.tokens(term.values[0])
        singles += [*tokens, *words.tokens(" ".join(words.humps(term.values[0])))]
        if len(tokens) > 1:
            phrases.append(tuple(tokens[:MAX_TERMS]))
    singles = list(dict.fromkeys([word for word in singles if not _STOP_WORD.fullmatch(word)] or singles))[:MAX_TERMS]
    return [*((form,) for word in singles for form in _forms(space, word)), *phrases]


def _forms(space: Workspace, word: str) -> list[str]:
    """The word itself if the index knows it; else the words that it begins, or is a typo of."""
    if words.is_unspaced(word):
        return words.spellings(space.store, word)[:200] if len(word) == 1 else [word]
    if len(word) < 3 or words.is_known(space.store, word):
        return [word]
    if completions := words.spellings(space.store, word):
        return completions[:5]
    if len(word) < 4 or not word.isalpha():
        return [word]
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    for beginning in (word[0], ""):  # The first letter is seldom the wrong one, and narrows the list.
        vocabulary = words.spellings(space.store, beginning)
        close = process.extract(word, vocabulary, scorer=OSA.distance, score_cutoff=1 if len(word) < 8 else 2, limit=1)
        if close:
            space.notice(f"Nothing has {quoted(word)}; searched for {quoted(close[0][0])}.")
            return [close[0][0]]
    return [word]


def _scores(space: Workspace, wanted: Query, terms: list[tuple[str, ...]], scope: Sql) -> dict[str, float]:
    store = space.store
    newest = Record.select(Record.uid).where(scope).order_by(Record.touched_at.desc())
    if not wanted.texts:
        return dict.fromkeys(store.column(newest), 0.0)
    scores: dict[str, float] = {}
    if terms:
        stems = Table("stems").alias("stems")
        match = SQL("stems MATCH ?", [" OR ".join(map(words.phrase, terms))])
        ranked = Select([stems], [Record.uid, SQL("-bm25(stems, ?, 1.0)", [_TITLE_WEIGHT])])
        scores = dict(store.run(ranked.join(Record, "CROSS JOIN").where(match, Record.n == stems.c.rowid, scope)))
    bonus = max(scores.values(), default=0.0) or 1.0
    for (text,) in (term.values for term in wanted.texts):
        for uid in store.column(Record.select(Record.uid).where(_exactly(text, wanted, scores), scope)):
            scores[uid] = scores.get(uid, 0.0) + bonus
    return scores


def _exactly(text: str, wanted: Query, scores: dict[str, float]) -> Sql:
    """What the index cannot tell: a record's id, and text that is all or mostly punctuation, such as `C++`."""
    has_id = Record.uid.in_(_ALIAS.select(_ALIAS.uid).where((_ALIAS.handle == text) | (_ALIAS.external_id == text)))
    if re.search(r"\w[+#]+$", text):
        return Record.uid.in_(records.each(scores)) & filters.contains(text)
    is_symbol = not words.tokens(text) and (len(wanted.texts) == 1 or not text.isascii())
    return filters.contains(text) if is_symbol else has_id


def _hand_to_successors(space: Workspace, scores: dict[str, float]) -> dict[str, list[str]]:
    """Give each superseded note's score to its newest successor. Returns what each successor replaces."""
    rows = space.store.run(
        "SELECT uid, superseded_by, handle FROM record INDEXED BY record_superseded_by "
        "WHERE superseded_by IS NOT NULL AND deleted_at IS NULL"
    )
    successors = {uid: successor for uid, successor, _ in rows}
    replaced: dict[str, list[str]] = {}
    for uid, _, handle in rows:
        if uid in scores:
            newest, seen = uid, set()
            while newest in successors and newest not in seen:
                seen.add(newest)
                newest = successors[newest]
            score = scores.pop(uid)
            scores[newest] = max(scores.get(newest, 0.0), score)
            replaced.setdefault(newest, []).append(handle)
    return replaced


def _passage(item: Item, sought: list[str]) -> str:
    """Stems are approximated by beginnings, since the index keeps no text to take a snippet from."""
    if not sought:
        return ""
    pattern = re.compile("|".join(re.escape(word[: max(4, len(word) - 3)]) for word in sought), re.IGNORECASE)
    lines = (line.strip() for _, text in documents.sections(item) for line in text[:100_000].splitlines())
    best = max(lines, key=lambda line: len({found.lower() for found in pattern.findall(line)}), default="")
    match = pattern.search(best)
    if match is None:
        return ""
    start = best.rfind(" ", 0, max(match.start() - 40, 0)) + 1 if len(best) > _PASSAGE_LENGTH else 0
    return ("…" if start else "") + shorten(best[start:], _PASSAGE_LENGTH)
