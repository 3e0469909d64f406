"""Turning stored records into items, with a fixed number of queries however many there are."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, cached_property
from typing import Any, TypeVar, overload

from contextui import clock
from contextui.core import checkpoint_contents, commits, drift, folders, issue_trees, scopes
from contextui.core.workspace import Workspace
from contextui.model import citations, vocabulary
from contextui.model import fields as types
from contextui.model.fields import Field
from contextui.model.items import (
    Checkpoint,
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
from contextui.model.records import EDITABLE, StoredCheckpoint, StoredRecord
from contextui.model.vocabulary import ISSUE_LINKS, NORMAL, PRIORITIES
from contextui.store import conditions, records, text_conflicts
from contextui.store.conditions import Sql
from contextui.store.models import Claim, Record, each
from contextui.text import lead

T = TypeVar("T", bound=Item)
_POINTERS = ("session", "parent", "plan", "superseded_by", "caused_by", "previous")
_BATCH = 500


class Listing(Sequence[T]):
    """The result of a query: its length is known at once, and items are loaded as they are looked at."""

    def __init__(self, space: Workspace, sort: type[T], uids: list[str]) -> None:
        self.uids = uids
        self._space = space
        self._sort = sort

    @classmethod
    def of(cls, space: Workspace, sort: type[T], condition: Sql, *order: Sql) -> "Listing[T]":
        """Newest first, unless an order is given."""
        return cls(space, sort, conditions.select_uids(space.store, condition, *order))

    def __len__(self) -> int:
        return len(self.uids)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, int):
            return load(self._space, self._sort, self.uids[index])
        return load_all(self._space, self._sort, self.uids[index])

    def __iter__(self) -> Iterator[T]:
        for start in range(0, len(self), _BATCH):
            yield from self[start : start + _BATCH]


def load(space: Workspace, sort: type[T], uid: str) -> T:
    return load_all(space, sort, [uid])[0]


def load_all(space: Workspace, sort: type[T], uids: Iterable[str]) -> list[T]:
    uids = list(uids)
    states = {state.uid: state for state in records.where(space.store, "uid", *uids, without=vocabulary.HOLDS)}
    return describe(space, sort, [states[uid] for uid in uids])


def describe(space: Workspace, sort: type[T], states: Sequence[StoredRecord]) -> list[T]:
    """Items for states, which may be past ones."""
    batch = _Batch(space, states)
    items = [_BUILDERS[state.record](batch, state) for state in states]
    return [item for item in items if isinstance(item, sort)]


def label(state: StoredRecord) -> str:
    """A record's title or, for a note, its lead."""
    if state.get("gone") == "purged":
        return "(purged)"
    return str(state.get("title") or lead(state.get("body", "")))


