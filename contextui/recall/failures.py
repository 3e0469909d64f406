"""Finding the notes that explain why a command failed.

Output can be long and is mostly noise, so the question is not how much of it a note has, but whether it has the note's
symptom. This goes by words alone, since loading the search model would slow every failed command.
"""

import re
from collections.abc import Iterable, Sequence

from contextui.core.workspace import Workspace
from contextui.model.records import StoredNote
from contextui.recall.relevance import Match, visible_pool
from contextui.recall.word_evidence import Words, by_stem, stem_of
from contextui.store import fts, records
from contextui.text import lead

THRESHOLD = 0.5
"""Each sign is scaled so that it is just enough at 1, and a sign of strength `s` scores `s / (s + 1)`."""

_RUN_WEIGHT = 3.0
"""The weight of the words that a note and a line must share in a row."""
_LINKING_WORD_WEIGHT = 0.25
_MESSAGE_WEIGHT = 1.0
"""The weight that a message needs, if an error note and a line both have all of it."""
_MESSAGE_WORDS = 4
"""A message that the note does not put in quotes also needs this many words."""
_ERROR_SYMPTOM, _OTHER_SYMPTOM = 1.0, 2.5
"""What a note's first sentence needs: the weight of its words that the output has, times their share of it."""
_OTHER_MESSAGE_DISCOUNT = 0.4
"""A symptom counts for this much if its note quotes a message that the output lacks."""
_OWN_MESSAGE_WORDS = 5
"""Unrelated failures often share fewer words than this, as in "connection refused". Then the details must agree too."""

_CANDIDATES = 20
_READ_LENGTH = 200_000
"""Of a longer output, this much of each end is read."""
_SHORT_OUTPUT, _LAST_LINES, _MAX_LINES, _LINE_LENGTH = 12, 3, 40, 300
_NOTE_LENGTH = 2000

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TROUBLE = re.compile(
    r"error|exception|warning|fatal|panic|fail|cannot|can't|couldn't|unable|invalid|denied|refused|missing|mismatch"
    r"|unexpected|timed? ?out|conflict|abort|\bnot?\b|^e\s|[✗×✘]"
)
_NO_TROUBLE = re.compile(
    r"""\b(?:passed|ok)$|^(?:ok\b|\(pass\)|[✓✔]|at |file "|(?:raise|except|def|if|return|assert) )"""
)
"""Matches a test that passed, a stack frame or a line of source code, whatever words it has."""
_QUOTE = re.compile(r'"([^"]+)"|“([^”]+)”|`([^`]+)`')
_LABELLED_MESSAGE = re.compile(r"(?i)(?:error|exception|fatal|panic): (.+)")
_GAP = re.compile(r"\.\.\.|…|<\w+>")
_PORT = re.compile(r"(?i)(?:\bport[ =:]+|(?:localhost|\.\d+\.\d+|[]:]):)(\d{2,5})\b")
_NAME = re.compile(r"""(\w+):? (?=['"`‘“]([\w@./-]+)['"`’”])""")
"""Matches a name in quotes, and the word before it."""
_SENTENCE_END = re.compile(r"(?<=[a-z]\.)\s")
_USUAL_WORDS = by_stem("error failed failure exit code status process completed traceback recent call last file line")
_USUAL_WORDS |= by_stem("test warning found run")


def explanations(space: Workspace, command: str, output: str) -> list[Match]:
    """Return the notes that score at least `THRESHOLD` for a command's output, best first."""
    lines, command = _lines_of_trouble(output), command[:_LINE_LENGTH]
    text = "\n".join(lines)
    uids = Words(space, text).candidates(visible_pool(space, "lasting notes"), _CANDIDATES)
    notes = StoredNote.among(records.where(space.store, "uid", *uids))
    weights = Words(space, " ".join([text, *map(_symptom, notes)])).weights if notes else {}
    failure = _Failure(command, lines, weights)
    matches = (Match(note, strength / (strength + 1)) for note in notes if (strength := failure.strength(note)) >= 1)
    return sorted(matches, key=lambda match: (-match.score, -match.record.touched_at))


