"""Comparing imported notes with their Markdown files: which a client loads by itself, and which are in doubt."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum
from functools import cache, partial
from itertools import chain

from contextui import markdown
from contextui.core import client_files, note_keys, overrides
from contextui.core.origins import (
    has_changed_since,
    import_again,
    is_inside,
    is_markdown,
    is_rule_file,
    is_rule_section,
    is_written_rule,
    origin_of,
)
from contextui.core.secrets import MASK
from contextui.core.workspace import Workspace
from contextui.errors import NextStep
from contextui.git import files
from contextui.model.records import StoredNote, StoredRecord
from contextui.model.vocabulary import ADR_TAG
from contextui.recall import formatting
from contextui.store import briefing_queries, history_queries, records, replay
from contextui.store.history_queries import IMPORT_VERB
from contextui.text import lead, visible_line

_NUMBERED_RECORD = re.compile(r"(?i)(?:.*/)?[^/]*(?:adrs?|decisions)/(?:adr\W?)?\d(?!.*template)[^/]*\.md")
_ENDING_WORDS = 3


class Doubt(StrEnum):
    """How a note's file differs from it. The values complete the words “imported from FILE, which”."""

    CHANGED = "has changed since"
    OLDER = "is older in this checkout"
    GONE = "is gone from this checkout"


def loaded_by_client(space: Workspace, origins: list[str]) -> list[int]:
    """Return the rows of the notes that the caller's client loads, given the origins of all imported notes.

    A note counts if a loaded file has its text, or if its own file is loaded and has a newer version. A note that
    someone has edited since does not count.
    """
    clients = filter(None, (space.client, space.actor.name))
    loaded = (client_files.loaded_by(client, space.root, space.directory) for client in clients)
    if not (space.is_in_own_folder and (found := next(filter(None, loaded), None))):
        return []
    own = {
        origin_of(space.root, path): file.is_whole
        for file in found
        for path in (file.path.parent.resolve() / file.path.name, file.path.resolve())
    }
    text = _words("\n".join(file.text for file in found))
    notes = briefing_queries.unedited_notes(space, [one for one in origins if one in own or is_rule_file(one)])
    said = {n for n, _, body in notes if _is_in(text, body)}
    others = records.where(space.store, "n", *(n for n, origin, _ in notes if own.get(origin) and n not in said))
    in_doubt = doubts(space, others)
    newer = {note.n for note in others if in_doubt.get(note.uid) is Doubt.OLDER}
    return [n for n, origin, _ in notes if n in said or (own.get(origin) and n not in newer)]


def doubts(space: Workspace, notes: Sequence[StoredRecord]) -> dict[str, Doubt]:
    """Map the uid of each note whose Markdown file in the project does not have its text to the reason.

    A note does not count once someone has edited its text, or has changed it in any way if the file is gone.
    """
    is_said = said_by_file(space, notes)
    if not (unsaid := [note for note in notes if _has_file_in_project(space, note) and not is_said.get(note.uid)]):
        return {}
    origins = {note.imported_from or "" for note in unsaid}
    unedited = {n for n, _, _ in briefing_queries.unedited_notes(space, origins)}
    histories = replay.histories(space.store, (note.uid for note in unsaid))
    found, missing, lacks_edits = {}, {}, cache(partial(_lacks_teammates_edits, space))
    for note in (note for note in unsaid if note.n in unedited):
        origin, history = note.imported_from or "", histories[note.uid]
        imports = [entry for entry in history if entry.verb == IMPORT_VERB]
        if imports and note.uid in is_said:
            is_changed = has_changed_since(space.root, origin, max(entry.at for entry in imports))
            is_changed = is_changed and not lacks_edits(origin, imports[-1].operation)
            found[note.uid] = Doubt.CHANGED if is_changed else Doubt.OLDER
        elif imports == history and not os.path.lexists(space.root / origin):
            missing[note.uid] = imports[-1].operation, origin
    if missing:  # A file that git did not track is not expected in other clones and worktrees.
        commits = history_queries.import_operations(space.store, space.project)
        names = {uid: f"{commits.get(one) or 'HEAD'}:{origin}" for uid, (one, origin) in missing.items()}
        tracked = files.blobs(space.root, list(names.values()))
        found |= {uid: Doubt.GONE for uid, name in names.items() if name in tracked}
    return found


