"""The files that a note cites: those given when it is saved, and those that its text mentions.

A citation is a field named `cites:PATH[:FIRST-LAST]`. Its value is `true` if there was no content to track. Otherwise
it is an object with the accepted `versions` of the code, `absent` if the note has accepted that the code is gone, and
`found` if the citation comes from the text.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from contextui.core import cleaning, drift
from contextui.core.references import mention
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.citations import Verdict, format_target, parse_target
from contextui.model.records import Fields, StoredNote, StoredRecord
from contextui.store import git_queries
from contextui.text import quoted

if TYPE_CHECKING:
    from contextui.core.cited_files import Originals, Version

_MAY_HAVE_PATH = re.compile(r"[./`]\w")
_MENTION = r"([^:#]+)(?:(?::|#L)([0-9]{1,9})(?:[-–]L?([0-9]{1,9}))?)?(?:[:#].*)?"
_SEPARATORS = str.maketrans(dict.fromkeys("()[]{}<>\"'`*,;=|“”‘’", " "))
# Limits on the search for paths in a note's text.
_SEARCHED_CHARACTERS = 20_000
_MAX_FOUND = 20
_MAX_CODE_SPAN = 200


class Reading(NamedTuple):
    """The files that one save or edit cites, read before the write lock is taken.

    Each dictionary of citations maps a target (`PATH[:FIRST-LAST]`) to the value to store for it.
    """

    given: Fields | None
    """The files that the user gave. None means that the note keeps the files given earlier."""
    found: Fields
    """The files that the text mentions."""
    renewed: Fields
    """The note's existing citations, updated to the current code. They are used if the note's text is rewritten."""
    originals: "Originals"
    had_drifted: bool = False


NOTHING = Reading(None, {}, {}, {})


def read(space: Workspace, files: Any, text: str, rewriting: StoredNote | None = None) -> Reading:
    """Read the given `files`, the files that `text` mentions, and the files that the note `rewriting` already cites.

    Under the write lock, or for another folder's project, nothing is read and the given files are not tracked.
    """
    targets = None if files is None else [_target(space, name) for name in cleaning.strings("files", files)]
    if space.store.in_transaction or not space.is_in_own_folder:
        return Reading(None if targets is None else dict.fromkeys(targets, True), {}, {}, {})
    mentioned = list(dict.fromkeys(_existing_targets(space, text[:_SEARCHED_CHARACTERS])))[:_MAX_FOUND]
    verdicts = drift.check(space, [rewriting.uid]) if rewriting and rewriting.cites else []
    if targets is None and not mentioned and not verdicts:
        return NOTHING
    originals: Originals = {}
    given = None if targets is None else _read_given(space, targets, originals)
    snapshots = (_snapshot(space, target, originals) for target in mentioned)
    found = {target: value | {"found": True} for target, value in snapshots if value is not True}
    renewed = _renewed(space, rewriting, verdicts, originals) if rewriting else {}
    return Reading(given, found, renewed, originals, bool(drift.flagged(space, verdicts)))


def current_version(space: Workspace, verdict: Verdict, originals: "Originals") -> "Version | None":
    """Return the current version of the cited code that a drift verdict is about, or None if the code is gone."""
    from contextui.core import cited_files

    if verdict.change in ("removed", "deleted"):
        return None
    span = (verdict.first, verdict.last) if verdict.first and verdict.last else None
    return cited_files.snapshot(space, verdict.path, span, originals)


def change(
    space: Workspace, note: StoredNote | None, reading: Reading, body: str | None, *, appended: bool = False
) -> Fields:
    """Return the change to a note's citations when it gets this body, or keeps its own if `body` is None.

    A rewritten text is taken to describe the code as it is now, so its citations are reset to the current code.
    Appending does not count as rewriting.
    """
    before, old_body = (note.cites, note.body) if note else ({}, "")
    if not before and reading is NOTHING:
        return {}
    body = body or old_body
    rewritten = not appended and body.split() != old_body.split()
    git_queries.save_originals(space.store, reading.originals)
    own = {target: reading.renewed.get(target, value) for target, value in before.items()} if rewritten else before
    given = _given_after(own, reading, rewritten)
    paths = {parse_target(target)[0] for target in given}
    found = _found_after(own, reading, body)
    if note and rewritten and reading.had_drifted:
        space.notices.add(f"{mention(note)} had drifted. Its new text is taken to describe the code as it is now.")
    return replacing(
        note, {target: value for target, value in found.items() if parse_target(target)[0] not in paths} | given
    )


def replacing(note: StoredRecord | None, wanted: Mapping[str, Any]) -> Fields:
    """Return the change after which a note has exactly the wanted citations."""
    before = note.cites if isinstance(note, StoredNote) else {}
    return {f"cites:{target}": value for target, value in {**dict.fromkeys(before), **wanted}.items()}


def _read_given(space: Workspace, targets: list[str], originals: "Originals") -> Fields:
    """Return the citations for files that the user gave, with a notice for each that cannot be tracked."""
    given = dict(_snapshot(space, target, originals) for target in targets)
    for target, value in given.items():
        if value is True and not (space.root / target).is_dir():
            path = parse_target(target)[0]
            file_exists = target != path and (space.root / path).is_file()
            problem = "is past the end of its file" if file_exists else "is not in the project"
            space.notices.add(f"{quoted(target)} {problem}, so changes to it will not be noticed.")
    return given


def _renewed(space: Workspace, note: StoredNote, verdicts: list[Verdict], originals: "Originals") -> Fields:
    """Return a note's citations with the present code as their only accepted version."""
    renewed, cites = {}, note.cites
    for verdict in verdicts:
        if isinstance(value := cites.get(verdict.citation), dict):
            now = None if value.get("absent") and not verdict.change else current_version(space, verdict, originals)
            kept = {name: part for name, part in value.items() if name != "absent"}
            renewed[verdict.citation] = kept | ({"versions": [now.stored()]} if now else {"absent": True})
    return renewed