class _Failure:
    """A failed command's words, and the signs that a note is about it."""

    def __init__(self, command: str, lines: Sequence[str], weights: dict[str, float]) -> None:
        self._lines = [_stems(line) for line in lines]
        text = "\n".join(lines)
        self._printed = set(by_stem(text))
        self._text = text.lower()
        self._ports = set(_PORT.findall(self._text))
        self._labels = {label for label, _ in _NAME.findall(self._text)}
        self._typed = set(by_stem(command))
        self._weights = {stem: weights[stem] for stem in weights.keys() - _USUAL_WORDS if not _is_measure(stem)}
        labelled = (_stems(found[1]) for line in lines if (found := _LABELLED_MESSAGE.search(line)))
        self._messages = [words for words in labelled if len(words) >= _MESSAGE_WORDS and self._is_telling(words)]

    def strength(self, note: StoredNote) -> float:
        """Return the strength of the clearest sign: a run of shared words, a quoted message, or the symptom."""
        words, symptom = _stems(note.body[:_NOTE_LENGTH]), _symptom(note)
        shared = by_stem(symptom).keys() & self._printed & self._weights.keys()
        if len(shared) < _OWN_MESSAGE_WORDS and self._has_other_details(symptom.lower()):
            return 0
        run = self._longest_run(words) / _RUN_WEIGHT
        if note.kind != "error":  # Such a note may well name the command and yet say nothing of its failure.
            return max(run, self._share(symptom, self._printed - self._typed) / _OTHER_SYMPTOM)
        quotes = [quote for quote in map("".join, _QUOTE.findall(symptom)) if self._is_telling(_stems(quote))]
        share = self._share(symptom, self._printed | self._typed) / _ERROR_SYMPTOM
        if any(map(self._has_quote, quotes)) or any(_spaced(one) in _spaced(words) for one in self._messages):
            return 1 + max(run, share)
        return max(run, share * _OTHER_MESSAGE_DISCOUNT if quotes else share)

    def _has_other_details(self, symptom: str) -> bool:
        """Return whether the output has another port than a symptom does, or another name in the same place."""
        # A port within a quoted message is only an example.
        ports = _PORT.findall(_QUOTE.sub("", symptom))
        if ports and self._ports and self._ports.isdisjoint(ports):
            return True
        return any(label in self._labels and name not in self._text for label, name in _NAME.findall(symptom))

    def _is_telling(self, message: Sequence[str]) -> bool:
        """Return whether a message says more than the command, and than any failure does."""
        return len(message) > 1 and self._weight({*message} - self._typed) >= _MESSAGE_WEIGHT

    def _has_quote(self, message: str) -> bool:
        """Return whether a line has a message word for word, apart from its numbers and the gaps that it marks."""
        parts = (_spaced(_stems(part)).strip() for part in _GAP.split(message))
        pattern = " (?:.* )?".join(map(re.escape, filter(None, parts)))
        return bool(pattern) and any(re.search(f" {pattern} ", _spaced(line)) for line in self._lines)

    def _longest_run(self, words: Sequence[str]) -> float:
        """Return the greatest weight of words that come in the same order, with none between, in a line."""
        places: dict[str, list[int]] = {}
        for place, word in enumerate(words):
            places.setdefault(word, []).append(place)
        best = 0.0
        for line in self._lines:
            runs: dict[int, float] = {}
            for word in line:
                weight = 0 if word in self._typed else max(self._weights.get(word, 0), _LINKING_WORD_WEIGHT)
                runs = {place: runs.get(place - 1, 0) + weight for place in places.get(word, ())}
                best = max([best, *runs.values()])
        return best

    def _share(self, symptom: str, words: set[str]) -> float:
        wanted = by_stem(symptom).keys()
        return self._weight(wanted & words) ** 2 / (self._weight(wanted) or 1) if len(wanted & words) > 1 else 0

    def _weight(self, stems: Iterable[str]) -> float:
        return sum(self._weights.get(stem, 0) for stem in stems)


def _lines_of_trouble(output: str) -> list[str]:
    """Return the lines that may say what went wrong: the last, and those with words of trouble. Few lines all count."""
    ends = output if len(output) <= 2 * _READ_LENGTH else f"{output[:_READ_LENGTH]}\n{output[-_READ_LENGTH:]}"
    lines = [line.strip()[:_LINE_LENGTH] for line in _COLOUR.sub("", ends).splitlines() if line.strip()]
    if len(lines) > _SHORT_OUTPUT:
        troubled = (line for line in lines if _TROUBLE.search(low := line.lower()) and not _NO_TROUBLE.search(low))
        lines = [*troubled, *lines[-_LAST_LINES:]]
    distinct = list({re.sub(r"\d+", "", line): line for line in lines}.values())
    return distinct if len(distinct) <= _MAX_LINES else distinct[: _MAX_LINES // 2] + distinct[-_MAX_LINES // 2 :]


def _symptom(note: StoredNote) -> str:
    """Return a note's first sentence, which for an error says how it shows."""
    first = lead(note.body)[:_LINE_LENGTH]
    end = max((found.end() for found in _QUOTE.finditer(first)), default=0)
    return first[:end] + _SENTENCE_END.split(first[end:])[0]


def _spaced(words: Iterable[str]) -> str:
    """Return words in the form in which messages are compared: each between spaces, and without numbers."""
    return f" {' '.join(word for word in words if not word.isdigit())} "


def _stems(text: str) -> list[str]:
    return [stem_of(word) for word in fts.tokens(text) if not _is_measure(word)]


def _is_measure(word: str) -> bool:
    """Return whether a word is a number that may differ each time. One of three digits is more likely a status."""
    return word[0].isdigit() and not re.fullmatch(r"\d{3}", word)
