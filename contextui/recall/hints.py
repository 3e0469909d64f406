"""Hints after a write: the notes that a new note may replace, and the dead ends that new work may repeat.

Hints are notices. The caller is the judge, so nothing is ever superseded or refused because of one.
"""

from collections.abc import Collection, Sequence
from itertools import islice

from contextui import markdown
from contextui.clock import ago, to_datetime
from contextui.core import origins, overrides, reviews
from contextui.core.workspace import Workspace
from contextui.errors import Action, NextStep
from contextui.model.records import Fields, StoredIssue, StoredNote, StoredRecord
from contextui.recall import formatting, relevance, rule_matches
from contextui.recall.formatting import one_line
from contextui.recall.relevance import Query
from contextui.store import records, relevance_queries
from contextui.text import lead, quoted

CLOSE_NOTE = 0.415
"""A new note may replace a note that is at least this relevant to it."""
_CLOSE_NOTE_BY_WORDS = 0.385
"""Without a model, this lower threshold names as few wrong notes."""
REPEATED_DEAD_END = 0.33
"""A step of work may repeat the dead end in a note that is at least this relevant to it."""
_STEP_LENGTH = 100
"""A text of at most this length is like a step. A longer one matches more by chance."""
_CLEAR_MARGIN = 0.45
"""A text is about what a note decided if that is this much more relevant to it than what the note tried."""
_MAX_NAMED = 3
_MAX_CHECKED_STEPS, _MAX_CHECKED_PARAGRAPHS = 100, 40
_MAX_WARNINGS = 8
"""The most dead ends that are given for one plan or batch of issues."""
_STATEMENT_LENGTH = 160
_DEAD_END_LENGTH = 1500


def before_save(space: Workspace, fields: Fields) -> None:
    """Have the model read a note while it is being written, so that `after_save` need not wait as long."""
    if _gets_hints(space, note := StoredNote.unsaved(fields)):
        relevance.prepare(space, note)


def after_save(space: Workspace, uid: str) -> None:
    """Leave notices that name up to three notes which a new note may replace, or whose dead end it may repeat.

    A note whose dead end the new note may be proposing is never offered for superseding, which would hide the warning.
    Nor is one whose file still exists, since it is the file that would have to change.
    """
    note = records.get(space.store, uid)
    if not (isinstance(note, StoredNote) and _gets_hints(space, note)):
        return
    if reviews.saved_again(space, [uid]):
        space.notices.add("A person deleted or replaced this text. Ask the user before you rely on it.")
    query = Query(space, note)
    replaceable = []
    for old in _close_notes(space, note, query):
        if _may_repeat(query, old) and not _has_same_dead_end(space, note, old):
            space.notices.add(f"Check this against a dead end: {_with_dead_end(space, old)}")
        else:
            replaceable.append(old)
    if replaceable := _name_files(space, replaceable, note):
        _offer_to_supersede(space, replaceable, note)


def after_replacing(space: Workspace, old: Collection[str], new: str) -> None:
    """Leave a notice for each of the notes that `new` has replaced whose file still has its text."""
    replaced = StoredNote.among(records.where(space.store, "uid", *old))
    notes = [note for note in replaced if note.imported_from and note.uid != new]
    if not notes or not isinstance(successor := records.get(space.store, new), StoredNote) or successor.imported_from:
        return
    from contextui.recall import imported_notes

    advice = "Change the file too." if space.actor.may_be_person else "Ask the user which holds, or change the file."
    for note in notes:
        if overrides.has_ended(note, successor) or not (said := imported_notes.still_said(space, note, successor)):
            continue
        told = f"[{note.handle}] was imported, and {said}{'' if said.endswith('”') else '.'} {advice}"
        again = origins.import_again(space.root, space.directory, note.imported_from or "")
        space.notices.add(told, NextStep("Then {} updates its note.", again))


def before_work(space: Workspace, uids: Sequence[str] = (), texts: Sequence[str] = ()) -> None:
    """Leave a notice for each recorded dead end that these issues and plans, or these claimed texts, may repeat."""
    if not space.settings["hints"] or not relevance_queries.has_dead_ends(space.store, space.project):
        return
    found = {one.uid: one for one in records.where(space.store, "uid", *uids[:_MAX_CHECKED_STEPS])}
    work = [found[uid] for uid in uids if uid in found and found[uid].status != "closed"]
    steps = {f"[{one.handle}]": _dead_ends(Query(space, one.title)) for one in work}
    steps |= {quoted(text): _dead_ends(Query(space, text)) for text in texts}
    paragraphs = ((one, text) for one in work for text in _paragraphs(one, found.values()))
    for one, text in islice(paragraphs, _MAX_CHECKED_PARAGRAPHS):
        steps[f"[{one.handle}]"] += _repeated_attempts(Query(space, text))
    for note in list({note.uid: note for notes in steps.values() for note in notes}.values())[:_MAX_WARNINGS]:
        names = [name for name, notes in steps.items() if note in notes]
        subject = "This" if len(steps) == 1 else ", ".join(names)
        space.notices.add(f"{subject} may repeat a dead end: {_with_dead_end(space, note)}")


def _gets_hints(space: Workspace, note: StoredNote) -> bool:
    return bool(space.settings["hints"]) and note.kind not in ("trace", "progress", "scratch")


