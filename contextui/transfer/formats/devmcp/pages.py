"""One category's file, read and written.

devmcp escapes nothing. We do, in files that carry our mark, and so in those a bare `### key` is a new entry.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from contextui.errors import BadInput
from contextui.transfer.formats import marks
from contextui.transfer.formats.devmcp import FOLDER
from contextui.transfer.formats.devmcp_categories import CATEGORIES, DESCRIPTIONS
from contextui.transfer.reading import Source

META = ("created", "updated", "ttl", "source", "tags", "what_worked", "what_failed", "superseded_by")
_ALWAYS = META[:5]
_MARK = "<!-- contextui: edit, add or remove ### entries, then run `contextui import devmcp` -->"
_HAS_MARK = re.compile(r"^[ \t]*<!-- contextui:", re.MULTILINE)
_OPENING = r"[ \t]*<!--[ \t]*meta:"
_HEADING = re.compile(
    rf"^###(?:[ \t\xa0]+(?P<key>.*))?$(?P<opening>\s*\n{_OPENING}"
    rf"(?:(?P<meta>(?:(?!\n{_OPENING})[\s\S])*?)-->[ \t\xa0]*$)?)?",
    re.MULTILINE | re.IGNORECASE,
)
_COMMENT = re.compile(f"^{_OPENING}", re.MULTILINE | re.IGNORECASE)
_FIELD = re.compile(rf"(?<!\S)({'|'.join(META)})=", re.IGNORECASE)
_SPECIAL_LINE = r"\\*(?:###(?!\S)|[ \t]*<!--[ \t]*(?i:meta):|<{7}|>{7})"
_SPECIAL_IN_META = re.compile(rf"[\n\r|]|&(?=#\d+;)|(?<=--)>|{'|'.join(f'(?<={name})=' for name in META)}", re.I)


@dataclass(eq=False)
class Entry:
    category: str
    key: str
    value: str
    meta: dict[str, str] = field(default_factory=dict)
    """As written, but for the tags."""
    tags: list[str] = field(default_factory=list)
    line: int = 0

    @property
    def name(self) -> str:
        return f"{self.category}.md: {self.key}"


class Page(NamedTuple):
    head: str
    """All that comes before the first entry."""
    entries: list[Entry]
    is_ours: bool
    ends_its_line: bool

    @property
    def loose_line(self) -> int | None:
        """The first line of the head that someone added."""
        lines = enumerate(self.head.split("\n"), 1)
        return next((n for n, text in lines if not re.match(r"\s*(?:$|# |>|---|<!--)", text)), None)


def folder_of(source: Source) -> Source:
    if not source.is_folder:
        raise BadInput(f"{source.name} is not a folder. Name devmcp's {FOLDER} folder, or the project that has it.")
    return source.folder_inside(FOLDER)


def paths(folder: Path) -> dict[str, Path]:
    """Each category's file, in whatever letter case it is there."""
    try:
        present = {path.name.lower(): path for path in sorted(folder.iterdir())} if folder.exists() else {}
    except OSError as error:
        raise BadInput(f"Cannot read {folder}: {error.strerror}. Check the path and its permissions.") from None
    return {category: present.get(f"{category}.md", folder / f"{category}.md") for category in CATEGORIES}


def read_all(folder: Source) -> dict[str, Page]:
    """The categories that have a file with something in it."""
    assert folder.path
    files = {name: Source(str(Path(folder.name, path.name)), path) for name, path in paths(folder.path).items()}
    texts = {name: file.text() for name, file in files.items() if file.path and file.path.exists()}
    return {name: parse(files[name], name, text) for name, text in texts.items() if text.strip()}


