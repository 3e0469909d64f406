"""Matching notes with imported rules and ADRs, one statement against another.

A section's other rules dilute its relevance as a whole, and so does a note's reason. Hints and look-alikes share this
test, so that a note which its writer was warned about also reaches the Inbox.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from contextui import markdown
from contextui.core import origins
from contextui.core.workspace import Workspace
from contextui.model.records import StoredRecord
from contextui.recall import formatting
from contextui.recall.relevance import Query
from contextui.recall.word_evidence import by_stem

_THRESHOLD, _THRESHOLD_BY_WORDS = 0.46, 0.44
_MAX_STATEMENTS, _MAX_READ_LENGTH = 3, 1000
"""Only a note's first sentences are compared. The later ones explain."""
_MAX_SCORED = 3


class _Closest(NamedTuple):
    """A note's statement and a rule's line that share the most words."""

    shared: int
    statement: str
    line: str


def among(
    space: Workspace, note: StoredRecord, candidates: Iterable[StoredRecord], *, uses_model: bool
) -> list[StoredRecord]:
    """Return the rules that a note may repeat or contradict or, for a rule, such notes. The closest come first."""
    closest = [(found, other) for other in candidates if (found := _closest(note, other) or _closest(other, note))]
    matches = []
    for found, other in sorted(closest, key=lambda pair: (-pair[0].shared, pair[1].uid))[:_MAX_SCORED]:
        query = Query(space, found.statement, load_model=None if uses_model else False)
        if query.score_sentence(found.line) >= (_THRESHOLD if query.uses_model else _THRESHOLD_BY_WORDS):
            matches.append(other)
    return matches


def _closest(note: StoredRecord, rule: StoredRecord) -> _Closest | None:
    if not origins.is_written_rule(rule) or origins.is_from_markdown(note):
        return None
    prose = markdown.without_headings(note.body[:_MAX_READ_LENGTH])
    statements = [one for part in markdown.paragraphs(prose) for one in re.split(r"(?<=[.!?])\s+|\n", part)]
    lines = {one: formatting.disputed_line(rule, one) for one in statements[:_MAX_STATEMENTS]}
    found = (_Closest(len(by_stem(one).keys() & by_stem(line)), one, line) for one, line in lines.items())
    return max((one for one in found if one.shared), key=lambda one: one.shared, default=None)
