"""Push and pull. Each side says how far it has each stream, and only what lies beyond that travels."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

from contextui.clock import to_datetime
from contextui.errors import Conflict, ContextuiError, StoreError
from contextui.exchange.merges import accounted
from contextui.exchange.report import Progress
from contextui.exchange.sync import addresses, joining, leases
from contextui.exchange.sync.addresses import Address
from contextui.exchange.sync.remote import Arbiter, Remote, RemoteError, Unreachable
from contextui.memory.workspace import Workspace
from contextui.store import arrivals, erasure, operations, records, validation
from contextui.store.operations import Operation, Positions
from contextui.text import quoted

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
    done = Synced(address.name)
    theirs = _checked(remote.positions())
    ours = operations.positions(space.store, space.project)
    is_joining = bool(theirs) and not theirs.keys() & ours.keys()
    batches = _fetched(address, remote, ours)
    if is_joining and not join:
        batches = joining.vetted(space, address, batches)
    if not theirs:
        outcome = "so this starts a new project there" if push else "so there was nothing to pull"
        space.notice(f"{address.name} held nothing, {outcome}. If you meant to join others, check its URL.")
    synced_at = None
    try:
        if pull and (total := operations.distance(ours, theirs)):
            for batch in batches:
                _take_in(space, batch, done)
                # Others may have pushed since we asked, and what came from there need not go back.
                theirs |= {name: max(last, theirs.get(name, 0)) for name, last in operations.reach(batch).items()}
                if progress:
                    progress(f"Pulling from {address.name}", done.pulled, total)
        if push:
            numbers = operations.beyond(space.store, space.project, theirs)
            for sent in _batches(operations.read(space.store, numbers)):
                remote.send(sent)
                theirs |= operations.reach(sent)
                done.pushed += len(sent)
                if progress:
                    progress(f"Pushing to {address.name}", done.pushed, len(numbers))
        synced_at = space.now()
    finally:
        _remember(space, address, theirs, synced_at)
        erasure.finish(space.store)
    if is_joining and done.pulled and (project := records.get(space.store, space.project)):
        space.notice(f"Joined the project {quoted(project.get('title'))}. What was saved here before is part of it.")
    if isinstance(remote, Arbiter) and address == leases.deciding(space):
        try:
            leases.Leases(space, remote).settle(has_pushed=push, brought_news=pull and done.pushed > 0)
        except Unreachable:
            raise
        except RemoteError as refusal:  # Someone who may only read has pulled all the same.
            space.notice(f"Claims made here stay local. {address.censored(str(refusal))}")
    return done


def check(space: Workspace, address: Address) -> Standing:
    """Ask the remote how far it is, and exchange nothing."""
    with connected(space, address) as remote:
        _remember(space, address, _checked(remote.positions()))
    return standing(space, address)


def standing(space: Workspace, address: Address) -> Standing:
    theirs, synced_at = _recalled(space, address)
    ours = operations.positions(space.store, space.project)
    ahead, behind = operations.distance(theirs, ours), operations.distance(ours, theirs)
    return Standing(address.name, address.shown, ahead, behind, to_datetime(synced_at) if synced_at else None)


@contextmanager
def connected(space: Workspace, address: Address) -> Iterator[Remote]:
    try:
        with closing(addresses.connect(space, address)) as remote:
            yield remote
    except RemoteError as error:
        raise type(error)(address.censored(str(error))) from None


def _fetched(address: Address, remote: Remote, known: Positions) -> Iterator[list[Operation]]:
    for batch in remote.fetch(known):
        try:
            yield [validation.checked(one) for one in batch]
        except validation.Invalid as fault:
            raise RemoteError(
                f"{address.name} sent an operation that cannot be used, so it was not taken in. {fault} "
                "If the remote is damaged, push to a new one from a store that is up to date."
            ) from None


def _take_in(space: Workspace, checked: list[Operation], done: Synced) -> None:
    with space.store.writing():
        elsewhere = {*arrivals.homes(space.store, checked).values()} - {space.project}
        for other in records.where(space.store, "uid", *elsewhere):
            raise Conflict(
                f"This store has that remote's project already, as {quoted(other.get('title'))}. "
                f"Give this folder to it with `contextui project link {other.handle}`."
            )
        arrival = arrivals.take_in(space.store, space.project, checked)
    done.pulled += len(arrival.operations)
    done.mended += [f"{state.handle}: {reason}." for state, reason in accounted(space, arrival)]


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


def _checked(positions: Positions) -> Positions:
    if not validation.are_positions(positions):
        raise RemoteError("The remote's account of what it has makes no sense. Check that its URL is right.")
    return dict(positions)


def _recalled(space: Workspace, address: Address) -> tuple[Positions, int | None]:
    positions, synced_at = json.loads(space.store.recall(addresses.contact_name(space, address)) or "[{}, null]")
    return positions, synced_at


def _remember(space: Workspace, address: Address, theirs: Positions, synced_at: int | None = None) -> None:
    with suppress(StoreError), space.store.writing(patience=1, durable=False):
        synced_at = synced_at or _recalled(space, address)[1]
        space.store.remember(addresses.contact_name(space, address), json.dumps([theirs, synced_at]))
