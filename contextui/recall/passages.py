"""What of a record the model reads: its title, then its whole text in passages short enough to be read to the end."""

import re

from contextui.model.records import SEARCHED_TEXTS, StoredRecord
from contextui.text import lead

_PASSAGE_BYTES = 800
"""Bytes follow tokens more closely than characters do, whatever the script. Small models read 256 tokens."""
_PIECE = re.compile(r"\S.{0,199}?(?:[.!?](?=\s)|[。！？]|$)|\S.{0,199}(?=\s)|\S{1,200}", re.MULTILINE)
"""A sentence or a line; failing that, as many whole words as fit."""


def of(record: StoredRecord) -> list[str]:
    """The title first, where the text has more to it than that. Nothing for a purged record."""
    texts = [text for name in SEARCHED_TEXTS if (text := record.get(name))]
    texts += [line for line in record.get("remaining", ()) if isinstance(line, str)]
    if record.record == "note":
        name = [re.sub(r"[-_/]+", " ", record.get("key")) + ":"] if record.get("key") else []
        title = " ".join([*name, lead(record.get("body", ""))[:300]])
        whole = "\n".join([" ".join([*name, *texts[:1]]), *texts[1:]])
    else:
        title = record.get("title", "")
        whole = "\n".join([title, *texts])
    parts = split(whole)
    return parts if len(parts) < 2 and " ".join(parts).split() == title.split() else [title, *parts]


def split(text: str) -> list[str]:
    passages: list[str] = []
    room = 0
    for piece in _PIECE.findall(text):
        size = len(piece.encode()) + 1
        if size > room:
            passages.append(piece)
            room = _PASSAGE_BYTES - size
        else:
            passages[-1] += f" {piece}"
            room -= size
    return passages