def _given_after(own: Fields, reading: Reading, rewritten: bool) -> Fields:
    """Return the citations that the user gave, as they will be after a save or edit.

    A file that is given again keeps its accepted versions, unless the note's text was rewritten.
    """
    given = {target: value for target, value in own.items() if not _is_found(value)}
    if reading.given is None:
        return given
    kept = {} if rewritten else {target: value for target, value in given.items() if value is not True}
    return {target: kept.get(target, value) for target, value in reading.given.items()}


def _found_after(own: Fields, reading: Reading, body: str) -> Fields:
    """Return the citations found in the new text, and the earlier ones found in text that `body` still mentions."""
    return reading.found | {
        target: value
        for target, value in own.items()
        if _is_found(value) and (target in reading.found or _is_mentioned(target, body))
    }


def _is_found(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.get("found"))


def _is_mentioned(target: str, text: str) -> bool:
    """Return whether a text mentions a target, even if the file no longer exists."""
    path, first, _ = parse_target(target)
    named = (parse_target(name + lines) for name, lines in _mentions(text[:_SEARCHED_CHARACTERS]) if name)
    return any(f"/{path}".endswith(f"/{name}") and line == first for name, line, _ in named)


def _target(space: Workspace, text: str) -> str:
    """Check a `PATH[:FIRST[-LAST]]` that the user gave, and return it relative to the project's root."""
    text = cleaning.required(cleaning.line)(space, "file name", text)
    name, first, last = parse_target(text)
    if first is not None and not 0 < first <= (last or 0):
        raise BadInput(f"{quoted(text)} has no valid range of lines. Write one such as {name}:10-20.")
    return f"{_relative(space, name)}{text[len(name) :]}"


def _relative(space: Workspace, name: str) -> str:
    """Return a path relative to the project's root, or an absolute path if it is outside the project.

    `name` is looked for in the working folder first, then in the root.
    """
    here, from_root = (Path(os.path.normpath(base / name)) for base in (space.directory, space.root))
    path = from_root if os.path.lexists(from_root) and not os.path.lexists(here) else here
    if not path.is_relative_to(space.root):
        path = Path(os.path.realpath(path))
    inside: Path = path.relative_to(space.root) if path.is_relative_to(space.root) else path
    return inside.as_posix()


def _snapshot(space: Workspace, target: str, originals: "Originals") -> tuple[str, Any]:
    """Return a `PATH[:FIRST-LAST]` with its range clipped to the file's length, and the value to store for it."""
    from contextui.core import cited_files

    path, first, last = parse_target(target)
    version = cited_files.snapshot(space, path, (first, last) if first and last else None, originals)
    if version is None:
        return target, True
    return format_target(path, version.first, version.last), {"versions": [version.stored()]}


def _existing_targets(space: Workspace, text: str) -> Iterator[str]:
    """Yield each `PATH[:FIRST-LAST]` that a text mentions and whose path exists."""
    bases = {str(space.directory), str(space.root)}
    for name, lines in _mentions(text):
        for base in bases:
            if os.access(name if name[:1] == "/" else f"{base}/{name}", os.F_OK):
                if (path := _relative(space, name)).isprintable():
                    yield path + lines
                break


def _mentions(text: str) -> Iterator[tuple[str, str]]:
    """Yield each possible path in a text, with its `:FIRST-LAST` or "".

    A word without a dot or slash counts only in backticks, so that "make a build" does not cite a folder named build.
    """
    if not _MAY_HAVE_PATH.search(text):
        return
    words = [word.rstrip(".:!?") for word in text.translate(_SEPARATORS).split() if "." in word or "/" in word]
    code = [span for span in text.split("`")[1::2] if len(span) < _MAX_CODE_SPAN]
    for word in dict.fromkeys([*code, *(word for word in words if "." in word or "/" in word)]):
        if word.isprintable() and "://" not in word and (match := re.fullmatch(_MENTION, word)):
            name, first, last = match.groups()
            if not first or 0 < int(first) <= int(last or first):
                yield name.removeprefix("./"), (f":{first}" if first else "") + (f"-{last}" if last else "")
