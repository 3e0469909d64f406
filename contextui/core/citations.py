"""What a note cites: the files given with it and those named in its text, read before the write lock is taken.

A citation is a field `cites:PATH[:A-B]`. Its value is `true` if there was nothing to read. Otherwise it has the
accepted `versions`, `absent` if their going was accepted too, and `found` if it comes from the note's text.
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
from contextui.model import citations
from contextui.model.citations import parse_target
from contextui.model.records import Fields, StoredRecord
from contextui.text import quoted

if TYPE_CHECKING:
    from contextui.core.cited_files import Originals, Version

_SIGN_OF_A_PATH = re.compile(r"[./`]\w")
_WORD = r"([^:#]+)(?:(?::|#L)([0-9]{1,9})(?:[-–]L?([0-9]{1,9}))?)?(?:[:#].*)?"
_SEPARATORS = str.maketrans(dict.fromkeys("()[]{}<>\"'`*,;=|“”‘’", " "))
_SEARCHED_CHARACTERS, _MOST_FOUND = 20_000, 20


class Reading(NamedTuple):
    """The code behind one save or edit. Each map is from targets to values."""

    given: Fields | None
    """None keeps those that the note was given before."""
    found: Fields
    renewed: Fields
    """The note's own citations as they are now, for if its text is rewritten."""
    originals: "Originals"
    had_drifted: bool = False


NOTHING = Reading(None, {}, {}, {})


def read(space: Workspace, files: Any, text: str, rewriting: StoredRecord | None = None) -> Reading:
    """Read the `files` given, those that `text` names, and those of a note that may be getting new text."""
    targets = None if files is None else [_target(space, name) for name in cleaning.strings("files", files)]
    if space.store.in_transaction or not space.is_in_own_folder:
        return Reading(None if targets is None else dict.fromkeys(targets, True), {}, {}, {})
    named = list(dict.fromkeys(_named_in(space, text[:_SEARCHED_CHARACTERS])))[:_MOST_FOUND]
    verdicts = drift.check(space, [rewriting.uid]) if rewriting and rewriting.members("cites") else []
    if targets is None and not named and not verdicts:
        return NOTHING
    originals: Originals = {}
    given = None if targets is None else dict(_taken(space, target, originals) for target in targets)
    for target, value in (given or {}).items():
        if value is True and not (space.root / target).is_dir():
            is_there = target != (path := parse_target(target)[0]) and (space.root / path).is_file()
            fault = "is past the end of its file" if is_there else "is not in the project"
            space.notices.add(f"{quoted(target)} {fault}, so changes to it will not be noticed.")
    taken = (_taken(space, target, originals) for target in named)
    found = {target: value | {"found": True} for target, value in taken if value is not True}
    renewed = {}
    for verdict in verdicts:
        assert rewriting
        if isinstance(value := rewriting.get(f"cites:{verdict.citation}"), dict):
            now = None if value.get("absent") and not verdict.change else current_version(space, verdict, originals)
            kept = {name: part for name, part in value.items() if name != "absent"}
            renewed[verdict.citation] = kept | ({"versions": [now.stored()]} if now else {"absent": True})
    return Reading(given, found, renewed, originals, bool(drift.flagged(space, verdicts)))


def current_version(space: Workspace, verdict: citations.Verdict, originals: "Originals") -> "Version | None":
    """What a citation has come to; None if it is gone."""
    from contextui.core import cited_files

    span = (verdict.first, verdict.last) if verdict.first and verdict.last else None
    return (
        None if verdict.change in ("removed", "deleted") else cited_files.snapshot(space, verdict.path, span, originals)
    )


