"""Overrides: notes that replace one of the rules in a section of an imported rule file.

Superseding the section would hide its other rules too, so it stays current and links to the note instead. The link
holds until the rule is reworded, so correcting the file and importing it ends the override.
"""

import re
from collections.abc import Iterator

from contextui import markdown
from contextui.core import note_keys, origins, scopes
from contextui.core.workspace import Workspace
from contextui.model.records import Fields, StoredNote, StoredRecord
from contextui.model.vocabulary import ADR_TAG, OVERRIDDEN_BY
from contextui.store import merge, note_queries, records, replay
from contextui.store.look_alike_queries import text_mark
from contextui.text import lead

_MIN_SHARED_WORDS = 2
"""If no rule shares this many words with a note, any of them may be the one that it is about."""
_ALTERNATIVE = r"(?i)\b(?:instead of|rather than)\b[^.:;]*"


def is_about_section(note: StoredRecord, section: StoredRecord) -> bool:
    """Return whether the second of two notes is a section of rules, and the first is from no Markdown file."""
    return origins.is_rule_section(section) and not origins.is_markdown(note.imported_from or "")


def has_other_rules(old: StoredNote, new: StoredNote) -> bool:
    """Return whether a note is a section of rules, of which its replacement leaves out more than one."""
    return is_about_section(new, old) and len(_rules(old.body) - markdown.sentences(new.body)) > 1


def mark(note: StoredRecord, other: StoredRecord) -> str:
    """Return the value of a note's link to another, which holds only while the note has its present text.

    Of a section, only the rules that the other note is about count, so that a verdict outlasts changes to the rest.
    """
    if not is_about_section(other, note):
        return text_mark(note.body)
    return text_mark(" ".join(re.findall(r"[^\W_]+", " ".join(_closest_rules(note.body, other.body)))))


def link(old: StoredNote, new: StoredNote) -> Fields:
    """Return the change that records which rule of a section a note replaces. It is empty for any other note."""
    return {f"{OVERRIDDEN_BY}:{new.uid}": mark(old, new)} if is_about_section(new, old) else {}


def has_ended(old: StoredNote, new: StoredRecord) -> bool:
    """Return whether a note replaced a section's rule that has been reworded since."""
    return new.uid in old.overridden_by and old.overridden_by[new.uid] != mark(old, new)


def correction(space: Workspace, rule: StoredNote, note: StoredNote) -> str:
    """Return the new wording of a rule that a note replaced, if that has taken up a word of the note's, and else "".

    An ADR is corrected by a later one that supersedes it.
    """
    if has_ended(rule, note):
        history = replay.histories(space.store, [rule.uid])[rule.uid]
        last = max(index for index, entry in enumerate(history) if f"{OVERRIDDEN_BY}:{note.uid}" in entry.fields)
        old, new = (_closest_rules(text, note.body) for text in (merge.fold(history[:last])["body"], rule.body))
    else:
        earlier = records.where(space.store, "superseded_by", rule.uid) if ADR_TAG in rule.tags else []
        histories = replay.histories(space.store, (one.uid for one in earlier))
        successors = {uid: [entry.fields.get("superseded_by") for entry in some] for uid, some in histories.items()}
        old, new = [lead(one.body) for one in earlier if note.uid in successors[one.uid]], [lead(rule.body)]
    wording = re.sub(_ALTERNATIVE, "", " ".join(new))
    return wording if old and (_terms(wording) & _terms(note.body)) - _terms(" ".join(old)) else ""


def names_one_rule(section: StoredRecord, text: str) -> bool:
    """Return whether it is clear which of a section's rules a text is about."""
    return len(_closest_rules(section.body, text)) == 1


def in_force(space: Workspace) -> Iterator[tuple[str, str]]:
    """Yield the uid of each current section with that of a current note that overrides it, itself or as a successor."""
    if not (linked := note_queries.overridden_sections(space)):
        return
    pairs = {
        (section.uid, uid)
        for section in StoredNote.among(records.where(space.store, "uid", *linked))
        for note in records.where(space.store, "uid", *section.overridden_by)
        if not has_ended(section, note)
        for uid in note_keys.successors(space, note)
    }
    uids = {uid for pair in pairs for uid in pair}
    current = set(note_queries.current_notes_among(space, uids, scopes.hidden_rows(space)))
    yield from sorted(pair for pair in pairs if len(current.intersection(pair)) == 2)


def _rules(section: str) -> set[str]:
    return markdown.sentences(re.sub(r"(?m)^#{1,6} .*", "", section))


def _closest_rules(section: str, text: str) -> list[str]:
    terms = _terms(text)
    shared = {rule: len(terms & _terms(rule)) for rule in _rules(section)}
    most = max(shared.values(), default=0)
    return sorted(rule for rule in shared if shared[rule] == most or most < _MIN_SHARED_WORDS)


def _terms(text: str) -> set[str]:
    from contextui.core.keywords import topic_stems

    return topic_stems(text) | set(re.findall(r"\d+", text))
