"""A three-way merge of two notes that grew from one version. Pure functions over their fields."""

from collections.abc import Collection
from itertools import takewhile
from typing import Any, NamedTuple

from contextui.model.vocabulary import MAX_BODY_BYTES
from contextui.store.records import Fields
from contextui.store.words import TEXTS

_ABSENT = object()


class Merged(NamedTuple):
    fields: Fields
    """Each field of either side, with None for one that was removed. Those in conflict are left out."""
    conflicts: list[str]
    """The texts that both sides rewrote differently."""


def merge(base: Fields, ours: Fields, theirs: Fields, later_in_ours: Collection[str]) -> Merged:
    """Where both sides changed a field that is not a text, the later change wins."""
    merged = Merged({}, [])
    for name in sorted({*ours, *theirs}):
        old, our, their = base.get(name), ours.get(name), theirs.get(name)
        if name == "metadata":
            merged.fields[name] = _entries(old or {}, our or {}, their or {}, name in later_in_ours) or None
        elif name not in TEXTS or old in (our, their):
            merged.fields[name] = _value(old, our, their, name in later_in_ours)
        elif (text := _text(old or "", our or "", their or "")) is None or len(text.encode()) > MAX_BODY_BYTES:
            merged.conflicts.append(name)
        else:
            merged.fields[name] = text or None
    return merged


def _value(base: Any, ours: Any, theirs: Any, ours_is_later: bool) -> Any:
    if base in (ours, theirs):
        return theirs if base == ours else ours
    return ours if ours_is_later else theirs


def _entries(base: Fields, ours: Fields, theirs: Fields, ours_is_later: bool) -> Fields:
    values = {
        name: _value(base.get(name, _ABSENT), ours.get(name, _ABSENT), theirs.get(name, _ABSENT), ours_is_later)
        for name in {**ours, **theirs}
    }
    return {name: value for name, value in values.items() if value is not _ABSENT}


def _text(base: str, ours: str, theirs: str) -> str | None:
    """None if both sides rewrote it differently."""
    if ours.strip() == theirs.strip():
        return theirs
    our_lines, their_lines = _appended(base, ours), _appended(base, theirs)
    if our_lines is not None and their_lines is not None:
        common = list(takewhile(lambda pair: pair[0] == pair[1], zip(our_lines, their_lines, strict=False)))
        return _with_lines(ours, their_lines[len(common) :])
    if our_lines is not None:
        return _with_lines(theirs, our_lines)
    if their_lines is not None:
        return _with_lines(ours, their_lines)
    # One side may have the other's text, and lines after it.
    shorter, longer = sorted((ours, theirs), key=len)
    return longer if _appended(shorter, longer) is not None else None


def _appended(base: str, text: str) -> list[str] | None:
    """The lines that follow `base` in `text`, or None if `text` does not start with it."""
    old, new = base.rstrip().split("\n"), text.rstrip().split("\n")
    return new[len(old) :] if base and new[: len(old)] == old else None


def _with_lines(text: str, lines: list[str]) -> str:
    added = "\n".join(lines)
    if not added or f"\n{added}\n" in f"\n{text}\n":
        return text
    return "\n".join(filter(None, (text.rstrip("\n"), added)))