def _lacks_teammates_edits(space: Workspace, origin: str, operation: str) -> bool:
    """Return whether a file is still as it was committed when a teammate imported their edited copy of it."""
    if operation not in history_queries.foreign_imports(space.store, space.project):
        return False
    commit = history_queries.import_operations(space.store, space.project)[operation]
    committed = files.blobs(space.root, [f"{commit}:{origin}"] if commit else []).values()
    here = [_words(file.text) for file in client_files.read(space.root / origin)]
    return any(_words(version.decode(errors="replace")) in here for version in committed)


def said_by_file(space: Workspace, notes: Sequence[StoredRecord]) -> dict[str, bool]:
    """Map the uid of each note whose Markdown file is still in the project to whether that has all its text."""
    texts = {
        origin: (_words(file.text), _endings(file.text))
        for origin in {note.imported_from or "" for note in notes if _has_file_in_project(space, note)}
        for file in client_files.read(space.root / origin)
        if "\0" not in file.text
    }
    return {note.uid: _is_said(note, *text) for note in notes if (text := texts.get(note.imported_from or ""))}


def _is_said(note: StoredRecord, text: str, endings: set[str]) -> bool:
    """Return whether a file has a note's lines, and carries on none of its paragraphs in the same sentence."""
    has_own_opening = note.body.startswith("# ") or ADR_TAG in note.tags
    body = (has_own_opening and note.body.partition("\n")[2].strip()) or note.body
    last_lines = (paragraph.rpartition("\n")[2] for paragraph in markdown.paragraphs(body))
    own = (_words(line).split()[-_ENDING_WORDS:] for line in last_lines if MASK not in line)
    ends_alike = all(" ".join(words) in endings for words in own if words)
    return ends_alike and _is_in(text, note.body, has_own_opening=has_own_opening)


def _endings(text: str) -> set[str]:
    """Return the last few words before each end of a sentence or a line."""
    words: list[str] = []
    found: set[str] = set()
    for part in re.split(r"[.!?\n]|<!--", text):
        words = [*words, *_words(part).split()][-_ENDING_WORDS:]
        found.update(" ".join(words[start:]) for start in range(len(words)))
    return found


def overridden_rules(space: Workspace) -> dict[str, list[str]]:
    """Return remarks by uid, on notes that replace an ADR or rule still in its file, and on partly replaced sections.

    A note may have replaced it through others. A rule does not count if the note has all its text, as after a merge.
    """
    replaced = filter(is_written_rule, records.where(space.store, "uid", *briefing_queries.replaced_imports(space)))
    pairs = [(rule.uid, uid) for rule in replaced for uid in note_keys.successors(space, rule)]
    pairs += overrides.in_force(space)
    notes = {note.uid: note for note in StoredNote.among(records.where(space.store, "uid", *{*chain(*pairs)}))}
    found = defaultdict(list)
    for rule, note in ((notes[old], notes[new]) for old, new in pairs if not notes[new].superseded_by):
        if not rule.superseded_by:
            found[rule.uid].append(f"is partly replaced by [{note.handle}] {_quoted(lead(note.body))}")
        if said := still_said(space, rule, note):
            part = "" if rule.superseded_by else "part of "
            found[note.uid].append(f"replaces {part}[{rule.handle}], but {said}")
    return dict(found)


