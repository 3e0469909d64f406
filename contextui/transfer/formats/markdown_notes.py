"""Importing Markdown files as notes: plain pages, decision records, and the rules and memories of coding agents."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from contextui.clock import SECOND
from contextui.errors import BadInput
from contextui.git import file_dates
from contextui.model.vocabulary import SECTION, Progress
from contextui.text import fold, lead
from contextui.transfer import sources
from contextui.transfer.formats import markdown_adrs, markdown_rules, markdown_sections, markdown_tasks, markdown_text
from contextui.transfer.formats.markdown_adrs import Adr
from contextui.transfer.formats.markdown_sections import Document, Section
from contextui.transfer.formats.markdown_text import FrontMatter, without_paste_artifacts
from contextui.transfer.pipeline.batch import Batch, Incoming, Place, tracked
from contextui.transfer.pipeline.conversion import from_note_type
from contextui.transfer.pipeline.links import Relations, is_succession
from contextui.transfer.pipeline.sections import divided_before
from contextui.transfer.sources import Source

_UNCLOSED = re.compile(r"\s*---+[ \t]*\n\w[\w-]*:.*(?:\n(?!---|\.\.\.).+)*\n?")
_WIKI_LINK = re.compile(
    r"(?:^[ \t]*[-*+] +(?P<type>\w[\w-]*(?: [\w-]+){0,2}):? +)?(?<!!)\[\[(?P<to>[^\[\]\n|#]++)[^\[\]\n]*\]\]"
    r"|(?<!!)\[[^\[\]\n]*\]\(<?(?P<path>[^():\n#]+\.md)(?:#[^()\n]*)?>?\)",
    re.MULTILINE,
)
_OBSERVATION = re.compile(r"^[ \t]*[-*+] +\[(?![ xX-]\])[^\[\]\n]+\] .*", re.MULTILINE)
_HASHTAG = re.compile(r"(?<!\S)#([^\W\d][\w/-]*)")
_SHORT, _SHORT_FOR_AGENTS = 1200, 600
"""A file or section of up to this many characters is not divided. Rules are denser than other notes."""
_MAX_HEADINGS = 3
"""With more headings than this, a section's first line leaves out the file's title."""


class _Link(NamedTuple):
    relation: str
    name: str
    line: int


@dataclass(eq=False)
class _Page:
    """A file that has been read."""

    whole: Incoming
    """The file as one plain note."""
    path: Path
    """Its absolute path."""
    matter: FrontMatter
    text: str
    """The knowledge after its front matter."""
    first_line: int
    names: list[str]
    """The names by which a link can refer to this file, most specific first."""
    links: list[_Link] = field(default_factory=list)
    adr: Adr | None = None
    skip_reason: str = ""


def read(source: Source, batch: Batch, progress: Progress | None) -> None:
    if source.path is None:
        raise BadInput("A Markdown note is known by its file's name. Give a folder or a file, not standard input.")
    names = _markdown_files(source, batch)
    left = set(markdown_tasks.take_lists(source, batch, names))
    if not (names or batch.records):
        raise BadInput(f"{source.name} {'holds no' if source.is_folder else 'is no'} Markdown file, named *.md.")
    folder = (source.path if source.is_folder else source.path.parent).resolve()
    pages = _read_pages(source, batch, folder, [name for name in names if name in left], progress)
    if not source.is_folder and pages and pages[0].adr:
        pages += _linked_adrs(source.path.parent, batch, pages[0].adr)
    else:
        markdown_adrs.link([page.adr for page in pages if page.adr])
    _identify(batch, folder, [page.whole for page in pages], [page.whole for page in pages if not page.skip_reason])
    batch.pages = [page.whole for page in pages]
    for page in pages:
        if page.skip_reason:
            batch.skipped.add(page.skip_reason, page.whole)
    _add_notes(batch, folder, [page for page in pages if not page.skip_reason])


def _markdown_files(source: Source, batch: Batch) -> list[str]:
    """Return the relative paths of a source's Markdown files, and report its other files."""
    assert source.path
    top, names = source.path, []

    def skip_folder(error: OSError) -> None:
        if Path(error.filename) == top:
            raise sources.unreadable(source.name, error)
        batch.skipped.add(
            f"folder that cannot be read: {error.strerror}", Place(0, os.path.relpath(error.filename, top))
        )

    walk = os.walk(top, onerror=skip_folder) if source.is_folder else [(str(top.parent), [], [top.name])]
    for parent, folders, files in walk:
        prefix = "" if Path(parent) in (top, top.parent) else f"{Path(parent).relative_to(top).as_posix()}/"
        folders[:] = sorted(name for name in folders if markdown_rules.is_visible(f"{prefix}{name}/"))
        for name in (name for name in folders if Path(parent, name).is_symlink()):
            batch.skipped.add("link to a folder", Place(0, prefix + name))
        for name in sorted(name for name in files if not source.is_folder or markdown_rules.is_visible(prefix + name)):
            if markdown_rules.is_markdown(Path(parent, name)) and (source.is_folder or not top.is_fifo()):
                names.append(prefix + name)
            else:
                batch.skipped.add("file that is not Markdown", Place(0, prefix + name))
    return names


