"""Overrides: notes that replace one of the rules in a section of an imported rule file.

Superseding the section would hide its other rules too, so it stays current and links to the note instead. The link
holds for as long as the section has its present words, so correcting the file and importing it ends the override.
"""

import re
from collections.abc import Iterator

from contextui import markdown
from contextui.core import note_keys, origins, scopes
from contextui.core.workspace import Workspace
from contextui.model.records import Fields, StoredNote, StoredRecord
from contextui.model.vocabulary import ADR_TAG, OVERRIDDEN_BY
from contextui.store import note_queries, records
from contextui.store.look_alike_queries import text_mark


def has_other_rules(old: StoredNote, new: StoredNote) -> bool:
    """Return whether a note is a section of rules, of which its replacement leaves out more than one."""
    if not _is_section(old, new):
        return False
    return len(markdown.sentences(re.sub(r"(?m)^#{1,6} .*", "", old.body)) - markdown.sentences(new.body)) > 1


def link(old: StoredNote, new: StoredNote) -> Fields:
    """Return the change that records which wording of a section a note replaces. It is empty for any other note."""
    return {f"{OVERRIDDEN_BY}:{new.uid}": _mark(old)} if _is_section(old, new) else {}


def has_ended(old: StoredRecord, new: str) -> bool:
    """Return whether the note with the uid `new` replaced a section that has been reworded since."""
    return isinstance(old, StoredNote) and new in old.overridden_by and old.overridden_by[new] != _mark(old)


def in_force(space: Workspace) -> Iterator[tuple[str, str]]:
    """Yield the uid of each current section with that of a current note that overrides it, itself or as a successor."""
    if not (linked := note_queries.overridden_sections(space)):
        return
    sections = StoredNote.among(records.where(space.store, "uid", *linked))
    found = [(one.uid, uid) for one in sections for uid in one.overridden_by if not has_ended(one, uid)]
    first = {note.uid: note for note in records.where(space.store, "uid", *(note for _, note in found))}
    pairs = {(section, uid) for section, note in found for uid in note_keys.successors(space, first.get(note))}
    uids = {uid for pair in pairs for uid in pair}
    current = set(note_queries.current_notes_among(space, uids, scopes.hidden_rows(space)))
    yield from sorted(pair for pair in pairs if len(current.intersection(pair)) == 2)


def _mark(section: StoredNote) -> str:
    return text_mark(" ".join(re.findall(r"[^\W_]+", section.body)))


def _is_section(old: StoredNote, new: StoredNote) -> bool:
    is_rule = origins.is_written_rule(old) and origins.is_rule_file(old.imported_from or "") and ADR_TAG not in old.tags
    return is_rule and not origins.is_markdown(new.imported_from or "")
