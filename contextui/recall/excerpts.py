"""The part of a record to show beside a hit."""

from contextui.model import documents
from contextui.model.items import Item
from contextui.text import shorten

_PASSAGE_LENGTH = 160


def with_words(item: Item, sought: list[str]) -> str:
    """Stems are approximated by beginnings, since the index keeps no text to take a snippet from."""
    if not sought:
        return ""
    beginnings = {word[: max(4, len(word) - 3)].lower() for word in sought}
    lines = (line.strip() for _, text in documents.sections(item) for line in text.splitlines())
    best = max(lines, key=lambda line: sum(map(line.lower().__contains__, beginnings)), default="")
    places = [place for place in map(best.lower().find, beginnings) if place >= 0]
    if not places:
        return ""
    start = best.rfind(" ", 0, max(min(places) - 40, 0)) + 1 if len(best) > _PASSAGE_LENGTH else 0
    return ("…" if start else "") + shorten(best[start:], _PASSAGE_LENGTH)


def without_title(item: Item, passage: str) -> str:
    """The first passage of a record begins with its title, which the hit shows already."""
    before, title, after = passage.partition(item.title)
    return shorten((after if title and len(before) < 80 else passage).lstrip(" .:"), _PASSAGE_LENGTH)
