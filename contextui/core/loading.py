"""Builds the items that front ends show from stored records, with the same number of queries for any batch size."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, cached_property
from typing import Any, TypeVar, overload

from contextui import clock
from contextui.core import checkpoint_storage, commits, drift, issue_trees, scopes
from contextui.core.workspace import Workspace
from contextui.model import citations, comments, vocabulary
from contextui.model import fields as types
from contextui.model.fields import Field
from contextui.model.items import (
    Checkpoint,
    Comment,
    ContextBranch,
    Issue,
    Item,
    Note,
    Plan,
    Project,
    Session,
    Thread,
    WorktreeState,
)
from contextui.model.records import (
    EDITABLE,
    StoredBranch,
    StoredCheckpoint,
    StoredIssue,
    StoredNote,
    StoredPlan,
    StoredProject,
    StoredRecord,
    StoredSession,
    StoredThread,
)
from contextui.model.vocabulary import ISSUE_LINKS, PRIORITIES
from contextui.store import conditions, issue_queries, project_queries, record_queries, records, replay
from contextui.text import lead

T = TypeVar("T", bound=Item)
_POINTERS = ("session", "parent", "plan", "superseded_by", "caused_by", "previous")
_BATCH_SIZE = 500


class Listing(Sequence[T]):
    """The result of a query. Its length is known at once, and items are loaded when they are accessed."""

    def __init__(self, space: Workspace, item_type: type[T], uids: list[str]) -> None:
        self.uids = uids
        self._space = space
        self._item_type = item_type

    def __len__(self) -> int:
        return len(self.uids)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, int):
            return load(self._space, self._item_type, self.uids[index])
        return load_all(self._space, self._item_type, self.uids[index])

    def __iter__(self) -> Iterator[T]:
        for start in range(0, len(self), _BATCH_SIZE):
            yield from self[start : start + _BATCH_SIZE]


def load(space: Workspace, item_type: type[T], uid: str) -> T:
    """Return the item for the record with this uid."""
    return load_all(space, item_type, [uid])[0]


def load_all(space: Workspace, item_type: type[T], uids: Iterable[str]) -> list[T]:
    """Return the items for the records with these uids, in the same order."""
    uids = list(uids)
    states = {state.uid: state for state in records.where(space.store, "uid", *uids, without=vocabulary.HOLDS)}
    return describe(space, item_type, [states[uid] for uid in uids])


def describe(space: Workspace, item_type: type[T], states: Sequence[StoredRecord]) -> list[T]:
    """Return the items for stored records, which may be past versions. Only items of `item_type` are kept."""
    batch = _Batch(space, states)
    items = [getattr(batch, state.record)(state) for state in states]
    return [item for item in items if isinstance(item, item_type)]


def label(state: StoredRecord) -> str:
    """Return a record's title or, for a note, its first line."""
    if state.gone == "purged":
        return "(purged)"
    return state.title or lead(state.body)


def comments_on(state: StoredRecord) -> list[Comment]:
    """Return a record's comments, oldest first."""
    return [Comment(one.actor, clock.to_datetime(one.at), one.body) for one in comments.read(state.fields)]


