"""Push and pull. Each side says how far it has each stream, and only what lies beyond that travels."""

import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import Any

from contextui.clock import to_datetime
from contextui.core import conflicts, projects, purges
from contextui.core.merge_report import describe_merge
from contextui.core.workspace import Workspace
from contextui.errors import Action, Conflict, ContextuiError, NextStep, Option, StoreError
from contextui.git.commits import is_shallow
from contextui.git.location import has_any_commit, remote_urls
from contextui.model.vocabulary import Progress
from contextui.store import ingest, operations, purge, records, validation
from contextui.store.ingest import Ingested, Receiver
from contextui.store.operations import Operation, Positions
from contextui.sync import addresses, leases
from contextui.sync.addresses import Address, has_had_another
from contextui.sync.remote import Arbiter, Remote, RemoteError, Rewritable, Unreachable
from contextui.text import fold, quoted

_CHANGES_A_BATCH = 2000


@dataclass(frozen=True)
class Standing:
    """How a project stands to a remote, as of the last contact."""

    name: str
    url: str
    ahead: int
    behind: int
    synced_at: datetime | None


@dataclass
class Synced:
    remote: str
    pulled: int = 0
    pushed: int = 0
    mended: list[str] = field(default_factory=list)
    """What the merge had to settle, as sentences."""


def sync_all(space: Workspace, name: str | None, *, progress: Progress | None = None, **options: bool) -> list[Synced]:
    """With the named remote, or with each. One that fails does not keep the others waiting."""
    done, failures = [], []
    for address in addresses.find(space, name):
        try:
            done.append(sync(space, address, progress=progress, **options))
        except ContextuiError as error:
            failures.append(error)
    if failures:
        others = [f"{one.remote} was done." for one in done]
        raise type(failures[0])(" ".join([*map(str, failures), *others]))
    return done


def sync(
    space: Workspace,
    address: Address,
    *,
    pull: bool = True,
    push: bool = True,
    join: bool = False,
    progress: Progress | None = None,
) -> Synced:
    """Each batch is whole or not at all, so one that is interrupted goes on from there next time."""
    with connected(space, address) as remote:
        return exchange(space, address, remote, pull=pull, push=push, join=join, progress=progress)


def exchange(
    space: Workspace, address: Address, remote: Remote, *, pull: bool = True, push: bool = True,
    join: bool = False, progress: Progress | None = None,
) -> Synced:  # fmt: skip
    """A sync with a remote that is open already."""
    done, store = Synced(address.name), space.store
    theirs = _checked_positions(remote.positions())
    ours = operations.positions(store, space.project)
    is_joining = bool(theirs) and not theirs.keys() & ours.keys()
    agreed = operations.agreed_positions(store, space.project, address.name) if _last_contact(space, address)[0] else {}
    agreed = operations.common_positions(agreed, both := operations.common_positions(ours, theirs))
    # Beyond that, a copy of a store may have given other operations the same numbers, so those are fetched again.
    is_doubtful = agreed != both
    intake = Receiver(store, space.project)
    unwanted = {} if pull or is_joining else {name: last for name, last in theirs.items() if name not in ours}
    batches = _checked_batches(address, intake, remote.fetch(agreed | unwanted))
    if is_joining and not join:
        batches = _check_same_repository(space, address, batches)
    projects.rejoin(space, is_known_there=bool(theirs) and not is_joining)
    if not theirs:
        outcome = "so this starts a new project there" if push else "so there was nothing to pull"
        space.notices.add(f"{address.name} held nothing, {outcome}. If you meant to join others, check its URL.")
    synced_at = None
    try:
        total = operations.distance(ours, theirs) if pull else 0
        for batch in batches if total or is_doubtful else ():
            wanted = [one for one in batch if pull or one["sequence"] <= ours.get(operations.stream_of(one), 0)]
            _refuse_if_elsewhere(space, wanted)
            _record_arrivals(space, intake.take_in(wanted), done)
            # Others may have pushed since we asked, and what came from there need not go back.
            theirs |= {name: max(last, theirs.get(name, 0)) for name, last in operations.positions_of(batch).items()}
            if progress and total:
                progress(f"Pulling from {address.name}", min(done.pulled, total), total)
        if pull:
            _record_arrivals(space, list(ingest.retry_quarantined(store, space.project)), done)
        agreed = operations.common_positions(operations.positions(store, space.project), theirs)
        if push:
            _push(space, remote, theirs, agreed, done, progress)
            if isinstance(remote, Rewritable):
                remote.erase_purged()
        synced_at = space.now()
    finally:
        _save_contact(space, address, theirs, synced_at, agreed)
        for problem in intake.problems:
            space.notices.add(problem)
        purge.finish(space.store)
    if is_joining and done.pulled and (project := records.get(space.store, space.project)):
        space.notices.add(
            f"Joined the project {quoted(project.get('title'))}. What was saved here before is part of it."
        )
    if isinstance(remote, Arbiter) and address == leases.deciding(space):
        try:
            leases.Leases(space, remote).settle(has_pushed=push, brought_news=pull and done.pushed > 0)
        except Unreachable:
            raise
        except RemoteError as refusal:  # Someone who may only read has pulled all the same.
            space.notices.add(f"Claims made here stay local. {address.censored(str(refusal))}")
    return done


def check(space: Workspace, address: Address) -> Standing:
    """Ask the remote how far it is, and exchange nothing."""
    with connected(space, address) as remote:
        _save_contact(space, address, _checked_positions(remote.positions()))
    return standing(space, address)