def still_said(space: Workspace, old: StoredNote, new: StoredNote) -> str:
    """Return the words that say what a replaced note's file still has, or "" if that is gone or is in the new note.

    Of a section, only the replaced rule counts. It is quoted only if it is clear which that is.
    """
    if _is_in(_words(new.body), old.body):
        return ""
    file, line = formatting.file_of(old), formatting.disputed_line(old, new.body)
    if is_rule_section(old) and not overrides.names_one_rule(old, new.body):
        return f"{file} still has that section" if said_by_file(space, [old]).get(old.uid) else ""
    disputed = old.changed({"body": line}) if is_rule_section(old) else old
    return f"{file} still says {_quoted(line)}" if said_by_file(space, [disputed]).get(old.uid) else ""


def _quoted(rule: str) -> str:
    return formatting.quotation(rule, formatting.RULE_LENGTH)


def _warn_of_overridden(space: Workspace, uids: Collection[str] | None = None) -> None:
    """Add a notice for each remark of `overridden_rules` on these notes, or else on all that replace a rule."""
    remarks = {uid: some for uid, some in overridden_rules(space).items() if uids is None or uid in uids}
    for note in records.where(space.store, "uid", *remarks):
        if uids is not None or not is_rule_section(note):
            for remark in remarks[note.uid]:
                space.notices.add(f"{note.handle} {remark}")


def warn_of(space: Workspace, uids: Collection[str]) -> None:
    """Add a notice for each of these notes that is in doubt, or that replaces a rule which is still in its file."""
    _warn_of_overridden(space, uids)
    notes = records.where(space.store, "uid", *uids)
    in_doubt = doubts(space, notes)
    for note in (note for note in notes if note.uid in in_doubt):
        path = visible_line(note.imported_from or "")
        space.notices.add(f"{note.handle} was imported from {path}, which {in_doubt[note.uid]}.")


def warn_of_files(space: Workspace) -> None:
    """Add a notice for each file that disagrees with notes, and for each decision record that is not imported yet."""
    _warn_of_overridden(space)
    origins = [origin for origin in briefing_queries.note_origins(space) if is_markdown(origin)]
    rows = [n for n, _, _ in briefing_queries.unedited_notes(space, origins)]
    notes = StoredNote.among(records.where(space.store, "n", *rows))
    in_doubt = doubts(space, notes)
    for origin, doubt in sorted(
        {(note.imported_from or "", in_doubt[note.uid]) for note in notes if note.uid in in_doubt}
    ):
        steps = {
            Doubt.CHANGED: NextStep("{} updates them.", import_again(space.root, space.directory, origin)),
            Doubt.OLDER: NextStep("Git may have a newer version."),
            Doubt.GONE: NextStep("Delete them, or tag or pin them to keep them."),
        }
        space.notices.add(f"Notes were imported from {visible_line(origin)}, which {doubt}.", steps[doubt])
    for path in new_decision_records(space, origins):
        step = NextStep("{} imports it.", import_again(space.root, space.directory, path))
        space.notices.add(f"{visible_line(path)} is not imported yet.", step)


def new_decision_records(space: Workspace, origins: Collection[str]) -> Iterator[str]:
    """Yield the paths of the numbered decision records that come after the last one imported from their folder."""
    imported = sorted(one for one in origins if is_inside(one) and _NUMBERED_RECORD.fullmatch(one))
    for folder, last in {posixpath.dirname(one): one for one in imported if space.is_in_own_folder}.items():
        _, _, names = next(os.walk(space.root / folder), ("", [], []))
        paths = sorted(f"{folder}/{name}" for name in names)
        yield from (path for path in paths if path > last and _NUMBERED_RECORD.fullmatch(path))


def _has_file_in_project(space: Workspace, note: StoredRecord) -> bool:
    origin = note.imported_from or ""
    return note.record == "note" and is_markdown(origin) and is_inside(origin) and space.is_in_own_folder


def _is_in(text: str, body: str, *, has_own_opening: bool = True) -> bool:
    """Return whether a text has all of a note's lines, apart from a first one that the importer may have composed."""
    lines = [line for line in body.splitlines() if _words(line).strip()]
    parts = (part for line in (has_own_opening and lines[1:]) or lines for part in line.split(MASK))
    return all(_words(part) in text for part in parts)


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text), ""])