def _read_pages(source: Source, batch: Batch, folder: Path, names: list[str], progress: Progress | None) -> list[_Page]:
    pages, paths = [], {folder / name for name in names}
    for name in tracked(names, "Reading", progress):
        with batch.skipping_bad_file(source, name):
            file, path = source.member(name), folder / name
            target = path.resolve() if path.is_symlink() else path
            if target != path and source.is_folder and (target in paths or not markdown_rules.is_markdown(target)):
                what = "that is read too" if target in paths else "that is not Markdown"
                batch.skipped.add(f"link to a file {what}", Place(0, name))
            elif page := _page(batch, sources.encodable(name), file, path):
                # `CLAUDE.md` is often a link to `AGENTS.md`, and naming either must give the same notes.
                page.whole.file = target if target.parent == path.parent else page.whole.file
                pages.append(page)
    return pages


def _linked_adrs(folder: Path, batch: Batch, named: Adr) -> list[_Page]:
    """Return the other ADRs in a chain of successors. Without them, a superseded one could stay in force."""
    source, unreported = Source(str(folder), folder), Batch(batch.format)
    with suppress(OSError):
        names = sorted(path.name for path in folder.glob("[!.]*.md") if path.resolve() != named.path.resolve())
        pages = {page.adr: page for page in _read_pages(source, unreported, folder.resolve(), names, None) if page.adr}
        markdown_adrs.link([named, *pages])
        chain = [named]
        for adr in chain:
            chain.extend(other for other in adr.linked if other not in chain)
        for adr in chain[1:]:
            batch.mapped.add("ADR that supersedes the named one, or is superseded by it → imported too", adr.page)
        return [pages[adr] for adr in chain[1:]]
    return []


def _identify(batch: Batch, folder: Path, files: list[Incoming], imported: list[Incoming]) -> None:
    """Identify each file by its permalink if that is unique, and otherwise by its path."""
    permalinks = Counter(note.values["metadata"].get("permalink") for note in files)
    for note in files:
        permalink = note.values["metadata"].get("permalink")
        is_known = permalink and permalinks[permalink] == 1
        note.identity = ("permalink", permalink) if is_known else ("file", folder.name, note.name)
    keys = Counter(fold(note.values["key"]) for note in imported)
    for note in imported:
        if keys[fold(note.values["key"])] > 1:
            note.values["key"] = posixpath.splitext(note.name)[0]
            batch.mapped.add("title that several files have → the path as the key", note)


def _add_notes(batch: Batch, folder: Path, pages: list[_Page]) -> None:
    """Add each file's notes, and the links between them. A link to a file leads to its first note."""
    ranked = sorted(((rank, name, page) for page in pages for rank, name in enumerate(page.names)), key=lambda x: -x[0])
    by_name = {_slug(name): page for _, name, page in ranked if name} | {name: page for _, name, page in ranked if name}
    links = [
        (page, link, by_name.get(link.name) or by_name.get(_slug(link.name))) for page in pages for link in page.links
    ]
    # A successor replaces one note, so both ends of such a link stay whole.
    undivided = {
        end for page, link, target in links if is_succession(link.relation) for end in (page, target) if target
    }
    adrs = {page: page.adr for page in pages if page.adr}
    notes = {page: [note] for page, note in zip(adrs, markdown_adrs.to_notes(batch, [*adrs.values()]), strict=True)}
    divided = divided_before(batch.space)
    for page in (page for page in pages if not page.adr):
        notes[page] = _notes(batch, page, folder, divided(page.path), may_divide=page not in undivided)
    for note in (note for page in pages for note in notes[page]):
        batch.add(note)
    relations = Relations(batch)
    for page, link, target in links:
        note = next((one for one in reversed(notes[page]) if one.line <= link.line), notes[page][0])
        end = note if target is page else notes[target][0] if target else None
        relations.add_relation(Place(link.line, note.name), note, link.relation, link.name, end)


