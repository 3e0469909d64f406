"""A file's front matter. Every value is text, and a line that is not valid YAML costs no other."""

import re
from itertools import accumulate
from textwrap import dedent

from contextui.errors import BadInput
from contextui.markdown import code_blocks
from contextui.transfer.sources import MERGE_CONFLICT, Source

_HEADING = re.compile(r"^#{1,6}(?= )", re.MULTILINE)
_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: .*)?$", re.MULTILINE)


def read_markdown(source: Source) -> str:
    text = source.text().replace("\r", "\n")
    if "\0" in text:
        raise BadInput(f"{source.name} is a binary file. Move it away, or save it as text.")
    return text


def without_paste_artifacts(text: str) -> str:
    """Without the colour codes and no-break spaces that text brings from a terminal or a web page."""
    return re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\xa0", " ")


def without_code(text: str) -> str:
    """The text with spaces for its closed code fences, so that positions and lines stay."""
    parts, position = [], 0
    for _, start, end in code_blocks(text):
        if end:
            parts += [text[position:start], re.sub(r"[^\n]", " ", text[start:end])]
            position = end
    return "".join(parts) + text[position:]


def close_fences(text: str) -> str:
    """With an end to a code fence that would swallow whatever follows."""
    return text + "".join(f"\n{marker}" for marker, _, end in code_blocks(text) if not end)


def demote_headings(text: str, levels: int) -> str:
    """With its headings lowered, so that it can stand under another."""
    prose = without_code(text)
    return _HEADING.sub(lambda one: "#" * min(len(one[0]) + levels, 6) if prose[one.start()] == "#" else one[0], text)


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def refuse_conflict(source: Source, text: str) -> None:
    """Markers inside a code fence are taken for an example."""
    if "<<<<<<<" in text and (marker := _CONFLICT.search(without_code(text))):
        raise source.error(line_at(text, marker.start()), MERGE_CONFLICT)


FrontMatter = dict[str, list[str]]

_FRONT_MATTER = re.compile(r"\A\s*---+[ \t]*\n(.*?)^(?:---+|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"^[\"']?(\w[\w -]{0,60}?)[\"']?[ \t]*[:：]", re.MULTILINE)
_BRACKET = re.compile(r"[\[\]{}]")
_MAX_YAML_DEPTH = 20
_SECTION = re.compile(r"^#{2,3} +(?:summary|working on)\b", re.IGNORECASE | re.MULTILINE)


def split_front_matter(text: str) -> tuple[FrontMatter, str]:
    """The values by key, in lower case with underscores, and the text after them."""
    block = _FRONT_MATTER.match(text)
    if (block and not _SECTION.search(block[1])) or (block := re.match(r"\s*---+[ \t]*\n((?:[^#\n].*\n)+)", text)):
        matter, body = block[1], text[block.end() :]
    else:
        return {}, text
    _, *parts = _KEY.split(dedent(matter))
    pairs = zip(parts[::2], parts[1::2], strict=True)
    values = {re.sub(r"[ -]+", "_", key.lower()): _yaml_texts(value) for key, value in pairs}
    return (values, body) if values else ({}, text)


def _yaml_texts(written: str) -> list[str]:
    import yaml  # Exports use this module too, and need no YAML.

    if max(accumulate(1 if mark in "[{" else -1 for mark in _BRACKET.findall(written)), default=0) > _MAX_YAML_DEPTH:
        return _literal_texts(written)  # PyYAML takes a second to give up on it.
    source = f"key: {written}"
    try:
        node = yaml.compose(source, yaml.BaseLoader).value[0][1]
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return _literal_texts(written)
    entries = dict.fromkeys(node.value) if isinstance(node, yaml.SequenceNode) else [node]  # An alias counts once.
    texts = (
        # What YAML takes for a mapping, such as `a.py: renamed`, was meant as text.
        entry.value if isinstance(entry, yaml.ScalarNode) else source[entry.start_mark.index : entry.end_mark.index]
        for entry in entries
    )
    return [text.strip() for text in texts if text.strip() not in ("", "~", "null")]


def _literal_texts(written: str) -> list[str]:
    lines = [bare for line in written.split("\n") if (bare := re.sub(r"(?:^|\s)#(?:\s.*)?$", "", line).strip())]
    if lines and lines[0].startswith(("- ", "* ")):
        return [line.lstrip("-* \t") for line in lines]
    return [" ".join(lines)] if lines else []