class _Batch:
    """Builds items. What they need from other rows is fetched once, when the first of them needs it."""

    def __init__(self, space: Workspace, states: Sequence[StoredRecord]) -> None:
        self.space = space
        self.states = states
        self.now = space.now()

    def _uids(self, record: str) -> list[str]:
        return [state.uid for state in self.states if state.record == record]

    def _columns(self, record: str, *columns: Sql) -> dict[str, Any]:
        query = Record.select(Record.uid, *columns).where(Record.uid.in_(each(self._uids(record))))
        return {uid: values for uid, *values in self.space.store.run(query)}

    @cached_property
    def _ids(self) -> dict[str, str]:
        """The handles of the live records that the batch points to."""
        uids = {state.get(name) for state in self.states for name in _POINTERS} - {None}
        uids.update(uid for s in self.states if s.record == "issue" for k in ISSUE_LINKS for uid in s.members(k))
        if not uids:
            return {}
        query = Record.select(Record.uid, Record.handle).where(Record.uid.in_(each(uids)), Record.deleted_at.is_null())
        return dict(self.space.store.run(query))

    @cached_property
    def _lifetimes(self) -> dict[str, int]:
        return conditions.lifetimes(self.space)

    @cached_property
    def _verdicts(self) -> dict[tuple[str, str], citations.Verdict]:
        citing = [state.uid for state in self.states if state.n is not None and state.members("cites")]
        return {(one.note, one.citation): one for one in drift.check(self.space, citing)} if citing else {}

    @cached_property
    def _drifted(self) -> set[str]:
        return {one.note for one in drift.flagged(self.space, self._verdicts.values())}

    def _files(self, state: StoredRecord) -> list[str]:
        """Under their present names and line numbers."""
        verdicts = {target: self._verdicts.get((state.uid, target)) for target in state.members("cites")}
        return sorted({verdict.place if verdict else target for target, verdict in verdicts.items()})

    @cached_property
    def _owners(self) -> dict[str, StoredRecord]:
        return scopes.owners(self.space, list(self.states))

    @cached_property
    def _disputed(self) -> set[str]:
        return text_conflicts.conflicted_records(self.space.store)

    @cached_property
    def _rivals(self) -> dict[str, str]:
        return scopes.conflicting_ids(self.space)

    @cached_property
    def _standing(self) -> tuple[dict[str, str], set[str]]:
        own = (state for state in self.states if state.record == "note" and state.project == self.space.project)
        return commits.successors_and_unmerged(self.space, (state.get("commit") for state in own))

    @cached_property
    def _thread_states(self) -> dict[str, Any]:
        return self._columns("thread", conditions.thread_state(self.space))

    @cached_property
    def _issue_statuses(self) -> dict[str, Any]:
        space = self.space
        holder = conditions.claim_field(space, Claim.actor)
        return self._columns(
            "issue", conditions.issue_status(space), conditions.work_state(space), holder, conditions.blockers()
        )

    @cached_property
    def _plans(self) -> dict[str, tuple[issue_trees.Node, Issue | None]]:
        grown = issue_trees.load(self.space, self._uids("plan"))
        leaves = {tree.uid: leaf.uid for tree in grown if (leaf := tree.next_leaf())}
        issues = dict(zip(leaves, load_all(self.space, Issue, leaves.values()), strict=True))
        return {tree.uid: (tree, issues.get(tree.uid)) for tree in grown}

    def _common(self, state: StoredRecord) -> dict[str, Any]:
        return {
            "id": state.handle,
            "record": state.record,
            "title": label(state),
            "tags": [tag for _, tag in sorted(state.members("tag").items())],
            "actor": state.get("actor", "system"),
            "session": self._ids.get(state.get("session")),
            "branch": state.get("branch"),
            "commit": state.get("commit"),
            "created_at": clock.to_datetime(state.get("created_at")),
            "updated_at": clock.to_datetime(state.get("updated_at")),
            "deleted": not state.live,
            "uid": state.uid,
            "project_uid": state.project,
            "version": state.heads,
            **{field.name: state.fields.get(field.stored_as) for field in _plain_fields(state.record)},
        }

    def note(self, state: StoredRecord) -> Note:
        kind = state.get("kind", "note")
        lifetime = conditions.lifetime(state.fields, self._lifetimes)
        expiry = state.get("touched_at") + lifetime if lifetime else None
        owner = self._owners.get(state.get("scope"))
        commit = state.get("commit")
        common = self._common(state)
        successors, unmerged = self._standing
        common["commit"] = successors.get(commit, commit)
        return Note(
            **common,
            original_commit=commit,
            unmerged=state.project == self.space.project and state.get("branch") in unmerged,
            body=state.get("body", ""),
            kind=kind,
            priority=PRIORITIES[state.get("priority", NORMAL)],
            pinned=bool(state.get("pinned")),
            scope=owner.record if owner else "project",
            context_branch=owner.get("title") if owner and owner.record == "branch" else None,
            abandoned=owner is not None and owner.get("status") == "abandoned",
            disputed=state.n is not None and state.uid in self._disputed,
            conflicts_with=self._rivals.get(state.uid) if state.n is not None else None,
            metadata=state.get("metadata", {}),
            files=self._files(state),
            caused_by=self._ids.get(state.get("caused_by")),
            superseded_by=self._ids.get(state.get("superseded_by")),
            ttl=clock.exact_lifetime(state.get("ttl")) if "ttl" in state.fields else None,
            saved_at=clock.to_datetime(state.get("touched_at")),
            expires_at=_time(expiry),
            expired=expiry is not None and expiry <= self.now,
            drifted=state.n is not None and state.uid in self._drifted,
        )

    def thread(self, state: StoredRecord) -> Thread:
        (shown,) = self._thread_states[state.uid]
        watching = state.get("kind") == "watch" and state.get("status") == "open"
        watch_for = clock.parse_duration(self.space.settings["threads.watch_for"])
        return Thread(
            **self._common(state),
            kind=state.get("kind", "open"),
            state=shown,
            touched_at=clock.to_datetime(state.get("touched_at")),
            expires_at=_time(state.get("touched_at") + watch_for if watching else None),
        )

    def issue(self, state: StoredRecord) -> Issue:
        status, work_state, holder, blockers = self._issue_statuses[state.uid]
        links: dict[str, Any] = {
            kind: sorted(self._ids[uid] for uid in state.members(kind) if uid in self._ids) for kind in ISSUE_LINKS
        }
        return Issue(
            **self._common(state),
            **links,
            type=state.get("kind", "task"),
            external_id=state.external_id,
            status=status or "closed",
            deferred_until=_time(state.get("deferred_until") if state.get("status") == "deferred" else None),
            waits_for=sorted(json.loads(blockers)),
            work_state=work_state or "closed",
            priority=PRIORITIES[state.get("priority", NORMAL)],
            parent=self._ids.get(state.get("parent")),
            plan=self._ids.get(state.get("plan")),
            claimed_by=holder,
            closed_at=_time(state.get("closed_at")),
            metadata=state.get("metadata", {}),
        )

    def plan(self, state: StoredRecord) -> Plan:
        tree, upcoming = self._plans[state.uid]
        return Plan(
            **self._common(state),
            status=tree.status or "cancelled",
            done=tree.done,
            total=tree.total,
            next=upcoming,
        )

    def checkpoint(self, state: StoredRecord) -> Checkpoint:
        store = self.space.store
        sections = checkpoint_contents.sections(store, StoredCheckpoint.of(state))
        drafted: dict[str, Any] = {
            "summary": sections.summary,
            "decisions": sections.decisions,
            "remarks": sections.remarks,
        }
        drafted["status"] = state.status
        return Checkpoint(
            **self._common(state) | drafted,
            name=label(state),
            remaining=[text for text, _ in sections.remaining],
            note_count=checkpoint_contents.note_count(store, StoredCheckpoint.of(state)),
            duration_seconds=state.get("duration_seconds"),
            previous=self._ids.get(state.get("previous")),
            split_from=self._ids.get(state.get("parent")),
            automatic=bool(state.get("automatic")),
            git=WorktreeState.of(state.get("git", {})),
        )

    def session(self, state: StoredRecord) -> Session:
        current = self.space.session()
        return Session(
            **self._common(state),
            name=label(state),
            status=state.get("status", "completed"),
            current=current is not None and current.uid == state.uid,
        )

    def branch(self, state: StoredRecord) -> ContextBranch:
        count = "SELECT count(*) FROM record WHERE scope = ? AND deleted_at IS NULL"
        return ContextBranch(
            **self._common(state),
            name=label(state),
            status=state.get("status", "abandoned"),
            note_count=self.space.store.value(count, [state.uid]),
            current=scopes.branches(self.space).here == state.uid,
        )

    def project(self, state: StoredRecord) -> Project:
        return Project(
            **self._common(state),
            name=label(state),
            prefix=state.get("prefix"),
            folders=folders.paths_of(self.space.store, state.uid),
            current=state.uid == self.space.project,
        )


_BUILDERS: dict[str, Callable[[_Batch, StoredRecord], Item]] = {
    "note": _Batch.note,
    "thread": _Batch.thread,
    "issue": _Batch.issue,
    "plan": _Batch.plan,
    "checkpoint": _Batch.checkpoint,
    "session": _Batch.session,
    "branch": _Batch.branch,
    "project": _Batch.project,
}


@cache
def _plain_fields(record: str) -> list[Field[Any]]:
    """Return the optional texts and choices of a type of record, which its item shows just as they are stored."""
    plain = (types.TEXT, types.LINE, types.IDENTIFIER, types.CHOICE)
    return [field for field in EDITABLE[record].values() if field.type in plain and not field.required]


def _time(moment: int | None) -> datetime | None:
    return None if moment is None else clock.to_datetime(moment)
