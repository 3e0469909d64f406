"""Masking the secrets in a conversation, also where it repeats one without the context that showed what it is."""

import re
from collections.abc import Collection, Iterable
from hashlib import blake2b

from contextui.core import secrets

_DISTINCTIVE = r"(?=.*\d)(?=.*[^\W\d])\S{8,200}|\S{20,200}"
"""A password such as `postgres` is also an ordinary word, and is masked only where it is recognised."""
_START = r"(?<![^\W_])\S"
_MAX_MARKS = 200


def marks_of(texts: Iterable[str], known: Collection[str], salt: str) -> list[str]:
    """Return the known marks and one for each secret in the texts. A mark is a secret's length and a short hash."""
    values = (value for text in texts for value in secrets.find(text) if re.fullmatch(_DISTINCTIVE, value))
    return list(dict.fromkeys([*known, *(_mark(value, salt) for value in values)]))[-_MAX_MARKS:]


def without_marked(text: str, marks: Collection[str], salt: str) -> str:
    """Mask each secret that has one of these marks."""
    lengths = sorted({int(mark.partition(":")[0]) for mark in marks}, reverse=True)

    def masked(word: re.Match[str]) -> str:
        for start in (found.start() for found in re.finditer(_START, word[0])):
            for part in (word[0][start : start + length] for length in lengths if start + length <= len(word[0])):
                if _mark(part, salt) in marks:
                    rest = without_marked(word[0][start + len(part) :], marks, salt)
                    return f"{word[0][:start]}{secrets.MASK}{rest}"
        return word[0]

    return re.sub(rf"\S{{{lengths[-1]},2000}}", masked, text) if marks else text


def _mark(value: str, salt: str) -> str:
    digest = blake2b(f"{salt}{value}".encode(errors="replace"), digest_size=5)
    return f"{len(value)}:{digest.hexdigest()}"