def _page(batch: Batch, name: str, file: Source, path: Path) -> _Page | None:
    """Read one file. If it is empty, report it as skipped and return None."""
    text = markdown_text.read_markdown(file).rstrip("\x1a")
    markdown_text.refuse_conflict(file, text)
    if _UNCLOSED.fullmatch(text):
        raise file.error(1, "The front matter has no end, so the file is cut off. Copy it again, or add the `---`.")
    matter, written = markdown_text.split_front_matter(text)
    if not (matter or written.strip()):
        batch.skipped.add("empty file", Place(0, name))
        return None
    first_line = text.count("\n") - written.count("\n") + 1
    prose = re.sub(r"`[^`\n]*`", "", markdown_text.without_code(written))
    whole, names = _note(batch, name, file, dict(matter), written, prose)
    page = _Page(whole, path, matter, markdown_sections.knowledge(written), first_line, names)
    adr = markdown_adrs.read(whole, path, matter, written)
    if markdown_adrs.is_no_record(path) or (adr and adr.is_template):
        page.skip_reason = "template or index of ADRs"
    elif fold(path.name) == "memory.md" and markdown_sections.is_index(written):
        page.skip_reason = "index of the other files"
    elif not (adr or markdown_sections.has_content(page.text) or "permalink" in matter or _is_summarised(page)):
        page.skip_reason = "file with only headings, placeholders, imports or contextui's instructions"
    else:
        page.adr = adr
        # An ADR's own status decides what it supersedes.
        page.links = [link._replace(relation="links_to") if adr else link for link in _links(name, prose, first_line)]
    return page


def _is_summarised(page: _Page) -> bool:
    """Return whether a file's description is its content. A rule's description only says when to apply the rule."""
    return bool(page.matter.get("description")) and not markdown_rules.is_for_agents(page.path)


def _notes(
    batch: Batch, page: _Page, folder: Path, divided: Collection[tuple[str, ...]], *, may_divide: bool
) -> list[Incoming]:
    """Return a note for each section of a file that is long or was `divided` before, and otherwise one for the file."""
    whole, is_for_agents = page.whole, markdown_rules.is_for_agents(page.path)
    length = _SHORT_FOR_AGENTS if is_for_agents else _SHORT
    is_memory_list = page.path.name == "MEMORY.md"
    has_memories = is_memory_list or bool(markdown_sections.MEMORY_LIST.search(without_paste_artifacts(page.text)))
    sections = []
    if may_divide and "permalink" not in page.matter and (has_memories or divided or len(page.text) > length):
        sections = Document(page.text, divided).sections(length, is_memory_list=is_memory_list)
    scope = markdown_rules.scope(page.path, page.matter, folder)
    is_repeated = "description" in page.matter and _repeats_heading(page)
    if len(sections) > 1 or any(one.is_memory or (divided and one.headings) for one in sections):
        notes = list(_section_notes(page, sections, scope, "fact" if is_for_agents else "note"))
        for note in notes:
            markdown_adrs.adjust_section(batch, note, page.path)
    elif is_for_agents or scope or is_repeated or not whole.values["body"].endswith(page.text.strip()):
        notes = [_rule_note(page, scope, is_for_agents=is_for_agents)]
    else:
        return [whole]
    # Progress is true only of its time, so it must not pass for today's.
    undated = [note for note in notes if note.values["kind"] == "progress" and not note.updated_at]
    if undated and (seconds := file_dates.last_changed(page.path)):
        for note in undated:
            note.written_at = seconds * SECOND
    return notes


def _rule_note(page: _Page, scope: str, *, is_for_agents: bool) -> Incoming:
    """Return the one note of a file that has a scope, a kind of its own, or lines that are left out."""
    title, description = _take(dict(page.matter), "title", "name"), _take(dict(page.matter), "description")
    body = re.sub(r"\A\s*\n", "", page.text).rstrip()
    opening, rest = description or (f"# {title}" if title and not body.startswith("# ") else ""), body
    if _repeats_heading(page):
        opening, description = "", lead(body)
        rest = body.partition("\n")[2].lstrip("\n") if scope else body  # The scope joins the heading.
    if scope:
        opening = "# " + ": ".join(filter(None, (scope, " ".join((description or title).split()))))
    values = page.whole.values | {"body": "\n\n".join(filter(None, (opening, rest))) or page.whole.values["body"]}
    if is_for_agents:
        heading = [lead(body)] if body.startswith("#") else []
        values |= _kind(page, markdown_sections.kind_of([page.path.stem, *heading], body) or "fact")
    return replace(page.whole, values=values)


def _repeats_heading(page: _Page) -> bool:
    """Return whether a file's description, or else its title, only repeats the heading that its text starts with."""
    given = _take(dict(page.matter), "description", "title", "name")
    return page.text.lstrip().startswith("#") and _is_same_name(given, lead(page.text))


def _is_same_name(one: str, other: str) -> bool:
    return re.findall(r"[^\W_]+", fold(one)) == re.findall(r"[^\W_]+", fold(other)) != []


