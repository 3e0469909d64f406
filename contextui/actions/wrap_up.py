"""Closing a stretch of work: wrapping up, handing off and compacting. Each is one action."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from contextui.core import (
    checkpoint_contents,
    checkpoint_resume,
    checkpoints,
    claims,
    cleaning,
    loading,
    notes,
    sessions,
)
from contextui.core.checkpoint_resume import RemainingItem
from contextui.core.claims import Claim
from contextui.core.workspace import Workspace
from contextui.errors import Action, Message, NextStep, Option
from contextui.model.items import Checkpoint, Note, Session
from contextui.model.records import Fields, StoredNote, StoredRecord
from contextui.model.vocabulary import MAX_TAGS
from contextui.recall import reports
from contextui.text import counted, fold, lead, quoted

_TAG_LENGTH = 40
_NAMED_ISSUES = 10


@dataclass(frozen=True)
class Closing:
    note: Note
    """The progress note."""
    checkpoint: Checkpoint
    tag: str
    session: Session | None
    """The one that the caller left."""
    remaining: list[RemainingItem]
    carried: list[str]
    """The previous checkpoint's unfinished items that no issue tracks, where no remaining work was given."""
    dropped: list[str]
    """Those that the remaining work given leaves out."""
    released: list[Claim]
    text: str


@dataclass(frozen=True)
class Compaction:
    checkpoint: Checkpoint
    urgent: list[Note]
    decisions: list[Note]
    dead_ends: list[Note]
    remaining: list[RemainingItem]
    text: str


def wrap_up(
    space: Workspace, summary: str | None = None, *, name: str | None = None, remaining: Sequence[str] = ()
) -> Closing:
    """Save a progress note, tag the stretch's notes, checkpoint them and leave the session.

    `name`, by default the session's, names the checkpoint and the tag.
    """
    session = space.session()
    name = (name is not None and cleaning.line(space, "name", name)) or (session.get("title") if session else "wrap-up")
    done = _close(space, "wrap-up", name, summary, remaining)
    text = reports.document(
        _opening("Wrapped up", done),
        _work_left(done),
        reports.claims("Still claimed by you", _own_claims(space)),
        _way_back(done.checkpoint, done.carried),
    )
    return replace(done, text=text)


def handoff(space: Workspace, summary: str | None = None, *, remaining: Sequence[str] = ()) -> Closing:
    """Wrap up under the tag `handoff`, free the caller's claims, and tell what the next agent needs."""
    done = _close(space, "handoff", "handoff", summary, remaining)
    text = reports.document(
        _opening("Handed off", done),
        reports.summary(done.checkpoint),
        _work_left(done),
        reports.claims("Released, and free to claim", done.released),
        *reports.note_sections(_essentials(space)),
        reports.section("Uncommitted files", [reports.cited(None, file) for file in done.checkpoint.git.changed_files]),
        _way_back(done.checkpoint, done.carried),
    )
    return replace(done, text=text)


def compact(space: Workspace, summary: str | None = None) -> Compaction:
    """Checkpoint the stretch, and tell what must outlast a shortened conversation. Session and claims go on."""
    given = checkpoints.draft(space, "compact", summary=summary)
    with space.action("checkpoint.create") as action:
        held, carried = checkpoints.period_notes(space), checkpoint_resume.unfinished(space)
        made = checkpoints.write(space, action, given | _selection(space), held, carried=carried)
    checkpoint, work = checkpoints.load_and_export(space, made), checkpoint_resume.remaining(space, made)
    essentials = _essentials(space)
    text = reports.document(
        f"Saved checkpoint {reports.checkpoint_line(checkpoint)}.",
        reports.summary(checkpoint),
        reports.remaining(work),
        reports.claims("Claimed by you", _own_claims(space)),
        *reports.note_sections(essentials),
        _way_back(checkpoint),
    )
    return Compaction(checkpoint, essentials["Urgent"], essentials["Decisions"], essentials["Dead ends"], work, text)