def change(
    space: Workspace, note: StoredRecord | None, reading: Reading, body: str | None, *, appended: bool = False
) -> Fields:
    """The citations of a note that is getting this body, if any. New text starts afresh, from the code as it is."""
    before = note.members("cites") if note else {}
    if not before and reading is NOTHING:
        return {}
    old_body = note.get("body", "") if note else ""
    body = body or old_body
    rewritten = not appended and body.split() != old_body.split()
    if reading.originals:
        from contextui.store import drift_queries

        drift_queries.save_originals(space.store, reading.originals)
    own = {target: reading.renewed.get(target, value) if rewritten else value for target, value in before.items()}
    given = {target: value for target, value in own.items() if not _is_found(value)}
    if reading.given is not None:
        kept = {} if rewritten else {target: value for target, value in given.items() if value is not True}
        given = {target: kept.get(target, value) for target, value in reading.given.items()}
    still_named = {
        target: value
        for target, value in own.items()
        if _is_found(value) and (target in reading.found or _is_named(target, body))
    }
    paths = {parse_target(target)[0] for target in given}
    found = {
        target: value for target, value in (reading.found | still_named).items() if parse_target(target)[0] not in paths
    }
    if note and rewritten and reading.had_drifted:
        space.notices.add(f"{mention(note)} had drifted. Its new text is taken to describe the code as it is now.")
    return replacing(note, found | given)


def replacing(note: StoredRecord | None, wanted: Mapping[str, Any]) -> Fields:
    before = note.members("cites") if note else {}
    return {f"cites:{target}": value for target, value in {**dict.fromkeys(before), **wanted}.items()}


def _is_found(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.get("found"))


def _is_named(target: str, text: str) -> bool:
    """Whether or not the file is still there."""
    path, first, _ = parse_target(target)
    named = (parse_target(name + lines) for name, lines in _mentions(text[:_SEARCHED_CHARACTERS]) if name)
    return any(f"/{path}".endswith(f"/{name}") and line == first for name, line, _ in named)


def _target(space: Workspace, text: str) -> str:
    """`PATH[:A[-B]]`, made relative to the project's root."""
    text = cleaning.required(cleaning.line)(space, "file name", text)
    name, first, last = parse_target(text)
    if first is not None and not 0 < first <= (last or 0):
        raise BadInput(f"{quoted(text)} has no valid range of lines. Write one such as {name}:10-20.")
    return f"{_relative(space, name)}{text[len(name) :]}"


def _relative(space: Workspace, name: str) -> str:
    here, from_root = (Path(os.path.normpath(base / name)) for base in (space.directory, space.root))
    path = from_root if os.path.lexists(from_root) and not os.path.lexists(here) else here
    if not path.is_relative_to(space.root):
        path = Path(os.path.realpath(path))
    inside: Path = path.relative_to(space.root) if path.is_relative_to(space.root) else path
    return inside.as_posix()


def _taken(space: Workspace, target: str, originals: "Originals") -> tuple[str, Any]:
    """A target, less any lines that its file does not have, and its value."""
    from contextui.core import cited_files

    path, first, last = parse_target(target)
    version = cited_files.snapshot(space, path, (first, last) if first and last else None, originals)
    if version is None:
        return target, True
    return citations.format_target(path, version.first, version.last), {"versions": [version.stored()]}


def _named_in(space: Workspace, text: str) -> Iterator[str]:
    bases = {str(space.directory), str(space.root)}
    for name, lines in _mentions(text):
        for base in bases:
            if os.access(name if name[:1] == "/" else f"{base}/{name}", os.F_OK):
                if (path := _relative(space, name)).isprintable():
                    yield path + lines
                break


def _mentions(text: str) -> Iterator[tuple[str, str]]:
    """What might be a path, with its `:A-B`. A plain word counts only as code, so that "make a build" cites nothing."""
    if not _SIGN_OF_A_PATH.search(text):
        return
    words = [word.rstrip(".:!?") for word in text.translate(_SEPARATORS).split() if "." in word or "/" in word]
    code = [span for span in text.split("`")[1::2] if len(span) < 200]
    for word in dict.fromkeys([*code, *(word for word in words if "." in word or "/" in word)]):
        if word.isprintable() and "://" not in word and (match := re.fullmatch(_WORD, word)):
            name, first, last = match.groups()
            if not first or 0 < int(first) <= int(last or first):
                yield name.removeprefix("./"), (f":{first}" if first else "") + (f"-{last}" if last else "")
