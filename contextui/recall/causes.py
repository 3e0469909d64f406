"""Walking from a note back to its causes, and on to what depends on it."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from contextui.core import loading, references
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.items import SPREAD, Item, Note
from contextui.model.records import StoredRecord
from contextui.recall.inference import Inference
from contextui.store import records
from contextui.store.records import get
from contextui.text import quoted

MOST_STEPS = 10_000
_MOST_GUESSES = 3
"""In one chain. Each inferred link makes all that lies beyond it less likely."""
_STATED, _PAST_DELETED, _PAST_GUESS = "stated", "stated, through a deleted note", "stated, beyond an inferred link"
_EFFECTS = (
    "SELECT uid, caused_by, deleted_at IS NULL FROM record WHERE caused_by IN (SELECT value FROM json_each(?)) LIMIT ?"
)


class Tie(NamedTuple):
    """How a note was reached. Only the ties that are shown need be made into steps."""

    uid: str
    via: str
    depth: int
    inferred: bool
    reasons: list[str]


@dataclass(frozen=True)
class Step:
    """A cause of a note, or something that depends on it."""

    note: Note = field(metadata=SPREAD)
    via: str
    """The id of the note that it is linked to, one step nearer the start."""
    depth: int
    inferred: bool
    """Whether any link between it and the start is inferred."""
    reasons: list[str]
    project: str | None
    """Its project's name, unless that is the caller's."""

    @property
    def is_guess(self) -> bool:
        """Whether its own link, to `via`, is inferred."""
        return self.inferred and self.reasons != [_PAST_GUESS]


def start(space: Workspace, reference: str) -> Note:
    """An id may be another project's."""
    if len(reference) == 32 and (state := get(space.store, reference)) and state.live:
        item = loading.load(space, Item, reference)
    elif records.uids_with(space.store, "handle", [reference]):
        (item,) = references.show(space, [reference])
    else:
        item = loading.load(space, Item, references.resolve(space, reference, "note", fragment=True, deleted=True).uid)
    if not isinstance(item, Note):
        raise BadInput(f"{quoted(reference)} names the {item.record} {item.id}, but this needs a note.")
    return item


def chain(
    space: Workspace, note: Note, *, stated: bool = False, all_projects: bool = False, most: int = MOST_STEPS
) -> list[Tie]:
    """The line of causes, root first; then the note's other inferred causes.

    The line follows the stated cause or, where there is none, the likeliest.
    """
    inference = Inference(space, all_projects=all_projects)
    (origin,) = records.where(space.store, "uid", note.uid)
    line: list[Tie] = []
    current, seen, guesses = origin, {note.uid}, 0
    while len(line) < most:
        cause, reasons = _stated_cause(space, current, seen)
        if cause is None and not stated and guesses < _MOST_GUESSES:
            for link in [link for link in inference.causes(current) if link.note.uid not in seen][:1]:
                cause, reasons, guesses = link.note, link.reasons, guesses + 1
        elif guesses:
            reasons = [_PAST_GUESS]
        if cause is None:
            break
        seen.add(cause.uid)
        line.append(Tie(cause.uid, current.uid, len(line) + 1, guesses > 0, reasons))
        current = cause
    if len(line) == MOST_STEPS:
        space.notices.add(f"The chain is cut off after {MOST_STEPS:,} notes. Ask again from the first of these.")
    others = [] if stated else [link for link in inference.causes(origin) if link.note.uid not in seen]
    return [*reversed(line), *(Tie(link.note.uid, note.uid, 1, True, link.reasons) for link in others)]


def dependents(
    space: Workspace, note: Note, *, stated: bool = False, all_projects: bool = False, most: int = MOST_STEPS
) -> list[Tie]:
    """In any project, each before what depends on it in turn. Links are inferred from the note itself only."""
    seen = {note.uid}
    found = _stated_effects(space, [Tie(note.uid, note.uid, 0, False, [])], seen, most)
    if not stated and len(found) < most:
        links = Inference(space, all_projects=all_projects).effects(*records.where(space.store, "uid", note.uid))
        for link in sorted(links, key=lambda link: link.note.get("created_at")):
            if link.note.uid not in seen:
                seen.add(link.note.uid)
                found.append(Tie(link.note.uid, note.uid, 1, True, link.reasons))
                found += _stated_effects(space, found[-1:], seen, most - len(found))
    if len(found) >= MOST_STEPS:
        space.notices.add(f"Only the nearest {MOST_STEPS:,} are given. Ask again from one of them.")
    below = defaultdict(list)
    for tie in found[:most]:
        below[tie.via].append(tie)
    ordered, waiting = [], below[note.uid][::-1]
    while waiting:
        ordered.append(waiting.pop())
        waiting += below[ordered[-1].uid][::-1]
    return ordered


def steps(space: Workspace, ties: Sequence[Tie]) -> list[Step]:
    notes = {one.uid: one for one in loading.load_all(space, Note, {uid for t in ties for uid in (t.uid, t.via)})}
    elsewhere = {note.project_uid for note in notes.values()} - {space.project}
    names = {project.uid: loading.label(project) for project in records.where(space.store, "uid", *elsewhere)}
    return [
        Step(notes[uid], notes[via].id, depth, inferred, reasons, names.get(notes[uid].project_uid))
        for uid, via, depth, inferred, reasons in ties
    ]


def _stated_cause(space: Workspace, note: StoredRecord, seen: set[str]) -> tuple[StoredRecord | None, list[str]]:
    reason = _STATED
    while (uid := note.get("caused_by")) and uid not in seen and (cause := get(space.store, uid)):
        if cause.live:
            return cause, [reason]
        seen.add(uid)
        note, reason = cause, _PAST_DELETED
    return None, []


def _stated_effects(space: Workspace, starts: list[Tie], seen: set[str], most: int) -> list[Tie]:
    """Nearest first. A deleted note is passed through: its place in a level is taken by the tie above it."""
    found: list[Tie] = []
    level = {tie.uid: tie for tie in starts}
    while level and len(found) < most:
        rows = space.store.run(_EFFECTS, [json.dumps(list(level)), MOST_STEPS + 1])
        above, level = level, {}
        for uid, cause, is_live in rows:
            if uid not in seen and len(found) < most:
                seen.add(uid)
                tie = level[uid] = above[cause]
                if is_live:
                    reason = _PAST_GUESS if tie.inferred else _STATED if tie.uid == cause else _PAST_DELETED
                    level[uid] = Tie(uid, tie.uid, tie.depth + 1, tie.inferred, [reason])
                    found.append(level[uid])
    return found
