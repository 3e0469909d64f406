"""The notes that a briefing may tell of. Each pool is the top of an index, so its cost does not grow with the store."""

from collections import Counter
from collections.abc import Callable, Iterator

from peewee import SQL, fn

from contextui.clock import age, to_datetime
from contextui.memory import derived
from contextui.memory.derived import Sql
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
        session = space.session()
        # Literals, not parameters, are what lets SQLite use the partial indexes.
        self._told: Sql = (
            (Record.project == space.project)
            & SQL("record = 'note' AND deleted_at IS NULL AND superseded_by IS NULL AND kind != 'trace'")
            & SQL("(scope IS NULL OR scope = ?)", [session and session.uid])
            & ~derived.is_expired(space)
        )
        if since is not None:
            self._told &= (Record.touched_at >= since) | (Record.pinned.is_null(False) & (Record.updated_at >= since))
        self._drifted = set(space.store.column(Record.select(Record.uid).where(derived.is_drifted(space))))

    def counts(self) -> Counter[str]:
        query = Record.select(Record.kind, fn.count()).where(self._told).group_by(Record.kind)
        found: Counter[str] = Counter()
        for kind, count in self._space.store.run(query):
            found[_sort(kind)] += count
        return found

    def among(self, uids: list[str]) -> set[str]:
        query = Record.select(Record.uid, self._told).where(Record.uid.in_(records.each(uids)))
        return {uid for uid, is_told in self._space.store.run(query) if is_told}

    def candidates(self, pool: int) -> Iterator[Candidate]:
        pools = {
            sections.PINNED: self._newest("pinned IS NOT NULL", 4 * pool),
            sections.URGENT: [uid for p in (0, 1) for uid in self._newest(f"priority < 2 AND priority = {p}", pool)],
            sections.DECISIONS: self._newest("kind = 'decision'", pool),
            sections.DEAD_ENDS: self._newest("dead_end IS NOT NULL", pool),
            sections.ERRORS: self._newest("kind = 'error'", pool // 3),
            sections.REMINDERS: self._newest("kind = 'reminder'", pool),
            sections.FACTS: _alternating(self._newest(f"kind = '{k}'", pool) for k in ("fact", "command", "config")),
            sections.RECENT: self._newest("kind = 'progress'", pool),
            sections.INDEX: self._newest("1", 4 * pool),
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

    def _newest(self, condition: str, limit: int) -> list[str]:
        return self._space.store.column(
            Record.select(Record.uid).where(self._told, SQL(condition)).order_by(Record.touched_at.desc()).limit(limit)
        )


def _sort(kind: str) -> str:
    return "decision" if kind == "decision" else "note"


def _ago(note: State, now: int) -> str:
    elapsed = age(to_datetime(note.get("touched_at")), now)
    return "just now" if elapsed == "now" else f"{elapsed} ago"


def _alternating(pools: Iterator[list[str]]) -> list[str]:
    ranked = [(rank, uid) for pool in pools for rank, uid in enumerate(pool)]
    return [uid for _, uid in sorted(ranked, key=lambda pair: pair[0])]
