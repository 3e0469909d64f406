"""Reading other tools' Markdown files: front matter, code fences and merge conflicts."""

import re
from itertools import accumulate
from textwrap import dedent

from contextui.errors import BadInput
from contextui.markdown import code_blocks
from contextui.transfer.sources import MERGE_CONFLICT, Source

_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: .*)?$", re.MULTILINE)


def read_markdown(source: Source) -> str:
    """Read a file's text with LF line ends, and refuse a binary file."""
    text = source.text().replace("\r", "\n")
    if "\0" in text:
        raise BadInput(f"{source.name} is a binary file. Move it away, or save it as text.")
    return text


def without_paste_artifacts(text: str) -> str:
    """Remove the colour codes and no-break spaces that come with text pasted from a terminal or a web page."""
    return re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\xa0", " ")


def without_code(text: str) -> str:
    """Replace closed code blocks with spaces, so that positions and line numbers stay the same."""
    parts, position = [], 0
    for _, start, end in code_blocks(text):
        if end:
            parts += [text[position:start], re.sub(r"[^\n]", " ", text[start:end])]
            position = end
    return "".join(parts) + text[position:]


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def refuse_conflict(source: Source, text: str) -> None:
    """Raise an error if the text has merge conflict markers outside its code blocks."""
    if "<<<<<<<" in text and (marker := _CONFLICT.search(without_code(text))):
        raise source.error(line_at(text, marker.start()), MERGE_CONFLICT)


FrontMatter = dict[str, list[str]]
"""The values for each key, all as text. Keys are in lower case, with underscores."""

_FRONT_MATTER = re.compile(r"\A\s*---+[ \t]*\n(.*?)^(?:---+|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"^[\"']?(\w[\w -]{0,60}?)[\"']?[ \t]*[:：]", re.MULTILINE)
_BRACKET = re.compile(r"[\[\]{}]")
_MAX_YAML_DEPTH = 20
_SECTION = re.compile(r"^#{2,3} +(?:summary|working on)\b", re.IGNORECASE | re.MULTILINE)


def split_front_matter(text: str) -> tuple[FrontMatter, str]:
    """Return the front matter and the text after it. Each key is parsed alone, so invalid YAML affects only its key."""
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
    """Parse one key's value as YAML, and return its entries as text."""
    import yaml  # It is slow to import, and devmcp's files need no YAML.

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
    """Read a value that is not valid YAML as a list of lines or as one text, without comments."""
    lines = [bare for line in written.split("\n") if (bare := re.sub(r"(?:^|\s)#(?:\s.*)?$", "", line).strip())]
    if lines and lines[0].startswith(("- ", "* ")):
        return [line.lstrip("-* \t") for line in lines]
    return [" ".join(lines)] if lines else []
