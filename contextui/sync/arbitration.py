"""Claiming and releasing in a project that has remotes.

The work is done in the store first, by the usual rules, and what it did to the claims is then put to the remote.
If a claim loses there, the winner's is copied and the work is done again: it then refuses, or picks other work.
"""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

from contextui.clock import MINUTE, SECOND
from contextui.core import claim_losses, claims
from contextui.core.workspace import Workspace
from contextui.errors import Action, Conflict, ContextuiError, NextStep
from contextui.store import meta_keys
from contextui.sync import addresses, engine, leases
from contextui.sync.leases import Leases, Row
from contextui.sync.remote import Arbiter, RemoteError, Unreachable

T = TypeVar("T")

_ATTEMPTS = 50
_RENEWAL_INTERVAL = 15 * SECOND
_RETRY_INTERVAL = 5 * MINUTE
_RENEWAL_TIMEOUT = 3.0
"""Seconds. Clients give the hook before an edit five."""
_OWN_LIFETIMES = "SELECT ttl FROM claim WHERE project = ? AND instance = ?"


def claiming(space: Workspace, work: Callable[[], T]) -> T:
    if not (address := leases.deciding(space)):
        result = work()
        space.notices.add("This claim is local: a git remote cannot tell other machines of it.")
        return result
    with engine.connected(space, address) as remote:
        assert isinstance(remote, Arbiter)
        book = Leases(space, remote)
        for _ in range(_ATTEMPTS):
            try:
                engine.exchange(space, address, remote, push=False)  # Else we might take what another has closed.
            except Unreachable:
                result = _recorded(space, work)[0]
                break
            result, before, after = _recorded(space, work)
            try:
                if _is_granted(space, book, before, after):
                    return result
            except Unreachable:
                break
        else:
            raise Conflict("Others kept claiming the same work first. Nothing was claimed; try again.")
    space.notices.add(f"This claim is local: {address.name} cannot be reached. The next sync asks for it there.")
    return result


@contextmanager
def releasing(space: Workspace, patience: float | None = None) -> Iterator[None]:
    """The claims that the block ends are ended at the remote too, if that takes no more than `patience` seconds."""
    address, before = leases.deciding(space), leases.rows(space)
    yield
    if not address or not (ended := leases.lacking(before, leases.rows(space))):
        return
    held = [(row.subject, leases.holder(space, row)) for row in ended]

    def tell() -> None:
        with closing(space.store), closing(addresses.connect(space, address)) as remote:
            assert isinstance(remote, Arbiter)
            for subject, holder in held:
                remote.release(subject, holder)

    if not _finishes(tell, patience):
        outcome = "The next sync does that" if all(row.is_ours for row in ended) else "Release it again once it can"
        space.notices.add(f"This release is local: {address.name} could not be told. {outcome}.")


def refresh(space: Workspace) -> None:
    """Learn who holds what, if the remote can be reached."""
    if address := leases.deciding(space):
        with suppress(RemoteError):
            engine.sync(space, address, push=False)


def renew(space: Workspace) -> None:
    """Extend the leases of claims that work has extended here, and learn which were lost. Most calls do nothing."""
    if not (address := leases.deciding(space)) or not _take_turn(space):
        return
    own = [row for row in leases.rows(space).values() if row.instance == space.actor.instance]
    granted = leases.grants(space)
    has_lapsed = any(granted.get(row.subject, 0) <= space.now() for row in own)
    apart = space.fresh()

    def settle() -> None:
        with closing(apart.store), engine.connected(apart, address) as remote:
            assert isinstance(remote, Arbiter)
            if has_lapsed:  # Another may have taken the issue and closed it meanwhile.
                engine.exchange(apart, address, remote, push=False)
            else:
                Leases(apart, remote).settle()

    if not _finishes(settle, _RENEWAL_TIMEOUT) and own:
        space.notices.add(
            f"Your claims could not be renewed at {address.name}, where they may lapse.",
            NextStep("That is tried again as you work; {} shows the cause.", Action("sync")),
        )
        with space.store.transaction(claim_losses.LOCK_TIMEOUT, durable=False):
            space.store.set_meta(_last_renewal(space), json.dumps([space.now(), _RETRY_INTERVAL]))


def _take_turn(space: Workspace) -> bool:
    """Whether a renewal is due. If so the attempt is recorded, so that other processes do not repeat it."""
    last, interval = json.loads(space.store.get_meta(_last_renewal(space)) or "[0, 0]")
    lifetimes = space.store.column(_OWN_LIFETIMES, [space.project, space.actor.instance])
    if 0 <= space.now() - last < min(
        [interval, *(ttl // 10 for ttl in lifetimes)]
    ) and not claim_losses.is_remote_behind(space):
        return False
    with space.store.transaction(claim_losses.LOCK_TIMEOUT, durable=False):
        space.store.set_meta(claim_losses.UNTOLD, None)
        space.store.set_meta(_last_renewal(space), json.dumps([space.now(), _RENEWAL_INTERVAL]))
    return True


def _last_renewal(space: Workspace) -> str:
    return meta_keys.RENEWED + space.project


def _recorded(space: Workspace, work: Callable[[], T]) -> tuple[T, dict[str, Row], dict[str, Row]]:
    with space.action("claim"):
        before = leases.rows(space)
        result = work()
        after = leases.rows(space)
        leases.note_grants(space, {row.subject: 0 for row in leases.lacking(after, before)})
    return result, before, after


def _is_granted(space: Workspace, book: Leases, before: dict[str, Row], after: dict[str, Row]) -> bool:
    """All that is new, or none of it. They are asked for in one order, so that two askers cannot both lose."""
    new = sorted(leases.lacking(after, before))
    won: list[Row] = []
    try:
        for row in new:
            if book.ask_for(row):
                break
            won.append(row)
        else:
            renewed = (row for row in after.values() if row not in new and row != before[row.subject])
            if not any(book.ask_for(row) for row in renewed):
                return True
    except Unreachable:
        raise
    except RemoteError:
        claims.drop_refused(space, [row.subject for row in new])
        raise
    claims.drop_refused(space, [row.subject for row in new])
    with suppress(Unreachable):  # Then the next attempt is an offline one.
        for row in won:
            book.give_up(row)
    return False


def _finishes(work: Callable[[], object], seconds: float | None) -> bool:
    """Whether `work` succeeds within the timeout. It runs on a thread, which is abandoned after that."""
    succeeded = threading.Event()

    def run() -> None:
        with suppress(ContextuiError):
            work()
            succeeded.set()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    return succeeded.is_set()
