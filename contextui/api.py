"""The Python API: the everyday actions, over the same core as the app and the command line."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, Unpack

from contextui.errors import BadInput
from contextui.exchange import discovery, exporting, importing
from contextui.exchange.checkpoints import resuming
from contextui.exchange.discovery import Offer
from contextui.exchange.exporting import Export
from contextui.exchange.reading import open_source
from contextui.exchange.report import Report
from contextui.exchange.sync import addresses, syncing
from contextui.exchange.sync.syncing import Synced
from contextui.memory import (
    activity,
    branches,
    checkpoints,
    conflicts,
    deletion,
    edits,
    fields,
    issues,
    notes,
    plans,
    references,
    restoring,
    sessions,
    splitting,
    threads,
    undo,
    usage,
    value,
)
from contextui.memory.activity import Operation, Revision
from contextui.memory.branches import Merge
from contextui.memory.claims import Claim
from contextui.memory.differences import RecordChange
from contextui.memory.drift import review
from contextui.memory.drift.review import Drifted
from contextui.memory.issues import IssueOptions
from contextui.memory.items import Checkpoint, ContextBranch, Issue, Item, Note, Plan, Session, Thread
from contextui.memory.notes import NoteOptions
from contextui.memory.restoring import Restoration
from contextui.memory.resuming import Resumption
from contextui.memory.splitting import Split
from contextui.memory.value import Value
from contextui.memory.workspace import Workspace
from contextui.recall import briefing, causes, reranking, search, statistics
from contextui.recall.briefing import Briefing
from contextui.recall.causes import Step
from contextui.recall.search import Hit
from contextui.recall.statistics import Statistics
from contextui.recall.why import Why, explain
from contextui.store.backups import Backup
from contextui.workflows import claiming, closing, saving
from contextui.workflows.backing_up import back_up
from contextui.workflows.closing import Closing, Compaction
from contextui.workflows.status import Status, status

Ref = str | Item
"""A record, or its id, key, name or title."""
Refs = Ref | Sequence[Ref]


def open(
    path: str | os.PathLike[str] = ".",
    *,
    actor: str | None = None,
    session: str | None = None,
    home: str | os.PathLike[str] | None = None,
    keep_secrets: bool = False,
) -> "Memory":
    """The memory of the project that `path` is in. `home` is the store's folder, if not the user's own."""
    folder = None if home is None else Path(home).expanduser().absolute()
    return Memory(Workspace.open(Path(path), home=folder, actor=actor, session=session), keep_secrets=keep_secrets)


class Memory:
    """One project's memory. Each call reads git and the settings anew, and each write is one undo step."""

    def __init__(self, space: Workspace, *, keep_secrets: bool = False) -> None:
        self.notices: list[str] = []
        """What the last call had to say, such as that it masked a secret."""
        self._space = space
        self._keep_secrets = keep_secrets

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._space.store.close()

    def save(
        self, body: str, *, opens: Sequence[str] = (), closes: Refs = (), completes: Refs = (),
        **options: Unpack[NoteOptions],
    ) -> Note:  # fmt: skip
        """Save a note, or update the one with this `key`. It may also open and close threads, and close issues."""
        with self._call() as space:
            titles = fields.strings("threads to open", opens)
            return saving.save(
                space, body, opens=titles, closes=_all(closes), completes=_all(completes), **options
            ).note

    def notes(self, filter: str = "", *, limit: int | None = None) -> list[Note]:
        """Live notes, newest first."""
        with self._call() as space:
            return notes.listing(space, filter)[:limit]

    def search(
        self, text: str, *, limit: int | None = search.DEFAULT_LIMIT, all_projects: bool = False, deep: bool = False
    ) -> list[Hit]:
        """`deep` reranks the best with a cross-encoder, which is downloaded at its first use."""
        with self._call() as space:
            if deep:
                reranking.prepare(space)
            return search.search(space, text, limit=limit, all_projects=all_projects, deep=deep).hits

    def brief(
        self, task: str | None = None, *, budget: int | None = None, since: str | None = None, at: str | None = None
    ) -> Briefing:
        """With `at`, a git revision, as it stood when that commit was last HEAD."""
        with self._call() as space:
            return briefing.brief(space, task, budget=budget, since=since, at=at)

    def show(self, ref: Ref) -> Item:
        with self._call() as space:
            (item,) = references.show(space, [_one(ref)])
            usage.record_read(space, [item.uid])
            return item

    def chain(self, ref: Ref, *, stated: bool = False, all_projects: bool = False) -> list[Step]:
        """A note's causes, root first. `stated` leaves out the inferred ones."""
        with self._call() as space:
            note = causes.start(space, _one(ref))
            return causes.steps(space, causes.chain(space, note, stated=stated, all_projects=all_projects))

    def why(self, place: str | os.PathLike[str]) -> Why:
        """The decisions, dead ends and threads behind `PATH`, `PATH:LINE` or `PATH:FIRST-LAST`."""
        with self._call() as space:
            return explain(space, os.fspath(place))

    def dependents(self, ref: Ref, *, stated: bool = False, all_projects: bool = False) -> list[Step]:
        """Everything that depends on a note, in any project."""
        with self._call() as space:
            note = causes.start(space, _one(ref))
            return causes.steps(space, causes.dependents(space, note, stated=stated, all_projects=all_projects))

    def value(self, ref: Ref) -> Value:
        """A note's tier, and its value score with the reasons. Asking is not a read."""
        with self._call() as space:
            uid = causes.start(space, _one(ref)).uid
            return value.of(space, [uid])[uid]

    def stats(self, *, days: int = statistics.DAYS, top: int = statistics.VALUABLE) -> Statistics:
        with self._call() as space:
            return statistics.gather(space, days=days, top=top)

    def edit(self, ref: Ref, *, append: str | None = None, **values: Any) -> Item:
        """Set fields, named as on the record. An empty text clears one."""
        with self._call() as space:
            return edits.edit(space, _one(ref), values, append=append)

    def drift(self) -> list[Drifted]:
        """The notes whose cited code has changed, each with its diffs."""
        with self._call() as space:
            return review.explained(space, review.listing(space)[:])

    def confirm(self, refs: Refs) -> list[Note]:
        """Say that notes still hold for the code as it is now."""
        with self._call() as space:
            return review.confirm(space, _all(refs))

    def tag(self, refs: Refs, *, add: Sequence[str] = (), remove: Sequence[str] = ()) -> list[Item]:
        with self._call() as space:
            return edits.tag(space, _all(refs), add=add, remove=remove)

    def delete(self, refs: Refs) -> list[Item]:
        with self._call() as space:
            return deletion.delete(space, _all(refs))

    def undelete(self, refs: Refs) -> list[Item]:
        with self._call() as space:
            return deletion.undelete(space, _all(refs))

    def open_thread(self, title: str, *, watch: bool = False) -> Thread:
        with self._call() as space:
            return threads.open_thread(space, title, watch=watch)

    def close_thread(self, ref: Ref, answer: str | None = None) -> Thread:
        with self._call() as space:
            return threads.close(space, [_one(ref)], answer)[0]

    def threads(self, filter: str = "", *, state: str | None = None) -> list[Thread]:
        with self._call() as space:
            return threads.listing(space, filter, state)[:]

    def create_plan(self, title: str, body: str | None = None) -> Plan:
        """The nested list in the Markdown `body` becomes the plan's issues."""
        with self._call() as space:
            return plans.create_plan(space, title, body)

    def plans(self, filter: str = "") -> list[Plan]:
        with self._call() as space:
            return plans.listing(space, filter)[:]

    def create_issue(
        self, title: str, *, tags: Sequence[str] = (), parent: Ref | None = None, blocked_by: Refs = (),
        **options: Unpack[IssueOptions],
    ) -> Issue:  # fmt: skip
        """`parent` is an issue or a plan."""
        with self._call() as space:
            above = None if parent is None else _one(parent)
            return issues.create_issue(space, title, tags=tags, parent=above, blocked_by=_all(blocked_by), **options)

    def close_issue(self, ref: Ref, reason: str | None = None) -> Issue:
        with self._call() as space:
            return issues.set_status(space, [_one(ref)], "closed", reason)[0]

    def issues(self, filter: str = "", *, closed: bool = False, limit: int | None = None) -> list[Issue]:
        with self._call() as space:
            return issues.listing(space, filter, closed=closed)[:limit]

    def ready(self, filter: str = "", *, limit: int | None = None) -> list[Issue]:
        with self._call() as space:
            return issues.ready(space, filter)[:limit]

    def claim_next(self, filter: str = "", *, ttl: str | None = None) -> Issue:
        """Claim the first ready issue, or raise `NotFound`."""
        with self._call() as space:
            return claiming.claim_next(space, filter, ttl)

    def claim(self, what: Ref, *, ttl: str | None = None) -> Claim:
        with self._call() as space:
            return claiming.claim(space, _one(what), ttl)

    def release(self, what: Ref, *, force: bool = False) -> Claim:
        with self._call() as space:
            return claiming.release(space, _one(what), force=force)

    def create_checkpoint(
        self, name: str, *, notes: Refs = (), filter: str = "", summary: str | None = None,
        remaining: Sequence[str] = (),
    ) -> Checkpoint:  # fmt: skip
        """Freeze the notes named or matching; by default the session's, or else the project's."""
        with self._call() as space:
            work = fields.strings("remaining work", remaining)
            return checkpoints.create_checkpoint(
                space, name, notes=_all(notes), filter=filter, summary=summary, remaining=work
            )

    def checkpoints(self, filter: str = "") -> list[Checkpoint]:
        with self._call() as space:
            return checkpoints.listing(space, filter)[:]

    def diff(self, checkpoint: Ref, other: Ref | None = None) -> list[RecordChange]:
        """From a checkpoint to another, or to the present."""
        with self._call() as space:
            return checkpoints.diff(space, _one(checkpoint), None if other is None else _one(other))

    def split(self, checkpoint: Ref, parts: Mapping[str, str]) -> Split:
        """`parts` maps each new checkpoint's name to its filter."""
        with self._call() as space:
            return splitting.split(space, _one(checkpoint), [splitting.Part(*part) for part in parts.items()])

    def restore(
        self, checkpoint: Ref, *, filter: str = "", exact: bool = False, force: bool = False, dry_run: bool = False
    ) -> Restoration:
        with self._call() as space:
            return restoring.restore(space, _one(checkpoint), filter=filter, exact=exact, force=force, dry_run=dry_run)

    def resume(self, checkpoint: Ref | None = None) -> Resumption:
        with self._call() as space:
            return resuming.resume(space, None if checkpoint is None else _one(checkpoint))

    def export_checkpoint(self, checkpoint: Ref) -> Path:
        """Write it as a file in `.autodev/checkpoints`."""
        with self._call() as space:
            return Path(checkpoints.export(space, _one(checkpoint)).path)

    def wrap_up(self, summary: str | None = None, *, name: str | None = None, remaining: Sequence[str] = ()) -> Closing:
        """Save a progress note, tag and checkpoint the caller's notes, and pause the session."""
        with self._call() as space:
            return closing.wrap_up(space, summary, name=name, remaining=remaining)

    def handoff(self, summary: str | None = None, *, remaining: Sequence[str] = ()) -> Closing:
        """Wrap up and release the caller's claims. Its `text` is for the next agent."""
        with self._call() as space:
            return closing.handoff(space, summary, remaining=remaining)

    def compact(self, summary: str | None = None) -> Compaction:
        with self._call() as space:
            return closing.compact(space, summary)

    def status(self) -> Status:
        with self._call() as space:
            return status(space)

    def find_imports(self) -> list[Offer]:
        """Other tools' data in and around the project, each with a preview."""
        with self._call() as space:
            return discovery.offers(space)

    def import_data(self, format: str, path: str | os.PathLike[str] | None = None, *, dry_run: bool = False) -> Report:
        """Without a path, from the tool's usual place."""
        with self._call() as space:
            source = importing.usual_source(space, format) if path is None else open_source(os.fspath(path))
            return importing.run(space, format, source, dry_run=dry_run)

    def export(
        self, format: str = "contextui", path: str | os.PathLike[str] | None = None, *,
        all_projects: bool = False, force: bool = False,
    ) -> Export:  # fmt: skip
        """Without a path, under the format's usual name in the project's root."""
        with self._call() as space:
            target = None if path is None else os.fspath(path)
            return exporting.write(space, format, target, all_projects=all_projects, force=force)

    def backup(self, path: str | os.PathLike[str] | None = None) -> Backup:
        """Copy the whole store to a new file, or into a folder."""
        with self._call() as space:
            return back_up(space, path)

    def start_session(self, name: str, description: str | None = None, *, new: bool = False) -> Session:
        with self._call() as space:
            return sessions.start(space, name, description, new=new)

    def end_session(self) -> Session:
        with self._call() as space:
            return sessions.end(space)

    def start_branch(self, name: str, description: str | None = None) -> ContextBranch:
        with self._call() as space:
            return branches.start(space, name, description)

    def merge_branch(self, name: Ref | None = None) -> Merge:
        with self._call() as space:
            return branches.merge(space, None if name is None else _one(name))

    def abandon_branch(self, name: Ref | None = None, reason: str | None = None) -> ContextBranch:
        with self._call() as space:
            return branches.abandon(space, None if name is None else _one(name), reason)

    def branches(self) -> list[ContextBranch]:
        with self._call() as space:
            return list(branches.listing(space))

    def resolve(self, ref: Ref, keep: str | None = None, *, text: str | None = None) -> Item:
        with self._call() as space:
            return conflicts.resolve(space, _one(ref), keep, text=text)

    def sync(self, remote: str | None = None, *, join: bool = False) -> list[Synced]:
        """Pull from and push to one remote, or all."""
        with self._call() as space:
            return [syncing.sync(space, address, join=join) for address in addresses.find(space, remote)]

    def log(self, limit: int | None = None) -> list[Operation]:
        with self._call() as space:
            return activity.log(space, limit)

    def history(self, ref: Ref) -> list[Revision]:
        with self._call() as space:
            return activity.history(space, _one(ref))

    def undo(self, operation: str | None = None) -> Operation:
        """Take back an operation, named by its id; by default the caller's last."""
        with self._call() as space:
            return undo.undo(space, operation)

    def redo(self) -> Operation:
        with self._call() as space:
            return undo.redo(space)

    @contextmanager
    def _call(self) -> Iterator[Workspace]:
        space = self._space.fresh()
        space.keep_secrets = self._keep_secrets
        try:
            yield space
        finally:
            self.notices = space.take_notices()


def _one(ref: object) -> str:
    if isinstance(ref, Item):
        return ref.id
    if not isinstance(ref, str):
        raise BadInput(f"A reference is a record, or its id, key or title; not {type(ref).__name__}.")
    return ref


def _all(refs: Refs) -> list[str]:
    return [_one(ref) for ref in refs] if isinstance(refs, Sequence) and not isinstance(refs, str) else [_one(refs)]
