"""An editor for JSON with comments and trailing commas, which leaves the rest of the text exactly as it is."""

import json
import re
from typing import Any, NamedTuple

from contextui.setup.config_files import UnusableFile, line_ending

Keys = tuple[str | int, ...]
"""The path to a value: object keys and list indexes."""

# An unclosed string or comment matches to the end of the text. Otherwise matching would take quadratic time.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    """A member of an object or list, with the offsets of its start, its value's start and its end."""

    key: str | int
    start: int
    value: int
    end: int


class Document:
    """A JSON object and its text, edited together.

    Objects and lists are created as needed, and deleted with their last member, unless they are in `found_empty`. That
    dictionary maps the dotted path of each container that was already empty to the white space inside it. Adding a
    member records the container there, so that deleting the member can restore it.
    """

    def __init__(self, text: str, found_empty: dict[str, str] | None = None) -> None:
        self.found_empty = {} if found_empty is None else found_empty
        self._load(text)

    def get(self, *keys: str | int) -> Any:
        """Return the value at these keys, or None if there is none."""
        value = self.data
        for key in keys:
            if isinstance(key, str):
                value = value.get(key) if isinstance(value, dict) else None
            else:
                value = value[key] if isinstance(value, list) else None
        return value

    def get_list(self, *keys: str | int) -> list[Any]:
        """Return the list at these keys, or an empty list if the value is missing or of another type."""
        value = self.get(*keys)
        return value if isinstance(value, list) else []

    def get_object(self, *keys: str | int) -> dict[str, Any]:
        """Return the object at these keys, or an empty one if the value is missing or of another type."""
        return object_at(self.get(*keys))

    def set(self, keys: Keys, value: object) -> None:
        *parent, last = keys
        container = self.get(*parent)
        if container is not None and not isinstance(container, dict):
            raise UnusableFile(f"its {_dotted(tuple(parent))} is not an object")
        if container is None:
            self.set(tuple(parent), {last: value})
        elif isinstance(last, str) and last not in container:
            self._insert(tuple(parent), last, value)
        elif container[last] != value:
            member = self._member(keys)
            self._splice(member.value, member.end, self._format(value, self._indent_at(member.start)))

    def append(self, keys: Keys, value: object) -> None:
        if self.get(*keys) is None:
            self.set(keys, [value])
        elif isinstance(self.get(*keys), list):
            self._insert(keys, None, value)
        else:
            raise UnusableFile(f"its {_dotted(keys)} is not a list")

    def delete(self, keys: Keys) -> None:
        parent, member = keys[:-1], self._member(keys)
        start, end = self._end_of_content(member.start), member.end
        if comma := re.match(r"\s*,", self._uncommented[end:]):
            end += comma.end()
        before = len(self._uncommented[:start].rstrip()) - 1
        after_comment = before + 1 != len(self.text[:start].rstrip())
        if after_comment and self.text[end] not in "\r\n" and "\n" in self.text[start : member.start]:
            start = member.start  # Otherwise the comment would swallow the rest of this line.
        head = self.text[:start]
        if not comma and self._uncommented[before] == ",":
            head = head[:before] + head[before + 1 :]
        self._load(head + self.text[end:])
        self._prune(parent)

    def _prune(self, keys: Keys) -> None:
        """If a container has become empty, delete it, or restore its white space if it was empty to begin with."""
        opening, closing, _ = self._container(keys)
        if self.text[opening + 1 : closing].strip():
            return
        if _dotted(keys) in self.found_empty or not keys:
            self._splice(opening + 1, closing, self.found_empty.get(_dotted(keys), ""))
        else:
            self.delete(keys)

    def _insert(self, keys: Keys, key: str | None, value: object) -> None:
        opening, closing, members = self._container(keys)
        inside, newline = self.text[opening + 1 : closing], line_ending(self.text)
        offset = self._end_of_content(closing)
        label = "" if key is None else f"{json.dumps(key)}: "
        outer = self._indent_at(opening)
        if inside.strip() and "\n" not in self.text[offset:closing]:
            entry = f" {label}{json.dumps(value)}"
        else:
            indent = self._indent_at(members[-1].start) if members else outer + self._indent_unit
            entry = f"{newline}{indent}{label}{self._format(value, indent)}"
        if not inside.strip():
            self.found_empty.setdefault(_dotted(keys), inside)
            self._splice(opening + 1, closing, entry + newline + outer)
        elif not members:
            self._splice(offset, offset, entry)
        elif "," in self._uncommented[members[-1].end : closing]:
            self._splice(offset, offset, entry + ",")
        else:
            self._splice(members[-1].end, offset, f",{self.text[members[-1].end : offset]}{entry}")

    def _member(self, keys: Keys) -> _Member:
        """Find a member. If a key is repeated, the last one counts, as in `json.loads`."""
        return [member for member in self._container(keys[:-1])[2] if member.key == keys[-1]][-1]

    def _container(self, keys: Keys) -> tuple[int, int, list[_Member]]:
        """Return the offsets of a container's opening and closing brackets, and its members."""
        strict, members = self._strict, list[_Member]()
        opening = self._member(keys).value if keys else self._skip(0)
        start = self._skip(opening + 1)
        while strict[start] not in "]}":
            key, value = len(members), start
            if strict[opening] == "{":
                key, end = _DECODER.raw_decode(strict, start)
                value = self._skip(end)
            members.append(_Member(key, start, value, _DECODER.raw_decode(strict, value)[1]))
            start = self._skip(members[-1].end)
        return opening, start, members

    def _skip(self, offset: int) -> int:
        gap = _GAP.match(self._strict, offset)
        return gap.end() if gap else offset

    def _end_of_content(self, offset: int) -> int:
        """Return where the white space before `offset` begins. Trailing spaces count as part of their line."""
        end = len(self.text[:offset].rstrip())
        trailing = re.match(r"[ \t]*(?=[\r\n])", self.text[end:offset])
        return end + trailing.end() if trailing else end

    def _indent_at(self, offset: int) -> str:
        line = self.text[self.text.rfind("\n", 0, offset) + 1 : offset]
        return line[: len(line) - len(line.lstrip(" \t"))]

    @property
    def _indent_unit(self) -> str:
        first = re.search(r'\n([ \t]+)"', self._strict)
        return first[1] if first else "  "

    def _format(self, value: object, indent: str) -> str:
        return json.dumps(value, indent=self._indent_unit).replace("\n", line_ending(self.text) + indent)

    def _splice(self, start: int, end: int, text: str) -> None:
        self._load(self.text[:start] + text + self.text[end:])

    def _load(self, text: str) -> None:
        """Parse the text, and keep copies without comments and without trailing commas.

        Those are replaced by spaces, so offsets are the same in the text and in both copies.
        """
        self.text = self._uncommented = self._strict = text
        try:
            try:  # Claude Code's state is strict JSON, and can run to megabytes.
                self.data = json.loads(text)
            except ValueError:
                self._uncommented = _COMMENT.sub(_blanked, text)
                self._strict = _TRAILING_COMMA.sub(_blanked, self._uncommented)
                self.data = json.loads(self._strict)
        except (ValueError, RecursionError) as error:
            raise UnusableFile(f"it is not valid JSON ({error})") from None
        if not isinstance(self.data, dict):
            raise UnusableFile("it does not hold a JSON object")


def object_at(data: object, *keys: str) -> dict[str, Any]:
    """Return the object at these keys of parsed settings, or an empty one if it is missing or of another type."""
    if not isinstance(data, dict):
        return {}
    return object_at(data.get(keys[0]), *keys[1:]) if keys else data


def _blanked(match: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", match[0]) if match[1] else match[0]


def _dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))
