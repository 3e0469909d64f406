"""The plans, issues, threads, claims and checkpoint that a briefing may tell of."""

from collections.abc import Collection, Iterator

from peewee import SQL, fn

from contextui.clock import ago, local_time, to_datetime
from contextui.core import checkpoints, claims, issue_trees, loading
from contextui.core.workspace import Workspace
from contextui.model import vocabulary
from contextui.model.records import StoredCheckpoint, StoredRecord
from contextui.model.vocabulary import NORMAL, PRIORITIES
from contextui.recall import sections
from contextui.recall.formatting import flat, headline
from contextui.recall.sections import Candidate, Section
from contextui.store import checkpoint_queries, models, records
from contextui.store import conditions as derived
from contextui.store.conditions import Sql
from contextui.store.models import Record

_TITLE_LENGTH = 160
_MOST_PLANS, _MOST_REPEATED = 8, 4
_UNCLOSED = "record = 'issue' AND deleted_at IS NULL AND status != 'closed'"
_CHANGED_SINCE = (
    "SELECT record FROM change JOIN operation ON operation.uid = change.operation "
    "WHERE operation.clock >= ? AND +project = ? GROUP BY record ORDER BY max(change.n) DESC"
)


def plans(space: Workspace) -> Iterator[Candidate]:
    step = Record.alias()
    steps = step.select(SQL("1")).where(step.plan == Record.uid, step.deleted_at.is_null())
    unfinished = fn.EXISTS(steps.where(step.status != "closed")) | ~fn.EXISTS(steps)
    uids = _uids(space, derived.live(space, "plan") & (Record.status == "active") & unfinished, _MOST_PLANS)
    active = [tree for tree in reversed(issue_trees.load(space, uids)) if tree.status == "active"]
    for rank, tree in enumerate(active):
        score = sections.score(sections.PLANS, rank)
        yield _line(
            sections.PLANS, score, tree, f"Plan: {flat(tree.title, _TITLE_LENGTH)}, {tree.done}/{tree.total} done"
        )
        if leaf := tree.next_leaf():
            label = "Claimed by you" if leaf.mine else "Next"
            yield _line(sections.PLANS, score - 0.01, leaf, f"{label}: {flat(leaf.title, _TITLE_LENGTH)}")


