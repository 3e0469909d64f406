"""Strategies that damage a sound source while keeping its structure, so that the damage gets past the first check."""

import copy
import json
import os
import re
from contextlib import suppress
from functools import reduce
from operator import getitem

from hypothesis import Phase, settings
from hypothesis import strategies as st

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0))
"""If set, each test tries so many examples, and new ones at every run."""


def effort(usual):
    if EXAMPLES:
        return settings(max_examples=EXAMPLES, derandomize=False, print_blob=True)
    return settings(max_examples=usual, phases=[Phase.generate])


TIMES = (
    "0001-01-01T00:00:00+23:59", "1970-01-01", "1971-01-01T00:00:00+23:59", "8999-12-31T23:59:59.999999-23:59",
    "9999-12-31T23:59:59Z", "2026-02-30", "2026-03-29T02:30", "2026-W10-1", "2026-03-01T24:00", "20260301T0915",
)  # fmt: skip
WORDS = (
    "", " ", "\0", "a\0b", "\ud800", "\udcff", "\r", "a\nb", "\x1b[31m", "\u2028", "\u202e", "\ufeff", "\x85", "İß",
    "²",
    "٣", "库存", "-", "--help", "/", "..", "~nobody", "/dev/null/x", "*", "[", "'", '"', "%", ",", "#", ":",
    "null", "true",
    "0", "-1", "1e999", "9" * 30, "9" * 5000, "100y", "x" * 501, "x" * 2500, "ab " * 1000, "https://u:pw@example.com/",
    "ghp_" + "a1" * 12, "[" * 40, *TIMES,
)  # fmt: skip
NUMBERS = (0, 1, -1, 5, 2**31, 2**53, 2**63 - 1, -(2**63), 0.5, 1e308, 199_999_999_999_999, 220_000_000_000_000_000)


class Raw(str):
    """JSON that Python would not write."""


TEXTS = st.sampled_from(WORDS) | st.text(max_size=8)
SCALARS = TEXTS | st.sampled_from([*NUMBERS, 2**64, None, True, False])
VALUES = (
    SCALARS
    | st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=2))
    | st.sampled_from([Raw("[" * depth + "]" * depth) for depth in (60, 400, 900, 5000)] + [Raw("1e999")])
)
CELLS = TEXTS | st.sampled_from([*NUMBERS, None, float("inf"), b"\xff\0", b"", '["a", "\\ud800"]', "[" * 5000])
MARKUP = (
    "\n", "\n\n", "\n---\n", "\n```\n", "\n~~~", "\n# ", "\n## ", "\n### ", "\n- ", "\n  - ", "\n1. ", "\n> ", "\n\t",
    "[x] ",
    "[[", "]]", "](a.md)", "<!--", "-->", "\n<<<<<<< ", ": ", " &a ", " *a ", " !!set ", " {", " [", " |", " >", "\\",
    '"\\ud800"', '"\\0"', '"\\U99999999"', "\n===\n", "**", "\n" + "> " * 200, "\n" + "- " * 200,
)  # fmt: skip
PIECES = TEXTS | st.sampled_from(MARKUP)


def as_json(value):
    if isinstance(value, Raw):
        return value
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {as_json(part)}" for key, part in value.items()) + "}"
    return "[" + ", ".join(map(as_json, value)) + "]" if isinstance(value, list) else json.dumps(value)


def paths(value, above=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, part in members:
        yield (*above, key)
        yield from paths(part, (*above, key))


def at(value, path):
    return reduce(getitem, path, value)


def tree_edits(seed, values, names=(), most=10):
    """Generate lists of edits for `edited_tree`. Values from the seed are reused, to make duplicates and cycles."""
    places = list(paths(seed))
    leaves = [path for path in places if not isinstance(at(seed, path), dict | list)]
    by_name = {}
    for path in leaves:
        by_name.setdefault(path[-1], []).append(at(seed, path))
    own = st.sampled_from(list(dict.fromkeys(at(seed, path) for path in leaves)))
    objects = [path for path in places if isinstance(at(seed, path), dict)]
    added = st.tuples(st.sampled_from(objects), st.sampled_from([*names, *(n for n in by_name if isinstance(n, str))]))
    edit = st.one_of(
        st.tuples(st.just("set"), st.sampled_from(leaves), values),
        st.tuples(st.just("set"), st.sampled_from(places), values | own),
        st.tuples(st.just("set"), added.map(lambda pair: (*pair[0], pair[1])), values | own),
        st.sampled_from(leaves).flatmap(
            lambda path: st.tuples(st.just("set"), st.just(path), st.sampled_from(by_name[path[-1]]))
        ),
        st.tuples(st.sampled_from(["drop", "repeat"]), st.sampled_from(places), st.none()),
    )
    return st.lists(edit, min_size=1, max_size=most)


def edited_tree(seed, edits):
    tree = copy.deepcopy(seed)
    for action, (*above, key), value in edits:
        with suppress(LookupError, TypeError):  # An earlier edit took the place away.
            holder = at(tree, above)
            if action == "set":
                holder[key] = copy.deepcopy(value)
            elif action == "drop":
                del holder[key]
            elif isinstance(holder, list):
                holder.append(copy.deepcopy(holder[key]))
    return tree


def tokens(text):
    return re.findall(r"\d{4}-\d\d-\d\d[\dT:.+Z]*|[\w-]+|.", text, re.DOTALL)


def text_edits(files):
    """Generate lists of edits for `edited_files`: a file, a token's index, how many to remove, and the new text."""
    places = [(name, number) for name, text in files.items() for number in range(len(tokens(text)))]
    own = [piece for text in files.values() for piece in (*tokens(text), *text.splitlines(keepends=True))]
    lengths = st.sampled_from([0, 1, 1, 1, 1, 2, 6, 10_000])
    edit = st.tuples(st.sampled_from(places), lengths, PIECES | st.sampled_from(list(dict.fromkeys(own))))
    return st.lists(edit, min_size=1, max_size=5)


def edited_files(files, edits):
    parts = {name: tokens(text) for name, text in files.items()}
    for (name, number), length, piece in edits:
        parts[name][number : number + length] = [piece]
    return {name: "".join(pieces) for name, pieces in parts.items()}
