"""Checkpoint files, as the autodev protocol, gstack, people and contextui write them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from contextui.clock import to_moment
from contextui.core.checkpoint_files import FOLDER, ID_KEY, unescaped
from contextui.core.outline import checkbox, label_role
from contextui.errors import BadInput
from contextui.model.vocabulary import MAX_TITLE_LENGTH, Progress
from contextui.text import fold, shorten
from contextui.transfer import sources
from contextui.transfer.formats import checkpoint_files, markdown_text
from contextui.transfer.formats.checkpoint_files import CheckpointFile
from contextui.transfer.formats.markdown_text import FrontMatter
from contextui.transfer.pipeline.batch import Batch, Edge, Identity, Incoming, Original
from contextui.transfer.report import tracked
from contextui.transfer.sources import Source

_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_LONGEST_SECONDS = 10**9
_SPAN = r"(\d{1,9}(?:\.\d+)?) ?(d(?:ays?)?|h(?:ou)?(?:rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)"


def discover(root: Path, home: Path) -> list[Path]:
    """The project's own, and gstack's, whose folder is named `OWNER-REPOSITORY`."""
    projects = Path(os.environ.get("GSTACK_HOME") or home / ".gstack") / "projects"
    named = [
        path for path in sorted(projects.glob("*/checkpoints")) if f"-{path.parent.name}".endswith(f"-{root.name}")
    ]
    return [folder for folder in (root / FOLDER, *named) if any(folder.glob("*.md"))]


def read(source: Source, batch: Batch, progress: Progress | None) -> None:
    folder = source.folder_inside(FOLDER, "checkpoints")
    batch.path = folder.path and (folder.path if folder.is_folder else folder.path.parent).resolve()
    for file in tracked(
        checkpoint_files.newest_first(folder) if folder.is_folder else [checkpoint_files.from_source(source)],
        "Reading",
        progress,
    ):
        if record := read_file(file, batch):
            batch.add(record)
    if not batch.records:
        what = "holds no checkpoint file" if folder.is_folder else "is not a checkpoint file"
        raise BadInput(
            f"{folder.name} {what}. One is Markdown, named like 20260302-091500-title.md, "
            "with sections such as Summary and Remaining Work."
        )


def read_file(file: CheckpointFile, batch: Batch) -> Incoming | None:
    """None, and a finding, for a file that is no checkpoint."""
    text = markdown_text.read_markdown(file.source)
    matter, markdown = markdown_text.split_front_matter(text)
    if ID_KEY not in matter:  # In one of ours, this could turn a user's text into a heading.
        matter, markdown = markdown_text.split_front_matter(markdown_text.without_paste_artifacts(text))
    found, written_at = parse_body(markdown), _take_time(matter)
    has_shape = bool(found.sections.keys() - {"summary"}) and bool(matter) and fold(file.stem) != "readme"
    if not text.strip() or not (file.clock or written_at or has_shape):
        batch.skipped.add("file without a time in its name or front matter" if text.strip() else "empty file", file)
        return None
    uid = _take(matter, ID_KEY)
    # A file that was begun as a copy of one of ours has another clock, and is a checkpoint of its own.
    is_as_exported = uid and written_at and file.clock in (None, written_at.replace(tzinfo=None))
    sections = {name: unescaped(text) if uid else text for name, text in found.sections.items()}
    work, is_all = remaining_items(found.sections.get("remaining", ""))
    items = [shorten(item, MAX_TITLE_LENGTH) for item in work]
    others = list(found.others)
    if others:
        batch.mapped.add("further sections → Notes", file)
    if not is_all or items != work:
        others.insert(0, ("Remaining Work in full", sections["remaining"]))
        batch.mapped.add("details of Remaining Work → Notes", file)
    status, previous = _take(matter, "status"), _take(matter, "prev_checkpoint", "continues_from", "supersedes")
    stored = {
        "branch": _take(matter, "branch"),
        "commit": _take_commit(matter),
        "duration_seconds": _take_duration(matter),
        "git": {"changed_files": matter.pop("files_modified", [])},
        "remaining": items,
        "file": file.name,
    }
    title = found.title or _take(matter, "title") or file.slug.replace("-", " ").strip() or "untitled"
    if rest := [f"- {key}: {'; '.join(values)}" for key, values in matter.items() if values]:
        others.append(("Front matter", "\n".join(rest)))
        batch.mapped.add("further front matter → Notes", file)
    remarks = [sections.get("notes"), *(f"#### {heading}\n\n{content}" for heading, content in others)]
    moment = file.moment or (to_moment(written_at) if written_at else None)
    return Incoming(
        record="checkpoint",
        identity=_identity(file) if file.clock else (title, str(written_at), file.stem),
        line=file.line,
        name=file.name,
        values={
            "name": title,
            "status": shorten(status or "in-progress", MAX_TITLE_LENGTH),
            "summary": sections.get("summary"),
            "decisions": sections.get("decisions"),
            "remarks": "\n\n".join(filter(None, remarks)),
        },
        stored=stored,
        edges=[Edge("previous", _named(previous), guessed=True)] if previous else [],
        original=Original(uid, to_moment(written_at)) if is_as_exported and uid and written_at else None,
        created_at=moment,
        updated_at=moment,
    )


def _identity(file: CheckpointFile) -> Identity:
    return (fold(file.stem),)


def _named(link: str) -> Identity:
    """The file that a link names, which may be a path, with a remark after it."""
    return (fold(re.split(r"[/\\]", re.split(r"\.md\b", link, flags=re.IGNORECASE)[0])[-1]),)


def _take(matter: FrontMatter, *keys: str) -> str | None:
    key = next((key for key in keys if matter.get(key)), None)
    return " ".join(" ".join(matter.pop(key)).split()) if key else None


def _take_time(matter: FrontMatter) -> datetime | None:
    if when := sources.parse_time(" ".join(matter.get("timestamp", []))):
        del matter["timestamp"]
    return when


def _take_commit(matter: FrontMatter) -> str | None:
    for key in ("head", "commit"):
        if match := re.match(r"[0-9a-f]{7,64}\b", said := " ".join(matter.get(key, [])).lower()):
            if match[0] == said:
                del matter[key]
            return match[0]
    return None


def _take_duration(matter: FrontMatter) -> int | None:
    """One that cannot be read stays in the front matter, and so does a bare number whose key names no unit."""
    for key in ("session_duration_s", "session_duration"):
        said = " ".join(matter.get(key, [])).lower().lstrip("~ ")
        if key.endswith("_s") and re.fullmatch(r"\d{1,9}(?:\.\d{1,2})?", said):
            said += "s"
        if said in ("unknown", "n/a"):
            del matter[key]
        elif re.fullmatch(rf"(?:{_SPAN}[ ,]*)+", said):
            seconds = sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_SPAN, said))
            if seconds <= _LONGEST_SECONDS:
                del matter[key]
                return round(seconds)
    return None


_NAMES = {
    "summary": r"summary",
    "decisions": r"(?:key )?decisions(?: made)?",
    "remaining": r"remaining(?: work| tasks| steps)?|next steps",
    "notes": r"notes?",
}
_SUFFIX = r"\s*(?:[(（\[【/／:：|–—]|\s-).*"
_TITLE = re.compile(r"(?:working on|completed|checkpoint)\s*[:：]\s*", re.IGNORECASE)
_MARKER = re.compile(r"\s*(?:[-*+•]|\d{1,9}[.)])\s+")
_NOTHING = ("none", "nothing", "n/a", "-")
_PARSER = MarkdownIt().disable(["html_block", "inline", "reference"])


@dataclass
class Body:
    title: str | None = None
    sections: dict[str, str] = field(default_factory=dict)
    """Those of `summary`, `decisions`, `remaining` and `notes` that it has."""
    others: list[tuple[str, str]] = field(default_factory=list)


class _Heading(NamedTuple):
    start: int
    end: int
    level: int
    text: str
    section: str | None


def parse_body(text: str) -> Body:
    lines, body = text.split("\n"), Body()
    headings = list(_headings(text))
    # Deeper headings than the four sections' are part of their text.
    depth = min((heading.level for heading in headings if heading.section), default=0)
    first = headings[0] if headings else None
    title = first if first and not first.section and _is_title(first, depth) else None
    met: set[str | None] = {None}
    starts = []
    for heading in headings:
        if heading is title or heading.level <= depth or heading.section not in met:
            starts.append(heading)
            met.add(heading.section)
    opening = [_between(lines, 0, starts[0].start if starts else len(lines))]
    sections: dict[str, list[str]] = {}
    for heading, end in zip(starts, [*(heading.start for heading in starts[1:]), len(lines)], strict=False):
        content = _between(lines, heading.end, end)
        if heading is title:
            body.title = _TITLE.sub("", heading.text, count=1) if _TITLE.match(heading.text) else heading.text
            opening.append(content)
        elif heading.section:
            sections.setdefault(heading.section, []).append(content)
        elif content:
            body.others.append((heading.text, content))
    body.sections = {name: _joined(*contents) for name, contents in sections.items()}
    if summary := _joined(*opening, body.sections.get("summary", "")):
        body.sections["summary"] = summary
    return body


def remaining_items(text: str) -> tuple[list[str], bool]:
    """The unticked items of Remaining Work, and whether they are all that it says.

    They are its top-level list items and steps in bold; failing those, its subheadings; failing those, its lines.
    Nothing under a label such as `Out of scope:` is one, nor a plain item beside an unticked box.
    """
    lines, tokens = text.split("\n"), _PARSER.parse(text)
    found: dict[str, list[range]] = {"items": [], "headings": [], "lines": []}
    in_step = is_excluded = False
    for token, following in pairwise(tokens):
        if not token.map:
            continue
        if token.type in ("heading_open", "paragraph_open") and not token.level:
            is_excluded = label_role(following.content.rpartition("\n")[2]) == "excluded"
        if is_excluded:
            continue
        if token.type == "list_item_open" and token.level == 1 and not in_step:
            is_wrapped = following.type == "paragraph_open" and following.map and following.map[0] == token.map[0]
            found["items"].append(
                range(token.map[0], following.map[1] if is_wrapped and following.map else token.map[0] + 1)
            )
        elif token.type == "heading_open" and not token.level:
            in_step = False
            found["headings"].append(range(token.map[0], token.map[0] + 1))
        elif token.type == "paragraph_open" and not token.level:
            if re.match(r"\*\*(?:step\s*)?\d", following.content, re.IGNORECASE):
                in_step = True  # A list under it gives its details.
                found["items"].append(range(token.map[0], token.map[0] + 1))
            else:
                found["lines"] += (range(number, number + 1) for number in range(*token.map))
    texts = {
        span: _item(lines[span.start : span.stop]) for span in found["items"] or found["headings"] or found["lines"]
    }
    boxes = {span: box for span, item in texts.items() if (box := checkbox(item))}
    unticked = {span: box.text for span, box in boxes.items() if box.status != "closed"}
    work = unticked or {span: item for span, item in texts.items() if span not in boxes}
    told = {number for span in work for number in span}
    is_all = all(number in told for number, line in enumerate(lines) if line.strip())
    return [item for item in work.values() if fold(item).strip("._*()") not in _NOTHING], is_all


def _item(lines: list[str]) -> str:
    item = " ".join(" ".join(lines).split())
    return item[marker.end() :] if (marker := _MARKER.match(item)) else re.sub(r"^#+ ", "", item)


def _headings(text: str) -> Iterator[_Heading]:
    tokens = _PARSER.parse(text)
    for token, inline in pairwise(tokens):
        if token.type == "heading_open" and not token.level and token.map:
            words = re.sub(r"^[\W\d_]+|[*_`]", "", fold(inline.content))
            section = next(
                (name for name, names in _NAMES.items() if re.fullmatch(f"(?:{names})(?:{_SUFFIX})?", words)), None
            )
            # A rule straight under a line of text makes it a heading, which its writer seldom meant.
            if section or token.markup != "-" or _TITLE.match(inline.content):
                yield _Heading(token.map[0], token.map[1], int(token.tag[1]), inline.content, section)


def _is_title(heading: _Heading, depth: int) -> bool:
    return not depth or heading.level < depth or heading.level == 1 or bool(_TITLE.match(heading.text))


def _between(lines: list[str], start: int, end: int) -> str:
    return re.sub(r"\A(?:[ \t]*\n)+", "", "\n".join(lines[start:end])).rstrip()


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