def _close(space: Workspace, verb: str, name: str, summary: str | None, remaining: Sequence[str]) -> Closing:
    summary = None if summary is None else cleaning.long_text(space, "summary", summary)
    # A drafted summary quotes only the note's lead, so a longer one has to be copied.
    whole = summary if summary and lead(summary) != summary.strip() else None
    status = "handed-off" if verb == "handoff" else "paused"
    given = checkpoints.draft(space, name, status=status, summary=whole, remaining=remaining)
    tag = "-".join(re.findall(r"\w+", fold(given["title"])))[:_TAG_LENGTH].rstrip("-") or verb
    is_told = any(text.strip() for text in cleaning.strings("remaining work", remaining))
    with space.action(verb) as action:
        earlier = [note for note in checkpoints.period_notes(space) if not _is_from_manifest(note)]
        unfinished = checkpoint_resume.unfinished(space)
        progress = notes.draft(space, {"body": summary or _account(space, verb, earlier), "kind": "progress"})
        ((uid, _),) = notes.write_drafts(space, [progress])
        changes = {note.uid: _tagging(note, tag) for note in (*earlier, *action.changed)}
        held = action.update_all(changes)
        if not summary and (told := [note for note in held if note.get("kind") == "progress" and note.uid != uid]):
            given["drafted_summary"] = [
                checkpoint_contents.quote(told[0])
            ]  # The caller's own words say more than our count.
        made = checkpoints.write(space, action, given | _selection(space), held, carried=() if is_told else unfinished)
        session = sessions.pause(space) if space.session() else None
        released = claims.release_all(space) if verb == "handoff" else []
    note, checkpoint = loading.load(space, Note, uid), checkpoints.load_and_export(space, made)
    untracked, kept = [line for line in unfinished if isinstance(line, str)], set(map(fold, checkpoint.remaining))
    carried, dropped = [] if is_told else untracked, [text for text in untracked if fold(text) not in kept]
    return Closing(
        note, checkpoint, tag, session, checkpoint_resume.remaining(space, made), carried, dropped, released, text=""
    )


def _is_from_manifest(note: StoredRecord) -> bool:
    """`init` saves these in the person's name, but they are nobody's work."""
    return "manifest" in note.members("tag") and bool(note.get("source"))


def _work_left(done: Closing) -> str:
    heading = f"No longer remaining, though open in checkpoint [{done.checkpoint.previous}]"
    dropped = reports.section(heading, [*map(reports.clipped, done.dropped)])
    return reports.document(reports.remaining(done.remaining), dropped)


def _tagging(note: StoredRecord, tag: str) -> Fields:
    return cleaning.retagged(note, add=[tag]) if len(note.members("tag")) < MAX_TAGS else {}


def _selection(space: Workspace) -> Fields:
    session = space.session()
    return {"selection": [f"session:{session.handle}"]} if session else {}


def _account(space: Workspace, verb: str, saved: list[StoredNote]) -> str:
    """The progress note of a caller who gave no summary. It copies no note's text, which a purge would miss."""
    decisions = sum(note.get("kind") == "decision" for note in saved)
    closed = checkpoints.period_closed_issues(space)
    more = f" and {len(closed) - _NAMED_ISSUES:,} more" if len(closed) > _NAMED_ISSUES else ""
    facts = [
        f"saved {counted(len(saved), 'note')}" + (f", with {counted(decisions, 'decision')}" if decisions else ""),
        closed and f"closed {', '.join(closed[:_NAMED_ISSUES])}{more}",
    ]
    session = space.session()
    what = f" {quoted(session.get('title'))}" if session else ""
    return f"{'Handed off' if verb == 'handoff' else 'Wrapped up'}{what}: {'; '.join(str(f) for f in facts if f)}."


def _opening(done_what: str, done: Closing) -> str:
    lines = [
        f"{done_what} as checkpoint {reports.checkpoint_line(done.checkpoint)}.",
        f"Its notes are tagged #{done.tag}; [{done.note.id}] is the progress note.",
    ]
    if session := done.session:
        state = "is paused" if session.status == "paused" else "goes on without you"
        lines.append(f"The session {reports.cited(session.id, session.name)} {state}.")
    return "\n".join(lines)


def _essentials(space: Workspace) -> dict[str, list[Note]]:
    return {
        "Urgent": reports.urgent(space),
        "Decisions": reports.decisions(space),
        "Dead ends": reports.dead_ends(space),
    }


def _own_claims(space: Workspace) -> list[Claim]:
    return [claim for claim in claims.listing(space) if claim.mine]


def _way_back(checkpoint: Checkpoint, carried: Sequence[str] = ()) -> str:
    resume = NextStep(
        "To pick this up: {}, or {} for the whole project.", Action("resume", checkpoint.id), Action("brief")
    )
    if not carried:
        return Message(resume)
    return Message(
        f"Carried forward {counted(len(carried), 'remaining item')} from checkpoint [{checkpoint.previous}]. ",
        NextStep(
            "To end any, give {} with what is still to do, or {}.", Option("remaining"), Option("remaining", "none")
        ),
        "\n",
        resume,
    )
