"""A file's front matter. Every value is text, and a line that is not valid YAML costs no other."""

import re
from itertools import accumulate
from textwrap import dedent

import yaml

Values = dict[str, list[str]]

_BLOCK = re.compile(r"\A\s*---+[ \t]*\n(.*?)^(?:---+|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"^[\"']?(\w[\w -]{0,60}?)[\"']?[ \t]*[:：]", re.MULTILINE)
_BRACKET = re.compile(r"[\[\]{}]")
_DEEPEST = 20
_SECTION = re.compile(r"^#{2,3} +(?:summary|working on)\b", re.IGNORECASE | re.MULTILINE)


def split(text: str) -> tuple[Values, str]:
    """The values by key, in lower case with underscores, and the text after them."""
    block = _BLOCK.match(text)
    if (block and not _SECTION.search(block[1])) or (block := re.match(r"\s*---+[ \t]*\n((?:[^#\n].*\n)+)", text)):
        matter, body = block[1], text[block.end() :]
    else:
        return {}, text
    _, *parts = _KEY.split(dedent(matter))
    pairs = zip(parts[::2], parts[1::2], strict=True)
    values = {re.sub(r"[ -]+", "_", key.lower()): _texts(value) for key, value in pairs}
    return (values, body) if values else ({}, text)


def _texts(written: str) -> list[str]:
    if max(accumulate(1 if mark in "[{" else -1 for mark in _BRACKET.findall(written)), default=0) > _DEEPEST:
        return _as_written(written)  # PyYAML takes a second to give up on it.
    source = f"key: {written}"
    try:
        node = yaml.compose(source, yaml.BaseLoader).value[0][1]
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return _as_written(written)
    entries = dict.fromkeys(node.value) if isinstance(node, yaml.SequenceNode) else [node]  # An alias counts once.
    texts = (
        # What YAML takes for a mapping, such as `a.py: renamed`, was meant as text.
        entry.value if isinstance(entry, yaml.ScalarNode) else source[entry.start_mark.index : entry.end_mark.index]
        for entry in entries
    )
    return [text.strip() for text in texts if text.strip() not in ("", "~", "null")]


def _as_written(written: str) -> list[str]:
    lines = [bare for line in written.split("\n") if (bare := re.sub(r"(?:^|\s)#(?:\s.*)?$", "", line).strip())]
    if lines and lines[0].startswith(("- ", "* ")):
        return [line.lstrip("-* \t") for line in lines]
    return [" ".join(lines)] if lines else []