def issues(space: Workspace, pool: int) -> Iterator[Candidate]:
    unclosed = (Record.project == space.project) & SQL(_UNCLOSED)
    is_under_way = derived.work_state(space) == "in_progress"
    conditions = {
        sections.UNDER_WAY: (Record.status == "in_progress") & ~derived.is_claimed(space) & is_under_way,
        sections.READY: derived.is_ready(space),
    }
    for section, condition in conditions.items():
        query = Record.select(Record.handle, Record.title, Record.priority).where(unclosed, condition)
        rows = space.store.run(query.order_by(Record.priority, Record.touched_at).limit(pool // 4))
        for rank, (handle, title, priority) in enumerate(rows):
            label = "Ready" if section is sections.READY else "In progress"
            urgency = f" ({PRIORITIES[priority]})" if priority < NORMAL else ""
            text = f"{label}{urgency}: {flat(title, _TITLE_LENGTH)}"
            yield Candidate(section, sections.score(section, rank), handle, sections.ISSUE, text)


def unclosed_issues(space: Workspace) -> int:
    query = f"SELECT count(*) FROM record INDEXED BY record_unclosed WHERE project = ? AND {_UNCLOSED}"
    return int(space.store.value(query, [space.project]))


def threads(space: Workspace) -> tuple[list[Candidate], list[str]]:
    """The live ones, and the state of each that has decayed."""
    query = Record.select(Record.handle, Record.title, Record.kind, derived.thread_state(space))
    unclosed = query.where(derived.live(space, "thread"), Record.status == "open")
    live: list[Candidate] = []
    decayed = []
    for handle, title, kind, state in space.store.run(unclosed.order_by(Record.touched_at.desc())):
        if state == "live":
            text = f"{'Watch: ' if kind == 'watch' else ''}{flat(title, 2 * _TITLE_LENGTH)}"
            score = sections.score(sections.THREADS, len(live))
            live.append(Candidate(sections.THREADS, score, handle, "thread", text))
        else:
            decayed.append(state)
    return live, decayed


def claimed(space: Workspace) -> Iterator[Candidate]:
    for rank, claim in enumerate(claims.listing(space)):
        holder = "you" if claim.mine else flat(claim.claimed_by, 40)
        text = f"{flat(claim.title, _TITLE_LENGTH)} (claimed by {holder} until {local_time(claim.expires_at)})"
        sort = sections.ISSUE if claim.issue else "claim"
        yield Candidate(sections.CLAIMS, sections.score(sections.CLAIMS, rank), claim.issue, sort, text)


def last_checkpoint(space: Workspace, since: int | None, told: Collection[str | None]) -> Iterator[Candidate]:
    """The one that `resume` would pick, with what is still left of its remaining work.

    After an automatic one comes the last that somebody chose to make. Work whose id is in `told` has a line
    elsewhere, and is only named.
    """
    if not (checkpoint := _newest_checkpoint(space, since)):
        return
    section = sections.CHECKPOINT
    yield _checkpoint_line(space, checkpoint, section.worth)
    if checkpoint.get("automatic") and (
        deliberate := _newest_checkpoint(space, since, ~checkpoint_queries.IS_AUTOMATIC)
    ):
        yield _checkpoint_line(space, deliberate, section.worth - 0.01)
    left = [
        item for item in checkpoints.remaining_work(space, StoredCheckpoint.of(checkpoint)) if item.outcome == "open"
    ]
    for rank, item in enumerate((item for item in left if item.id not in told), 1):
        text = f"Remaining{' (blocked)' * item.is_blocked}: {flat(item.text, 2 * _TITLE_LENGTH)}"
        yield Candidate(section, sections.score(section, rank), item.id or checkpoint.handle, sections.REMAINING, text)
    if repeated := [f"{flat(item.text, 40)} [{item.id}]" for item in left if item.id in told]:
        more = [f"and {len(repeated) - _MOST_REPEATED:,} more"] if len(repeated) > _MOST_REPEATED else []
        text = f"Still open: {'; '.join(repeated[:_MOST_REPEATED] + more)}"
        yield Candidate(section, sections.score(section, len(left)), checkpoint.handle, sections.REMAINING, text)


def changes(space: Workspace, since: int) -> Iterator[Candidate]:
    """The work that has changed since then, and the notes that have stopped holding."""
    uids = space.store.column(_CHANGED_SINCE, [since, space.project])
    ended = Record.deleted_at.is_null(False) | Record.superseded_by.is_null(False)
    wanted = Record.record.in_(("plan", "issue", "thread")) | ((Record.record == "note") & ended)
    known_then = Record.deleted_at.is_null() | (Record.created_at < since)
    query = Record.select(Record.uid).where(
        Record.uid.in_(models.each(uids)), Record.gone.is_null(), wanted, known_then
    )
    states = {state.uid: state for state in records.where(space.store, "uid", *space.store.column(query))}
    for rank, state in enumerate(states[uid] for uid in uids if uid in states):
        section = sections.ENDED if state.record == "note" else sections.CHANGED
        yield Candidate(section, sections.score(section, rank), state.handle, "change", _change(space, state))


def _newest_checkpoint(space: Workspace, since: int | None, *conditions: Sql) -> StoredRecord | None:
    conditions += (Record.touched_at >= (since or 0),)
    here = Record.branch >> space.location.branch
    uid = checkpoint_queries.newest(space, here, *conditions) or checkpoint_queries.newest(space, *conditions)
    return records.where(space.store, "uid", uid, without=vocabulary.HOLDS)[0] if uid else None


def _checkpoint_line(space: Workspace, checkpoint: StoredRecord, score: float) -> Candidate:
    facts = [ago(to_datetime(checkpoint.get("touched_at")), space.now())]
    if checkpoint.get("branch") not in (None, space.location.branch):
        facts.append(f"on {flat(checkpoint.get('branch'), 40)}")
    name = f"{flat(checkpoint.get('title'), 80)} ({', '.join(facts)})"
    summary = checkpoint.get("body", "")
    if summary and checkpoint.get("automatic"):  # How a client's summary opens says little of where the work stands.
        summary = "holds the summary of a compacted conversation"
    text = f"{name}: {flat(summary, 300)}" if summary else name
    return Candidate(sections.CHECKPOINT, score, checkpoint.handle, "checkpoint", text, name)


def _change(space: Workspace, state: StoredRecord) -> str:
    if state.record == "note":
        successor = state.live and records.get(space.store, state.get("superseded_by"))
        return f"{f'Replaced by [{successor.handle}]' if successor else 'Deleted'}: {headline(state)}"
    status = state.get("status").replace("_", " ") if state.live else "deleted"
    outcome = flat(state.get("answer") or state.get("close_reason") or "", _TITLE_LENGTH)
    title = flat(loading.label(state), _TITLE_LENGTH)
    return f"{state.record.capitalize()} {status}: {title}{outcome and f' · {outcome}'}"


def _uids(space: Workspace, condition: Sql, limit: int) -> list[str]:
    return space.store.column(
        Record.select(Record.uid).where(condition).order_by(Record.touched_at.desc()).limit(limit)
    )


def _line(section: Section, score: float, node: issue_trees.Node, text: str) -> Candidate:
    return Candidate(section, score, node.id, "plan" if node.record == "plan" else sections.ISSUE, text)