def _section_notes(page: _Page, sections: list[Section], scope: str, default_kind: str) -> Iterator[Incoming]:
    """Yield a note for each section. The first has the file's key, unless it is a listed memory."""
    whole, seen = page.whole, Counter[str]()
    title = " ".join(_take(dict(page.matter), "title", "description", "name").split())
    has_title = all(one.headings[:1] == sections[0].headings[:1] != () for one in sections)
    context = [title] if title and (not has_title or scope.endswith(markdown_rules.BY_DESCRIPTION)) else []
    described = {"description": _take(dict(page.matter), "description")} if "description" in page.matter else {}
    for section in sections:
        headings = [one for one in section.headings if fold(one) not in (fold(page.path.name), "memory")]
        if has_title and len(headings) > _MAX_HEADINGS:
            del headings[0]
        if section.is_memory:
            headings = [one for one in headings if not markdown_sections.MEMORY_LIST.match(f"# {one}")]
        above = [] if headings and _is_same_name(title, headings[0]) else context
        opening = ": ".join(filter(None, (scope, " › ".join([*above, *headings]))))
        kind = markdown_sections.kind_of([page.path.stem, *section.headings], section.text) or default_kind
        values = whole.values | _kind(page, "fact" if section.is_memory and kind == "note" else kind)
        values["body"] = f"# {opening}\n\n{section.text}" if opening else section.text
        values["metadata"] = whole.values["metadata"] | described | {SECTION: section.name}
        if seen or section.is_memory:
            del values["key"]
        seen[section.name] += 1
        identity = (*whole.identity, section.name, str(seen[section.name]))
        yield replace(whole, identity=identity, line=page.first_line + section.start, values=values, edges=[])


def _kind(page: _Page, kind: str) -> dict[str, Any]:
    """Return the values for a kind of note, unless the file's front matter gives another."""
    return from_note_type(kind)[0] if page.whole.values["kind"] == "note" else {}


def _note(
    batch: Batch, name: str, file: Source, matter: FrontMatter, written: str, prose: str
) -> tuple[Incoming, list[str]]:
    """Return a file's note, and the names by which a link can refer to it."""
    path = posixpath.splitext(name)[0]
    title, description = _take(matter, "title", "name"), _take(matter, "description")
    body = re.sub(r"\A\s*\n", "", written).rstrip()
    opening = description or (f"# {title}" if title and not body.startswith("# ") else "")
    nested = re.search(r"\btype: *(\w+)", " ".join(matter.get("metadata", [])))
    values, tags = from_note_type(" ".join(matter.get("type", [])) or (nested[1] if nested else ""))
    tags += [*matter.pop("tags", []), *_HASHTAG.findall("\n".join(_OBSERVATION.findall(prose)))]
    created = _take_time(batch, name, matter, "created", "created_at", "date")
    updated = _take_time(batch, name, matter, "modified", "updated", "updated_at")
    actor, key = _take(matter, "author"), title or posixpath.basename(path)
    rest = {field: texts[0] if len(texts) == 1 else texts for field, texts in matter.items() if texts}
    if permalink := " ".join(matter.get("permalink", [])):
        rest["permalink"] = permalink
    values |= {"key": key, "body": "\n\n".join(filter(None, (opening, body))) or key, "source": name, "metadata": rest}
    note = Incoming(
        record="note",
        identity=(),
        line=0,
        name=name,
        values=values,
        tags=tags,
        actor=actor,
        created_at=created or updated,
        updated_at=updated or created,
        file=file.path,
    )
    names = [path, permalink, key, posixpath.basename(path), permalink.partition("/")[2], *matter.get("aliases", [])]
    return note, names


def _take(matter: FrontMatter, *names: str) -> str:
    return next((", ".join(matter.pop(name)) for name in names if matter.get(name)), "")


def _take_time(batch: Batch, file: str, matter: FrontMatter, *names: str) -> int | None:
    for name in filter(matter.get, names):
        if moment := sources.parse_moment(" ".join(matter[name])):
            del matter[name]
            return moment
        batch.mapped.add(f"{name} that is no ISO 8601 time → metadata", Place(0, file))
    return None


def _links(file: str, prose: str, first_line: int) -> list[_Link]:
    """Return a text's links to other files, each once."""
    links: dict[tuple[str, str], int] = {}
    line, position = first_line, 0
    for link in _WIKI_LINK.finditer(prose):
        line, position = line + prose.count("\n", position, link.start()), link.start()
        name = link["to"] or posixpath.normpath(posixpath.join(posixpath.dirname(file), unquote(link["path"])))
        links.setdefault((link["type"] or "links_to", name.strip().removesuffix(".md")), line)
    return [_Link(relation, name, line) for (relation, name), line in links.items()]


def _slug(name: str) -> str:
    return re.sub(r"[ _-]+", "-", fold(name.removeprefix("memory://")))
