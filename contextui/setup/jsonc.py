"""Editing JSON, with or without comments, in place: no byte changes but those of the member concerned."""

import json
import re
from typing import Any, NamedTuple

from contextui.setup.files import Unusable, line_end

Keys = tuple[str | int, ...]

# What is never closed runs to the end, rather than being tried again from each later mark.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


class Document:
    """Empty containers come and go with what is put in them, except those in `hollows`.

    That maps each container that was found empty to the spacing inside it. Adding fills it in; removing reads it.
    """

    def __init__(self, text: str, hollows: dict[str, str] | None = None) -> None:
        self.hollows = {} if hollows is None else hollows
        self._load(text)

    def get(self, *keys: str | int) -> Any:
        value = self.data
        for key in keys:
            if isinstance(key, str):
                value = value.get(key) if isinstance(value, dict) else None
            else:
                value = value[key] if isinstance(value, list) else None
        return value

    def set(self, keys: Keys, value: object) -> None:
        *parent, last = keys
        container = self.get(*parent)
        if container is not None and not isinstance(container, dict):
            raise Unusable(f"its {_dotted(tuple(parent))} is not an object")
        if container is None:
            self.set(tuple(parent), {last: value})
        elif isinstance(last, str) and last not in container:
            self._insert(tuple(parent), last, value)
        elif container[last] != value:
            member = self._member(keys)
            self._splice(member.value, member.end, self._written(value, self._indent_at(member.start)))

    def append(self, keys: Keys, value: object) -> None:
        if self.get(*keys) is None:
            self.set(keys, [value])
        elif isinstance(self.get(*keys), list):
            self._insert(keys, None, value)
        else:
            raise Unusable(f"its {_dotted(keys)} is not a list")

    def delete(self, keys: Keys) -> None:
        parent, member = keys[:-1], self._member(keys)
        start, end = self._end_of_content(member.start), member.end
        if comma := re.match(r"\s*,", self._bare[end:]):
            end += comma.end()
        after_comment = self._bare[:start].rstrip() != self._bare[: len(self.text[:start].rstrip())]
        if after_comment and self.text[end] not in "\r\n" and "\n" in self.text[start : member.start]:
            start = member.start  # Or the comment would swallow the rest of this line.
        before = len(self._bare[:start].rstrip()) - 1
        head = self.text[:start]
        if not comma and self._bare[before] == ",":
            head = head[:before] + head[before + 1 :]
        self._load(head + self.text[end:])
        self._tidy(parent)

    def _tidy(self, keys: Keys) -> None:
        opening, closing, _ = self._container(keys)
        if self.text[opening + 1 : closing].strip():
            return
        if _dotted(keys) in self.hollows or not keys:
            self._splice(opening + 1, closing, self.hollows.get(_dotted(keys), ""))
        else:
            self.delete(keys)

    def _insert(self, keys: Keys, key: str | None, value: object) -> None:
        opening, closing, members = self._container(keys)
        inside, newline = self.text[opening + 1 : closing], line_end(self.text)
        place = self._end_of_content(closing)
        label = "" if key is None else f"{json.dumps(key)}: "
        outer = self._indent_at(opening)
        if inside.strip() and "\n" not in self.text[place:closing]:
            entry = f" {label}{json.dumps(value)}"
        else:
            indent = self._indent_at(members[-1].start) if members else outer + self._unit
            entry = f"{newline}{indent}{label}{self._written(value, indent)}"
        if not inside.strip():
            self.hollows.setdefault(_dotted(keys), inside)
            self._splice(opening + 1, closing, entry + newline + outer)
        elif not members:
            self._splice(place, place, entry)
        elif "," in self._bare[members[-1].end : closing]:
            self._splice(place, place, entry + ",")
        else:
            self._splice(members[-1].end, place, f",{self.text[members[-1].end : place]}{entry}")

    def _member(self, keys: Keys) -> _Member:
        """Of two with one key, the last counts."""
        return [member for member in self._container(keys[:-1])[2] if member.key == keys[-1]][-1]

    def _container(self, keys: Keys) -> tuple[int, int, list[_Member]]:
        plain, members = self._plain, list[_Member]()
        opening = self._member(keys).value if keys else self._skip(0)
        start = self._skip(opening + 1)
        while plain[start] not in "]}":
            key, value = len(members), start
            if plain[opening] == "{":
                key, end = _DECODER.raw_decode(plain, start)
                value = self._skip(end)
            members.append(_Member(key, start, value, _DECODER.raw_decode(plain, value)[1]))
            start = self._skip(members[-1].end)
        return opening, start, members

    def _skip(self, place: int) -> int:
        gap = _GAP.match(self._plain, place)
        return gap.end() if gap else place

    def _end_of_content(self, place: int) -> int:
        """Before the spacing that leads up to `place`. Spaces that end a line belong to that line."""
        end = len(self.text[:place].rstrip())
        trailing = re.match(r"[ \t]*(?=[\r\n])", self.text[end:place])
        return end + trailing.end() if trailing else end

    def _indent_at(self, place: int) -> str:
        line = self.text[self.text.rfind("\n", 0, place) + 1 : place]
        return line[: len(line) - len(line.lstrip(" \t"))]

    @property
    def _unit(self) -> str:
        first = re.search(r'\n([ \t]+)"', self._plain)
        return first[1] if first else "  "

    def _written(self, value: object, indent: str) -> str:
        return json.dumps(value, indent=self._unit).replace("\n", line_end(self.text) + indent)

    def _splice(self, start: int, end: int, text: str) -> None:
        self._load(self.text[:start] + text + self.text[end:])

    def _load(self, text: str) -> None:
        """Comments, then trailing commas, become spaces, so that a place in one text is the same in all three."""
        self.text = self._bare = self._plain = text
        try:
            try:  # Claude Code's state is strict JSON, and can run to megabytes.
                self.data = json.loads(text)
            except ValueError:
                self._bare = _COMMENT.sub(_blanked, text)
                self._plain = _LAST_COMMA.sub(_blanked, self._bare)
                self.data = json.loads(self._plain)
        except (ValueError, RecursionError) as error:
            raise Unusable(f"it is not valid JSON ({error})") from None
        if not isinstance(self.data, dict):
            raise Unusable("it does not hold a JSON object")


def _blanked(match: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", match[0]) if match[1] else match[0]


def _dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))