class _Batch:
    """Builds the items of one batch, with a method named after each type of record.

    Data from other rows is fetched for the whole batch, when the first item needs it.
    """

    def __init__(self, space: Workspace, states: Sequence[StoredRecord]) -> None:
        self.space = space
        self.states = states
        self.now = space.now()

    def _uids(self, record: str) -> list[str]:
        return [state.uid for state in self.states if state.record == record]

    @cached_property
    def _ids(self) -> Mapping[str | None, str]:
        """The ids of the undeleted records that the batch refers to, by uid."""
        uids = {uid for state in self.states for name in _POINTERS if (uid := state.fields.get(name))}
        for issue in StoredIssue.among(self.states):
            uids.update(uid for kind in ISSUE_LINKS for uid in issue.members(kind))
        return dict(record_queries.handles(self.space.store, uids).items()) if uids else {}

    @cached_property
    def _lifetimes(self) -> dict[str, int]:
        return conditions.lifetimes(self.space)

    @cached_property
    def _verdicts(self) -> dict[tuple[str, str], citations.Verdict]:
        citing = [note.uid for note in StoredNote.among(self.states) if note.n is not None and note.cites]
        return {(one.note, one.citation): one for one in drift.check(self.space, citing)} if citing else {}

    @cached_property
    def _drifted(self) -> set[str]:
        naming = [note.uid for note in StoredNote.among(self.states) if note.n is not None and "`" in note.body]
        on_names = drift.check_names(self.space, naming, search=False) if naming else []
        return {one.note for one in drift.flagged(self.space, [*self._verdicts.values(), *on_names])}

    def _files(self, state: StoredNote) -> list[str]:
        """Return the places that a note cites, with their present paths and line numbers."""
        verdicts = {target: self._verdicts.get((state.uid, target)) for target in state.cites}
        return sorted({verdict.place if verdict else target for target, verdict in verdicts.items()})

    @cached_property
    def _owners(self) -> dict[str, StoredRecord]:
        return scopes.owners(self.space, list(self.states))

    @cached_property
    def _disputed(self) -> set[str]:
        return replay.conflicted_records(self.space.store)

    @cached_property
    def _key_conflicts(self) -> dict[str, str]:
        return scopes.conflicting_ids(self.space)

    @cached_property
    def _commit_history(self) -> tuple[dict[str, str], set[str]]:
        own = (state for state in self.states if state.record == "note" and state.project == self.space.project)
        return commits.successors_and_unmerged(self.space, (state.commit for state in own if state.commit))

    @cached_property
    def _thread_states(self) -> dict[str, str]:
        return record_queries.thread_states(self.space, self._uids("thread"))

    @cached_property
    def _issue_states(self) -> dict[str, issue_queries.IssueState]:
        return issue_queries.states(self.space, self._uids("issue"))

    @cached_property
    def _plans(self) -> dict[str, tuple[issue_trees.Node, Issue | None]]:
        trees = issue_trees.load(self.space, self._uids("plan"))
        leaves = {tree.uid: leaf.uid for tree in trees if (leaf := tree.next_leaf())}
        issues = dict(zip(leaves, load_all(self.space, Issue, leaves.values()), strict=True))
        return {tree.uid: (tree, issues.get(tree.uid)) for tree in trees}

    def _common(self, state: StoredRecord) -> dict[str, Any]:
        common: dict[str, Any] = {
            "id": state.handle,
            "record": state.record,
            "title": label(state),
            "tags": [tag for _, tag in sorted(state.tags.items())],
            "actor": state.actor,
            "session": self._ids.get(state.session),
            "branch": state.branch,
            "commit": state.commit,
            "created_at": clock.to_datetime(state.created_at),
            "updated_at": clock.to_datetime(state.updated_at),
            "deleted": not state.live,
            "uid": state.uid,
            "project_uid": state.project,
            "version": state.heads,
            **{field.name: state.fields.get(field.stored_as) for field in _plain_fields(state.record)},
        }
        if state.record in vocabulary.COMMENTED:
            common["comments"] = comments_on(state)
        return common

    def note(self, state: StoredNote) -> Note:
        lifetime = conditions.lifetime(state.fields, self._lifetimes)
        expiry = state.touched_at + lifetime if lifetime else None
        owner = self._owners.get(state.scope) if state.scope else None
        common = self._common(state)
        successors, unmerged = self._commit_history
        common["commit"] = state.commit and successors.get(state.commit, state.commit)
        return Note(
            **common,
            original_commit=state.commit,
            unmerged=state.project == self.space.project and state.branch in unmerged,
            body=state.body,
            kind=state.kind,
            priority=PRIORITIES[state.priority],
            pinned=bool(state.pinned),
            scope=owner.record if owner else "project",
            context_branch=owner.title if owner and owner.record == "branch" else None,
            abandoned=owner is not None and owner.status == "abandoned",
            disputed=state.n is not None and state.uid in self._disputed,
            conflicts_with=self._key_conflicts.get(state.uid) if state.n is not None else None,
            metadata=state.metadata or {},
            files=self._files(state),
            caused_by=self._ids.get(state.caused_by),
            superseded_by=self._ids.get(state.superseded_by),
            ttl=None if state.ttl is None else clock.exact_lifetime(state.ttl),
            saved_at=clock.to_datetime(state.touched_at),
            expires_at=_time(expiry),
            expired=expiry is not None and expiry <= self.now,
            drifted=state.n is not None and state.uid in self._drifted,
        )

    def thread(self, state: StoredThread) -> Thread:
        watching = state.kind == "watch" and state.status == "open"
        watch_for = clock.parse_duration(self.space.settings["threads.watch_for"])
        return Thread(
            **self._common(state),
            kind=state.kind,
            state=self._thread_states[state.uid],
            touched_at=clock.to_datetime(state.touched_at),
            expires_at=_time(state.touched_at + watch_for if watching else None),
        )

    def issue(self, state: StoredIssue) -> Issue:
        status, work_state, holder, blockers = self._issue_states[state.uid]
        links: dict[str, Any] = {
            kind: sorted(self._ids[uid] for uid in state.members(kind) if uid in self._ids) for kind in ISSUE_LINKS
        }
        return Issue(
            **self._common(state),
            **links,
            type=state.type,
            external_id=state.external_id,
            status=status or "closed",
            deferred_until=_time(state.deferred_until if state.status == "deferred" else None),
            waits_for=sorted(blockers),
            work_state=work_state or "closed",
            priority=PRIORITIES[state.priority],
            parent=self._ids.get(state.parent),
            plan=self._ids.get(state.plan),
            claimed_by=holder,
            closed_at=_time(state.closed_at),
            metadata=state.metadata or {},
        )

    def plan(self, state: StoredPlan) -> Plan:
        tree, upcoming = self._plans[state.uid]
        return Plan(
            **self._common(state),
            status=tree.status or "cancelled",
            done=tree.done,
            total=tree.total,
            task_counts=tree.count_tasks(),
            next=upcoming,
        )

    def checkpoint(self, state: StoredCheckpoint) -> Checkpoint:
        store = self.space.store
        sections = checkpoint_storage.sections(store, state)
        drafted: dict[str, Any] = {
            "summary": sections.summary,
            "decisions": sections.decisions,
            "remarks": sections.remarks,
            "status": state.status,
        }
        return Checkpoint(
            **self._common(state) | drafted,
            name=label(state),
            remaining=[text for text, _ in sections.remaining],
            note_count=checkpoint_storage.note_count(store, state),
            duration_seconds=state.duration_seconds,
            previous=self._ids.get(state.previous),
            split_from=self._ids.get(state.parent),
            automatic=bool(state.automatic),
            git=WorktreeState.of(state.git or {}),
        )

    def session(self, state: StoredSession) -> Session:
        current = self.space.session()
        return Session(
            **self._common(state),
            name=label(state),
            status=state.status or "completed",
            current=current is not None and current.uid == state.uid,
        )

    def branch(self, state: StoredBranch) -> ContextBranch:
        return ContextBranch(
            **self._common(state),
            name=label(state),
            status=state.status or "abandoned",
            note_count=record_queries.count_in_scope(self.space.store, state.uid),
            current=scopes.branches(self.space).here == state.uid,
        )

    def project(self, state: StoredProject) -> Project:
        return Project(
            **self._common(state),
            name=label(state),
            prefix=state.prefix,
            folders=project_queries.folder_paths(self.space.store, state.uid),
            current=state.uid == self.space.project,
        )


@cache
def _plain_fields(record: str) -> list[Field[Any]]:
    """Return a record type's optional text and choice fields, which are copied unchanged into its items."""
    plain = (types.TEXT, types.LINE, types.IDENTIFIER, types.ACTOR, types.CHOICE)
    return [field for field in EDITABLE[record].values() if field.type in plain and not field.required]


def _time(moment: int | None) -> datetime | None:
    return None if moment is None else clock.to_datetime(moment)
