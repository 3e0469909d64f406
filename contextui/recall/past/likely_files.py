"""Ranking the files that a task is likely to change, from the earlier work that resembles it.

Each piece of work votes for its files. A file's score is the product of its votes and a few other signs, each to a
power. The powers were fitted to later commits of two repositories, and rounded.
"""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from contextui.recall.past.excerpts import root_of
from contextui.recall.past.similar_work import Work
from contextui.store import fts, past_commits
from contextui.store.past_file import PastFile

_MAX_FILES, _CANDIDATES = 5, 60
_MIN_SHARE = 0.03
"""A file with less than this share of the best score is left out."""
_SIZE_DAMPING = 0.6
"""A vote is divided by the number of its files to this power."""
_RECENT_COMMITS, _FEW_COMMITS, _AGE_OFFSET = 300, 50, 10
_VOTES, _TYPE_VOTES, _AGE, _BUSYNESS = 0.6, 1.0, -0.45, -3
_NAME_COVERED, _NAME_WORD, _FOLDER_WORD = 1.2, 0.2, 0.25
_TEST_FACTOR = 0.1
"""A test is found from the code that it tests, so it ranks lower unless the task speaks of tests."""
_TEST = r"(?:^|[/._-])(?:tests?|specs?|testdata)[/._-]|[a-z]Tests?\."


def rank(root: Path, file: PastFile, works: Sequence[Work], words: Mapping[str, float]) -> dict[str, list[Work]]:
    """Return the likeliest files that exist now, best first, each with the work that changed it.

    `words` has the weight of each of the task's words, by its root.
    """
    votes: defaultdict[str, float] = defaultdict(float)
    voters = defaultdict(list)
    for work in works:
        for path in work.paths:
            votes[path] += work.vote / len(work.paths) ** _SIZE_DAMPING
            voters[path].append(work)
    present: defaultdict[str, float] = defaultdict(float)
    by_type: defaultdict[str, float] = defaultdict(float)
    for path in sorted(votes, key=lambda path: -votes[path])[:_CANDIDATES]:
        if now := _present_path(root, file, path):
            present[now] += votes[path]
            by_type[_type(now)] += votes[path]
            voters[now] += voters[path] if now != path else []
    recent = past_commits.recent_paths(file, _RECENT_COMMITS) if present else []
    ages = {path: age for age, paths in reversed(list(enumerate(recent))) for path in paths}
    changes = Counter(path for paths in recent for path in paths)

    def score(path: str) -> float:
        # A file that most commits change, such as a changelog or a lock file, gets votes whatever the task.
        exponent = _BUSYNESS * changes[path] / max(len(recent), _FEW_COMMITS) + _name_evidence(path, words)
        factor = _TEST_FACTOR if "test" not in words and re.search(_TEST, path) else 1
        age = ages.get(path, len(recent)) + _AGE_OFFSET
        return float(
            present[path] ** _VOTES * by_type[_type(path)] ** _TYPE_VOTES * age**_AGE * math.exp(exponent) * factor
        )

    scores = {path: score(path) for path in present}
    best = sorted(scores, key=lambda path: -scores[path])[:_MAX_FILES]
    return {path: voters[path] for path in best if scores[path] >= _MIN_SHARE * scores[best[0]]}


def _present_path(root: Path, file: PastFile, path: str) -> str | None:
    """Return the name that a file has now, or None if it is gone."""
    if os.path.isfile(f"{root}/{path}"):  # noqa: PTH113  (Path.is_file raises on a name that is too long.)
        return path
    return next((new for new in past_commits.later_names(file, path) if os.path.isfile(f"{root}/{new}")), None)  # noqa: PTH113


def _type(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[2]


def _name_evidence(path: str, words: Mapping[str, float]) -> float:
    """Return the evidence of the task's words in a file's name and in its folder."""
    folder, _, name = path.rpartition("/")
    in_name = _roots(name.rpartition(".")[0] or name)
    shared = words.keys() & in_name
    return (
        _NAME_COVERED * len(shared) / max(len(in_name), 1)
        + _NAME_WORD * sum(map(words.__getitem__, shared))
        + _FOLDER_WORD * sum(map(words.__getitem__, words.keys() & _roots(folder) - in_name))
    )


@lru_cache(maxsize=2000)
def _roots(text: str) -> frozenset[str]:
    return frozenset(map(root_of, fts.tokens(fts.searchable(text))))
