"""Reading what a checkpoint froze.

A checkpoint copies no text. It names versions of records, both for the notes that it holds and for
the lines of its drafted sections, so that later edits cannot reach it and a purge does.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from contextui.core.checkpointing import note_sets
from contextui.store import journal, merge
from contextui.store.database import Store
from contextui.store.records import State
from contextui.text import lead, shorten

HOLDS = note_sets.HOLDS

Line = str | list[str]
"""A line of a section: the user's own text, or the uid and version of the record that it quotes."""


class Sections(NamedTuple):
    summary: str
    decisions: str
    remaining: list[tuple[str, str | None]]
    """Each text, with the uid of the issue or thread that it came from."""
    remarks: str


def quote(state: State) -> Line:
    return [state.uid, state.heads]


def held_notes(store: Store, checkpoint: State) -> list[State]:
    """Newest first."""
    states = versions(store, checkpoint.project, note_sets.held(store, checkpoint))
    return sorted(states, key=lambda state: (state.get("touched_at"), state.uid), reverse=True)


def versions(store: Store, project: str, wanted: Mapping[str, str]) -> list[State]:
    """Records as they were at the given versions, less those purged since."""
    states = [
        State(None, uid, project, wanted[uid], merge.fields_at(history, wanted[uid]))
        for uid, history in journal.histories(store, wanted).items()
    ]
    return [state for state in states if state.get("body") or state.get("title")]


def sections(store: Store, checkpoint: State, *, cited: bool = False) -> Sections:
    """With `cited`, a drafted line starts with its note's id."""
    drafts: dict[str, list[Line]] = {
        name: checkpoint.get(f"drafted_{name}", []) for name in ("summary", "decisions", "remarks")
    }
    remaining: list[Line] = checkpoint.get("remaining", [])
    quotes = {line[0]: line[1] for lines in (*drafts.values(), remaining) for line in _quotes(lines)}
    quoted = {state.uid: state for state in versions(store, checkpoint.project, quotes)}

    def drafted(name: str) -> list[str]:
        notes = [quoted[uid] for uid, _ in _quotes(drafts[name]) if uid in quoted]
        return [f"[{note.handle}] {_sentence(note)}" if cited else _sentence(note) for note in notes]

    return Sections(
        summary=checkpoint.get("body") or "\n\n".join(drafted("summary")),
        decisions=checkpoint.get("decisions") or _bullets(drafted("decisions")),
        remaining=[
            (line, None) if isinstance(line, str) else (quoted[line[0]].get("title"), line[0])
            for line in remaining
            if isinstance(line, str) or line[0] in quoted
        ],
        remarks=checkpoint.get("remarks") or _bullets(drafted("remarks")),
    )


def _quotes(lines: Iterable[Any]) -> list[list[str]]:
    return [line for line in lines if not isinstance(line, str)]


def _bullets(sentences: list[str]) -> str:
    return "\n".join(f"- {sentence}" for sentence in sentences)


def _sentence(note: State) -> str:
    parts = [lead(note.get("body"))]
    for label, name in (("Why", "rationale"), ("Failed", "what_failed"), ("Worked", "what_worked")):
        if note.get(name):
            parts.append(f"{label}: {shorten(lead(note.get(name)), 200)}")
    return " · ".join(parts)
