"""The notes that a briefing may tell of. Each pool is the top of an index, so its cost does not grow with the store."""

import json
from collections import Counter
from collections.abc import Callable, Iterator

from contextui.clock import ago, to_datetime
from contextui.core import commits, drift, scopes, usage
from contextui.core.workspace import Workspace
from contextui.model.records import StoredRecord
from contextui.model.vocabulary import NORMAL
from contextui.recall import formatting, sections
from contextui.recall.sections import Candidate, Section
from contextui.store import conditions, records, text_conflicts

_BY_PRIORITY = (1.15, 1.05, 1.0, 0.6, 0.4)
_MUCH = {"reads": 3, "dependents": 2}
"""So many of either put a note, however old, in the running."""
_FULL_VALUE = 50
_SHRINKING = (sections.FACTS, sections.RECENT, sections.RELEVANT, sections.VALUED)
_WORDING: dict[Section, Callable[[StoredRecord], str]] = {
    sections.PINNED: formatting.whole,
    sections.URGENT: formatting.whole,
    sections.FACTS: formatting.reasoned,
    sections.INDEX: formatting.headline,
}


class Notes:
    """The notes that hold for this caller now: not expired, replaced, traced or another session's own."""

    def __init__(self, space: Workspace, since: int | None = None) -> None:
        self._space = space
        own, expired = scopes.lookup_order(space), conditions.is_expired(space)
        # Literals, not parameters, are what lets SQLite use the partial indexes.
        self._told = (
            "project = ? AND record = 'note' AND deleted_at IS NULL AND superseded_by IS NULL AND kind != 'trace' "
            f"AND (scope IS NULL OR scope IN (?, ?)) AND NOT {expired.sql}"
        )
        self._parameters = [space.project, *(own * 2)[:2], *expired.params]
        if hidden := scopes.hidden_rows(space):
            self._told += " AND n NOT IN (SELECT value FROM json_each(?))"
            self._parameters.append(json.dumps(hidden))
        self._rivals, self._disputed = scopes.conflicting_ids(space), text_conflicts.conflicted_records(space.store)
        if since is not None:
            self._told += " AND (touched_at >= ? OR (pinned IS NOT NULL AND updated_at >= ?))"
            self._parameters += [since, since]
        self._drifted: set[str] = set()
        self._unmerged = commits.unmerged_branches(space)

    def counts(self) -> Counter[str]:
        query = "SELECT count(*) FILTER (WHERE kind = 'decision'), count(*) FROM record INDEXED BY record_kinds"
        decisions, everything = self._space.store.run(f"{query} WHERE {self._told}", self._parameters)[0]
        return Counter(decision=decisions, note=everything - decisions)

    def among(self, uids: list[str]) -> set[str]:
        query = f"SELECT uid, {self._told} FROM record WHERE uid IN (SELECT value FROM json_each(?))"
        self._drifted |= drift.drifted(self._space, uids)
        return {uid for uid, is_told in self._space.store.run(query, [*self._parameters, json.dumps(uids)]) if is_told}

    def candidates(self, pool: int) -> Iterator[Candidate]:
        def of_kind(kind: str, limit: int = pool) -> list[str]:
            return self._newest("kinds", f"kind = '{kind}'", limit)

        def of_priority(rank: int) -> list[str]:
            return self._newest("urgent", f"priority < 2 AND priority = {rank}", pool)

        valued = self._valued(pool // 4)
        pools = {
            sections.PINNED: self._newest("pinned", "pinned IS NOT NULL", 4 * pool),
            sections.URGENT: of_priority(0) + of_priority(1),
            sections.DECISIONS: of_kind("decision"),
            sections.DEAD_ENDS: self._newest("dead_ends", "dead_end IS NOT NULL", pool),
            sections.ERRORS: of_kind("error", pool // 3),
            sections.REMINDERS: of_kind("reminder"),
            sections.FACTS: _alternating(map(of_kind, ("fact", "command", "config")))[: 2 * pool],
            sections.RECENT: of_kind("progress"),
            sections.VALUED: list(valued),
            sections.INDEX: self._newest("listing", "1", 4 * pool),
        }
        wanted = {uid for uids in pools.values() for uid in uids}
        states = {state.uid: state for state in records.where(self._space.store, "uid", *wanted)}
        self._drifted |= drift.drifted(self._space, wanted)
        branch = self._space.location.branch
        pools[sections.RECENT].sort(key=lambda uid: states[uid].get("branch") != branch)
        pools[sections.DECISIONS] += [uid for uid in valued if states[uid].get("kind") == "decision"]
        lifts = {
            uid: sections.score(sections.VALUED, rank) * min(worth.value / _FULL_VALUE, 1) ** 0.5
            for rank, (uid, worth) in enumerate(valued.items())
        }
        placed: set[str] = set()
        for section, uids in pools.items():
            for rank, uid in enumerate([uid for uid in dict.fromkeys(uids) if uid not in placed]):
                placed.add(uid)
                note = states[uid]
                weight = (
                    1.0 if section.heading == sections.PINNED.heading else _BY_PRIORITY[note.get("priority", NORMAL)]
                )
                own = 0 if section is sections.VALUED else sections.score(section, rank)
                found = self.candidate(note, section, max(own, lifts.get(uid, 0)) * weight)
                if worth := valued.get(uid):
                    reason = f"{section.reason}; its value is {worth.value}: {', '.join(worth.value_reasons)}"
                    found = found._replace(section=section._replace(reason=reason))
                yield found

    def candidate(self, note: StoredRecord, section: Section, score: float) -> Candidate:
        remarks = ["the code that it cites has changed"] if note.uid in self._drifted else []
        remarks += [f"conflicts with [{self._rivals[note.uid]}]"] if note.uid in self._rivals else []
        remarks += ["has a conflicting version"] if note.uid in self._disputed else []
        if section is sections.RECENT:
            remarks += [
                formatting.flat(note.get("actor"), 30),
                ago(to_datetime(note.get("touched_at")), self._space.now()),
            ]
        if note.get("branch") in self._unmerged:
            remarks += [f"on unmerged {formatting.flat(note.get('branch'), 40)}"]
        elif section is sections.RECENT and self._is_elsewhere(note):
            remarks += [f"on {formatting.flat(note.get('branch'), 40)}"]
        aside = f" ({', '.join(remarks)})" if remarks else ""
        text = _WORDING.get(section, formatting.reasoned)(note)
        # A decision without its reason invites undoing it, and half a rule misleads.
        may_shrink = section in _SHRINKING and note.get("kind") != "decision"
        shorter = formatting.headline(note) + aside if may_shrink else None
        return Candidate(section, score, note.handle, _sort(note.get("kind")), text + aside, shorter)

    def _is_elsewhere(self, note: StoredRecord) -> bool:
        return note.get("branch") not in (None, self._space.location.branch)

    def _valued(self, limit: int) -> dict[str, usage.Value]:
        """The best of the most read and the most depended on. Old progress misleads, however often it was read."""
        uids = {
            uid
            for measure, least in _MUCH.items()
            for uid in self._space.store.column(
                f"SELECT uid FROM use INDEXED BY use_{measure} CROSS JOIN record ON uid = note WHERE home = ? "
                f"AND {measure} >= ? AND {self._told} AND kind NOT IN ('progress', 'scratch') "
                f"ORDER BY {measure} DESC LIMIT ?",
                [self._space.project, least, *self._parameters, limit],
            )
        }
        return dict(list(usage.note_values(self._space, uids).items())[:limit]) if uids else {}

    def _newest(self, index: str, condition: str, limit: int) -> list[str]:
        return self._space.store.column(
            f"SELECT uid FROM record INDEXED BY record_{index} WHERE {self._told} AND {condition} "
            "ORDER BY touched_at DESC LIMIT ?",
            [*self._parameters, limit],
        )


def _sort(kind: str) -> str:
    return "decision" if kind == "decision" else "note"


def _alternating(pools: Iterator[list[str]]) -> list[str]:
    ranked = [(rank, uid) for pool in pools for rank, uid in enumerate(pool)]
    return [uid for _, uid in sorted(ranked, key=lambda pair: pair[0])]