def standing(space: Workspace, address: Address) -> Standing:
    theirs, synced_at = _last_contact(space, address)
    ours = operations.positions(space.store, space.project)
    ahead, behind = operations.distance(theirs, ours), operations.distance(ours, theirs)
    return Standing(address.name, address.shown, ahead, behind, to_datetime(synced_at) if synced_at else None)


@contextmanager
def connected(space: Workspace, address: Address) -> Iterator[Remote]:
    try:
        with closing(addresses.connect(space, address)) as remote:
            yield remote
    except RemoteError as error:
        raise type(error)(address.censored(error.message)) from None


def _checked_batches(address: Address, intake: Receiver, fetched: Iterator[list[Any]]) -> Iterator[list[Operation]]:
    try:
        yield from map(intake.checked, fetched)
    except validation.TooNew as fault:
        raise RemoteError(f"An operation at {address.name} cannot be used yet. {fault} Nothing is lost.") from None


def _refuse_if_elsewhere(space: Workspace, batch: list[Operation]) -> None:
    elsewhere = {*ingest.projects_of(space.store, batch).values()} - {space.project}
    for other in records.where(space.store, "uid", *elsewhere):
        raise Conflict(
            f"This store has that remote's project already, as {quoted(other.get('title'))}.",
            NextStep("Give this folder to it with {}.", Action("project.link", other.handle)),
        )


def _record_arrivals(space: Workspace, some: list[Ingested], done: Synced) -> None:
    purge.journal_copies(space.store)
    conflicts.merge_duplicates(space)
    for arrival in some:
        purges.erase_from_files(space, arrival.erased)
        done.pulled += len(arrival.operations)
        done.mended += [f"{state.handle}: {reason}." for state, reason in describe_merge(space, arrival)]


def _push(
    space: Workspace, remote: Remote, theirs: Positions, agreed: Positions, done: Synced, progress: Progress | None
) -> None:
    """`theirs` and `agreed` are moved on as batches are accepted."""
    numbers = operations.numbers_after(space.store, space.project, theirs)
    was_overtaken = False
    for batch in _batches(operations.read(space.store, numbers)):
        sent, problems = zip(*map(ingest.prepare_to_send, batch), strict=True)
        was_overtaken |= bool(remote.send(list(sent)))
        theirs |= operations.positions_of(sent)
        if not was_overtaken:
            agreed |= operations.positions_of(sent)
        done.pushed += len(sent)
        for problem in filter(None, problems):
            space.notices.add(problem)
        if progress:
            progress(f"Pushing to {done.remote}", done.pushed, len(numbers))


def _batches(stream: Iterator[Operation]) -> Iterator[list[Operation]]:
    batch: list[Operation] = []
    size = 0
    for operation in stream:
        if batch and size + len(operation["changes"]) > _CHANGES_A_BATCH:
            yield batch
            batch, size = [], 0
        batch.append(operation)
        size += len(operation["changes"]) or 1
    if batch:
        yield batch


def _checked_positions(positions: Positions) -> Positions:
    if not validation.are_positions(positions):
        raise RemoteError("The remote's account of what it has makes no sense. Check that its URL is right.")
    return dict(positions)


def _last_contact(space: Workspace, address: Address) -> tuple[Positions, int | None]:
    positions, synced_at = json.loads(space.store.get_meta(addresses.contact_name(space, address)) or "[{}, null]")
    return positions, synced_at


def _save_contact(
    space: Workspace, address: Address, theirs: Positions, synced_at: int | None = None, agreed: Positions | None = None
) -> None:
    with suppress(StoreError), space.store.transaction(timeout=1, durable=False):
        earlier, last_synced_at = _last_contact(space, address)
        synced_at = synced_at or last_synced_at
        if agreed is not None or not earlier:
            operations.set_agreed_positions(space.store, space.project, address.name, agreed or {})
        space.store.set_meta(addresses.contact_name(space, address), json.dumps([theirs, synced_at]))


def _check_same_repository(
    space: Workspace, address: Address, batches: Iterator[list[Operation]]
) -> Iterator[list[Operation]]:
    """The same batches, unless they were made at commits, and at none that this repository has.

    A shallow clone or a folder outside git cannot tell, so there a project of the same name will do.
    """
    here, remotes = space.location, remote_urls(space.directory)
    # A repository's own remote is trusted, unless the project was shared elsewhere: then the remote may have moved.
    if address.url in (f"git+{name}" for name in remotes) and not has_had_another(space, address):
        return batches
    names = set() if here.commit and not is_shallow(here.directory) else _local_names(space, *remotes.values())
    read, has_commits = [], False
    for batch in batches:
        read.append(batch)
        commits = {one["commit"] for one in batch if one["commit"]}
        if has_any_commit(here.directory, commits) or names.intersection(_project_names(batch)):
            return chain(read, batches)
        has_commits |= bool(commits)
    if has_commits:
        raise Conflict(
            f"Nothing that {address.name} holds was saved at a commit that is here, so it may be another "
            "project's, and nothing was exchanged.",
            NextStep(
                "Check its URL and `git fetch`, or merge the two for good with {}.",
                Action("sync", address.name, Option("join")),
            ),
        )
    return iter(read)


def _local_names(space: Workspace, *urls: str) -> set[str]:
    last_parts = (re.split(r"[/:\\]", url.rstrip("/"))[-1].removesuffix(".git") for url in urls)
    return {fold(name) for name in (space.anchor.name, *last_parts)}


def _project_names(batch: list[Operation]) -> Iterator[str]:
    for operation in batch:
        own = (change["fields"] for change in operation["changes"] if change["record"] == operation["origin"])
        yield from (fold(fields["title"]) for fields in own if fields.get("title"))