def parse(source: Source, category: str, text: str) -> Page:
    text = text.replace("\r", "\n").rstrip("\x1a")
    marks.refuse_conflict(source, text)
    headings = list(_HEADING.finditer(text))
    is_ours = bool(_HAS_MARK.search(text, 0, headings[0].start() if headings else len(text)))
    starts = _starts(text, headings, is_ours=is_ours)
    if not any(start["opening"] for start in starts) and not re.search(rf"(?im)^#\s+{category}\s*$", text):
        raise source.error(1, f"This is no file of devmcp's, which begins with “# {category}”. Check the format.")
    if not (starts or is_ours or text.endswith(("\n", "---"))):
        raise source.error(marks.line_at(text, len(text)), "The file is cut off. Copy it again.")
    if is_ours:
        _refuse_orphans(source, text, starts)
    entries, line, position = [], 1, 0
    for start, end in zip(starts, [*(later.start() for later in starts[1:]), len(text)], strict=False):
        line, position = line + text.count("\n", position, start.start()), start.start()
        value = re.sub(r"\A\s*\n", "", text[start.end() : end]).rstrip()
        is_cut = end == len(text) and not text.endswith("\n") and (not value or "<!-- meta:".startswith(value))
        if is_cut or (start["opening"] and start["meta"] is None):
            raise source.error(
                line, "This entry is cut off, or its comment lacks the `-->`. Mend it, or copy it again."
            )
        meta = _meta(start["meta"] or "")
        tags = re.split(r"[|,]", meta.pop("tags", ""))
        if is_ours:
            value = re.sub(rf"(?m)^\\(?={_SPECIAL_LINE})", "", value)
            meta, tags = {name: _unescaped(said) for name, said in meta.items()}, [_unescaped(tag) for tag in tags]
        key = (start["key"] or "").strip()
        entries.append(Entry(category, key, value, meta, [tag.strip() for tag in tags if tag.strip()], line))
    return Page(text[: starts[0].start()] if starts else text, entries, is_ours, text.endswith("\n"))


def render(category: str, entries: list[Entry], before: Page | None = None) -> str:
    """What stood above the entries stays."""
    head = before.head.rstrip() if before else f"# {category}\n\n> {DESCRIPTIONS[category]}\n\n---"
    blocks = [head] if before and before.is_ours else [head, _MARK]
    for entry in entries:
        meta = {name: _escaped(said) for name, said in entry.meta.items()} | {
            "tags": "|".join(map(_escaped, entry.tags))
        }
        comment = " ".join(f"{name}={meta.get(name, '')}" for name in META if meta.get(name) or name in _ALWAYS)
        value = re.sub(rf"(?m)^(?={_SPECIAL_LINE})", r"\\", re.sub(r"\r\n?", "\n", entry.value))
        blocks += [f"### {' '.join(entry.key.splitlines())}\n<!-- meta: {comment} -->", value.strip("\n")]
    return "\n\n".join(blocks) + "\n"


def _starts(text: str, headings: list[re.Match[str]], *, is_ours: bool) -> list[re.Match[str]]:
    """The headings that begin an entry. In devmcp's own files, one without a comment is part of the value above."""
    starts: list[re.Match[str]] = []
    begin, prose = 0, None
    for number, heading in enumerate(headings):
        if heading["opening"]:
            starts.append(heading)
            begin, prose = heading.end(), None
        elif is_ours or not begin:
            if prose is None:
                later = (headings[index] for index in range(number, len(headings)))
                end = next((one.start() for one in later if one["opening"]), len(text))
                prose = marks.without_code(text[begin : max(end, heading.end())])
            if prose.startswith("#", heading.start() - begin):
                starts.append(heading)
    return starts


def _refuse_orphans(source: Source, text: str, starts: list[re.Match[str]]) -> None:
    """We escape such a comment in a note's text, so a bare one has lost its heading."""
    begins, ends = [0, *(start.end() for start in starts)], [*(start.start() for start in starts), len(text)]
    for begin, end in zip(begins, ends, strict=True):
        if orphan := _COMMENT.search(marks.without_code(text[begin:end])):
            raise source.error(
                marks.line_at(text, begin + orphan.start()),
                "This meta comment has no `### key` heading. Put that back, or remove the comment and its text too.",
            )


def _meta(comment: str) -> dict[str, str]:
    """Cut at the first use of each name, since an outcome may itself say `ttl=60s`."""
    cuts: dict[str, re.Match[str]] = {}
    for match in _FIELD.finditer(comment):
        cuts.setdefault(match[1].lower(), match)
    ends = [*(match.start() for match in cuts.values()), len(comment)][1:]
    found = {name: comment[match.end() : end].strip() for (name, match), end in zip(cuts.items(), ends, strict=True)}
    return {name: said for name, said in found.items() if said}


def _escaped(text: str) -> str:
    return _SPECIAL_IN_META.sub(lambda match: f"&#{ord(match[0])};", text)


def _unescaped(text: str) -> str:
    return re.sub(r"&#(10|13|38|61|62|124);", lambda match: chr(int(match[1])), text)