def _close_notes(space: Workspace, note: StoredNote, query: Query) -> list[StoredRecord]:
    threshold = CLOSE_NOTE if query.uses_model else _CLOSE_NOTE_BY_WORDS
    candidates = query.candidates("lasting notes")
    candidates = [old for old in candidates if not (isinstance(old, StoredNote) and note.uid in old.overridden_by)]
    close = rule_matches.among(space, note, candidates, uses_model=query.uses_model)
    others = [old for old in candidates if old not in close and not overrides.is_about_section(note, old)]
    close += [match.record for match in query.among(others, threshold)]
    is_like_a_step = len(query.text) <= _STEP_LENGTH and not markdown.dead_end(note.fields)
    if is_like_a_step and relevance_queries.has_dead_ends(space.store, space.project):
        close += [old for old in _repeated_attempts(query) if old not in close]
    return close[:_MAX_NAMED]


def _name_files(space: Workspace, olds: list[StoredRecord], new: StoredNote) -> list[StoredRecord]:
    """Leave a notice for each of these notes whose file still exists, and return the others."""
    if not any(old.imported_from for old in olds):
        return olds
    from contextui.recall import imported_notes

    is_said = imported_notes.said_by_file(space, olds)
    advice = "If the file is wrong, change it." if space.actor.may_be_person else "If the two disagree, ask the user."
    for old in (old for old in olds if old.uid in is_said):
        file = formatting.file_of(old)
        source = f"what {file} says" if is_said[old.uid] else f"a note from another version of {file}"
        space.notices.add(f"This may repeat or contradict {source}: {_named(space, old, new.body)}. {advice}")
    return [old for old in olds if old.uid not in is_said]


def _offer_to_supersede(space: Workspace, olds: list[StoredRecord], new: StoredNote) -> None:
    step = NextStep(
        "If it does, {} replaces {}.",
        Action("supersede", *(old.handle for old in olds), new.handle),
        "that note" if len(olds) == 1 else "them; leave out any that still holds",
    )
    space.notices.add(f"This may repeat or reverse {'; '.join(_named(space, old, new.body) for old in olds)}.", step)
    for old in olds:
        failed = one_line(markdown.dead_end(old.fields), _DEAD_END_LENGTH)
        if failed and not _has_same_dead_end(space, new, old):
            space.notices.add(f"[{old.handle}] also records a dead end, which a replacement should keep: “{failed}”")


def _paragraphs(work: StoredRecord, steps: Collection[StoredRecord]) -> list[str]:
    """Return the paragraphs and list items of an issue's or plan's text, except those that became its steps."""
    text = "\n\n".join([work.body, work.details or ""]) if isinstance(work, StoredIssue) else work.body
    titles = [step.title for step in steps if step is not work]
    return [part for part in markdown.paragraphs(text) if not any(title in part for title in titles)]


def _dead_ends(query: Query) -> list[StoredRecord]:
    matches = query.best("dead ends", REPEATED_DEAD_END, _MAX_NAMED)
    return [note for note, _ in matches if _may_repeat(query, note)]


def _repeated_attempts(query: Query) -> list[StoredRecord]:
    """Like `_dead_ends`, but stricter, for a text that need not propose anything."""
    threshold = REPEATED_DEAD_END if len(query.text) <= _STEP_LENGTH else CLOSE_NOTE
    matches = query.best("dead ends", REPEATED_DEAD_END, _MAX_NAMED)
    return [
        note
        for note, score in matches
        if _attempt_score(query, note) >= threshold or (score >= CLOSE_NOTE and _may_repeat(query, note))
    ]


def _may_repeat(query: Query, note: StoredRecord) -> bool:
    """Return whether a note has a dead end, unless the query is clearly about what the note decided instead."""
    if not markdown.dead_end(note.fields):
        return False
    statement = lead(note.body)
    is_about_failure = statement in markdown.dead_end(note.fields) or markdown.failed_attempts({"body": statement})
    return bool(is_about_failure) or query.score_sentence(statement) - _attempt_score(query, note) < _CLEAR_MARGIN


def _has_same_dead_end(space: Workspace, new: StoredNote, old: StoredRecord) -> bool:
    attempts = (Query(space, attempt, load_model=False) for attempt in markdown.failed_attempts(new.fields))
    return any(_attempt_score(attempt, old) >= REPEATED_DEAD_END for attempt in attempts)


def _attempt_score(query: Query, note: StoredRecord) -> float:
    return max(map(query.score_sentence, markdown.failed_attempts(note.fields)), default=0)


def _named(space: Workspace, note: StoredRecord, text: str = "") -> str:
    """Name a note by its first line, or a section by the line that is closest to `text`."""
    line = formatting.disputed_line(note, text) if text else lead(note.body)
    remarks = [ago(to_datetime(note.touched_at), space.now()), *(["pinned"] if note.fields.get("pinned") else [])]
    return f"[{note.handle}] “{one_line(line, _STATEMENT_LENGTH)}” ({', '.join(remarks)})"


def _with_dead_end(space: Workspace, note: StoredRecord) -> str:
    dead_end = one_line(markdown.dead_end(note.fields), _DEAD_END_LENGTH)
    return f"{_named(space, note)}. Tried or rejected: “{dead_end}”"
