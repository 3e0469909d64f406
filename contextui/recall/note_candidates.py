"""The notes that a briefing may tell of. Each pool is the top of an index, so its cost does not grow with the store."""

import json
from collections import Counter
from collections.abc import Callable, Iterator

from contextui.clock import age, to_datetime
from contextui.memory import derived
from contextui.memory.workspace import Workspace
from contextui.recall import gists, sections
from contextui.recall.sections import Candidate, Section
from contextui.store import records
from contextui.store.models import Record
from contextui.store.records import State
from contextui.vocabulary import NORMAL

_BY_PRIORITY = (1.15, 1.05, 1.0, 0.6, 0.4)
_WORDING: dict[Section, Callable[[State], str]] = {
    sections.PINNED: gists.whole,
    sections.URGENT: gists.whole,
    sections.FACTS: gists.reasoned,
    sections.INDEX: gists.headline,
}


class Notes:
    """The notes that hold for this caller now: not expired, replaced, traced or another session's own."""

    def __init__(self, space: Workspace, since: int | None = None) -> None:
        self._space = space
        session, expired = space.session(), derived.is_expired(space)
        # Literals, not parameters, are what lets SQLite use the partial indexes.
        self._told = (
            "project = ? AND record = 'note' AND deleted_at IS NULL AND superseded_by IS NULL AND kind != 'trace' "
            f"AND (scope IS NULL OR scope = ?) AND NOT {expired.sql}"
        )
        self._parameters = [space.project, session and session.uid, *expired.params]
        if since is not None:
            self._told += " AND (touched_at >= ? OR (pinned IS NOT NULL AND updated_at >= ?))"
            self._parameters += [since, since]
        self._drifted = set(space.store.column(Record.select(Record.uid).where(derived.is_drifted(space))))

    def counts(self) -> Counter[str]:
        query = "SELECT count(*) FILTER (WHERE kind = 'decision'), count(*) FROM record INDEXED BY record_kinds"
        decisions, everything = self._space.store.run(f"{query} WHERE {self._told}", self._parameters)[0]
        return Counter(decision=decisions, note=everything - decisions)

    def among(self, uids: list[str]) -> set[str]:
        query = f"SELECT uid, {self._told} FROM record WHERE uid IN (SELECT value FROM json_each(?))"
        return {uid for uid, is_told in self._space.store.run(query, [*self._parameters, json.dumps(uids)]) if is_told}

    def candidates(self, pool: int) -> Iterator[Candidate]:
        def of_kind(kind: str, limit: int = pool) -> list[str]:
            return self._newest("kinds", f"kind = '{kind}'", limit)

        def of_priority(rank: int) -> list[str]:
            return self._newest("urgent", f"priority < 2 AND priority = {rank}", pool)

        pools = {
            sections.PINNED: self._newest("pinned", "pinned IS NOT NULL", 4 * pool),
            sections.URGENT: of_priority(0) + of_priority(1),
            sections.DECISIONS: of_kind("decision"),
            sections.DEAD_ENDS: self._newest("dead_ends", "dead_end IS NOT NULL", pool),
            sections.ERRORS: of_kind("error", pool // 3),
            sections.REMINDERS: of_kind("reminder"),
            sections.FACTS: _alternating(map(of_kind, ("fact", "command", "config")))[: 2 * pool],
            sections.RECENT: of_kind("progress"),
            sections.INDEX: self._newest("listing", "1", 4 * pool),
        }
        wanted = {uid for uids in pools.values() for uid in uids}
        states = {state.uid: state for state in records.where(self._space.store, "uid", *wanted)}
        branch = self._space.location.branch
        pools[sections.RECENT].sort(key=lambda uid: states[uid].get("branch") != branch)
        placed: set[str] = set()
        for section, uids in pools.items():
            for rank, uid in enumerate([uid for uid in uids if uid not in placed]):
                placed.add(uid)
                note = states[uid]
                weight = (
                    1.0 if section.heading == sections.PINNED.heading else _BY_PRIORITY[note.get("priority", NORMAL)]
                )
                yield self.candidate(note, section, sections.score(section, rank) * weight)

    def candidate(self, note: State, section: Section, score: float) -> Candidate:
        remarks = ["the code that it cites has changed"] if note.uid in self._drifted else []
        if section is sections.RECENT:
            remarks += [gists.flat(note.get("actor"), 30), _ago(note, self._space.now())]
            remarks += [f"on {gists.flat(note.get('branch'), 40)}"] if self._is_elsewhere(note) else []
        aside = f" ({', '.join(remarks)})" if remarks else ""
        text = _WORDING.get(section, gists.reasoned)(note)
        # A decision without its reason invites undoing it, and half a rule misleads.
        may_shrink = section in (sections.FACTS, sections.RECENT, sections.RELEVANT) and note.get("kind") != "decision"
        shorter = gists.headline(note) + aside if may_shrink else None
        return Candidate(section, score, note.handle, _sort(note.get("kind")), text + aside, shorter)

    def _is_elsewhere(self, note: State) -> bool:
        return note.get("branch") not in (None, self._space.location.branch)

    def _newest(self, index: str, condition: str, limit: int) -> list[str]:
        return self._space.store.column(
            f"SELECT uid FROM record INDEXED BY record_{index} WHERE {self._told} AND {condition} "
            "ORDER BY touched_at DESC LIMIT ?",
            [*self._parameters, limit],
        )


def _sort(kind: str) -> str:
    return "decision" if kind == "decision" else "note"


def _ago(note: State, now: int) -> str:
    elapsed = age(to_datetime(note.get("touched_at")), now)
    return "just now" if elapsed == "now" else f"{elapsed} ago"


def _alternating(pools: Iterator[list[str]]) -> list[str]:
    ranked = [(rank, uid) for pool in pools for rank, uid in enumerate(pool)]
    return [uid for _, uid in sorted(ranked, key=lambda pair: pair[0])]
