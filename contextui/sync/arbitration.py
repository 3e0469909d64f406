"""Claiming, releasing and renewing in a project that has remotes.

A claim is made in the store first, by the usual rules, and then requested at the remote as a lease. If another machine
holds the lease, that machine's claim is copied into the store and the local step runs again, which then fails or picks
other work.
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
from contextui.store import claim_queries, meta_keys
from contextui.sync import engine, leases, remotes
from contextui.sync.leases import ClaimRow, Leases
from contextui.sync.remotes import Arbiter, RemoteError, Unreachable

T = TypeVar("T")

_RENEWAL_INTERVAL = 15 * SECOND
_RETRY_INTERVAL = 5 * MINUTE
"""The wait after a failed renewal, so that an unreachable remote does not slow down every command."""
_RENEWAL_TIMEOUT = 3.0
"""In seconds. Renewal runs in the hook before an edit, which agent clients stop after five seconds."""


def claiming(space: Workspace, work: Callable[[], T]) -> T:
    """Run `work`, which makes claims, and repeat it until the remote grants those claims.

    If the remote cannot be reached, or all remotes are git remotes, the claims stay local and a notice says so.
    """
    if not (address := leases.arbiter_address(space)):
        result = work()
        space.notices.add("This claim is local: a git remote cannot tell other machines of it.")
        return result
    with engine.connected(space, address) as remote:
        assert isinstance(remote, Arbiter)
        remote_leases = Leases(space, remote)
        for _ in range(leases.MAX_ATTEMPTS):
            try:
                engine.exchange(space, address, remote, push=False)  # Another machine may have closed the issue.
            except Unreachable:
                result = _run_locally(space, work)[0]
                break
            result, before, after = _run_locally(space, work)
            try:
                if _is_granted(space, remote_leases, before, after):
                    return result
            except Unreachable:
                break
        else:
            raise Conflict(leases.OUT_OF_ATTEMPTS)
    space.notices.add(f"This claim is local: {address.name} cannot be reached. The next sync asks for it there.")
    return result


@contextmanager
def releasing(space: Workspace, timeout: float | None = None) -> Iterator[None]:
    """After the block, tell the remote of the claims that the block ended. Wait at most `timeout` seconds."""
    address, before = leases.arbiter_address(space), leases.active_claims(space)
    yield
    if not address or not (ended := leases.missing_from(before, leases.active_claims(space))):
        return
    held = [(row.subject, leases.holder(space, row)) for row in ended]

    def release_remotely() -> None:
        with closing(space.store), closing(remotes.connect(space, address)) as remote:
            assert isinstance(remote, Arbiter)
            for subject, holder in held:
                remote.release(subject, holder)

    if not _succeeds_within(release_remotely, timeout):
        outcome = "The next sync does that" if all(row.is_ours for row in ended) else "Release it again once it can"
        space.notices.add(f"This release is local: {address.name} could not be told. {outcome}.")


def refresh(space: Workspace) -> None:
    """Pull from the remote that decides claims, and update the claims from its leases. Remote errors are ignored."""
    if address := leases.arbiter_address(space):
        with suppress(RemoteError):
            engine.sync(space, address, push=False)


def renew(space: Workspace) -> None:
    """Extend our leases at the remote, and learn which were lost. Does nothing unless a renewal is due."""
    if not (address := leases.arbiter_address(space)) or not _start_renewal(space):
        return
    own = [row for row in leases.active_claims(space).values() if row.instance == space.actor.instance]
    granted = leases.grants(space)
    has_lapsed = any(granted.get(row.subject, 0) <= space.now() for row in own)
    thread_space = space.fresh()

    def reconcile() -> None:
        with closing(thread_space.store), engine.connected(thread_space, address) as remote:
            assert isinstance(remote, Arbiter)
            if has_lapsed:  # Someone else may have taken the issue and closed it meanwhile.
                engine.exchange(thread_space, address, remote, push=False)
            else:
                Leases(thread_space, remote).reconcile()

    if not _succeeds_within(reconcile, _RENEWAL_TIMEOUT) and own:
        space.notices.add(
            f"Your claims could not be renewed at {address.name}, where they may lapse.",
            NextStep("That is tried again as you work; {} shows the cause.", Action("sync")),
        )
        with space.store.transaction(claim_losses.LOCK_TIMEOUT, durable=False):
            space.store.set_meta(_renewal_key(space), json.dumps([space.now(), _RETRY_INTERVAL]))


def _start_renewal(space: Workspace) -> bool:
    """Return whether a renewal is due. If it is, record the attempt so that other processes skip it."""
    last, interval = json.loads(space.store.get_meta(_renewal_key(space)) or "[0, 0]")
    lifetimes = claim_queries.claim_lifetimes(space.store, space.project, space.actor.instance)
    interval = min([interval, *(ttl // 10 for ttl in lifetimes)])
    if 0 <= space.now() - last < interval and not claim_losses.is_remote_behind(space):
        return False
    with space.store.transaction(claim_losses.LOCK_TIMEOUT, durable=False):
        space.store.set_meta(meta_keys.CLAIMS_UNTOLD, None)
        space.store.set_meta(_renewal_key(space), json.dumps([space.now(), _RENEWAL_INTERVAL]))
    return True


def _renewal_key(space: Workspace) -> str:
    return meta_keys.RENEWED + space.project


def _run_locally(space: Workspace, work: Callable[[], T]) -> tuple[T, dict[str, ClaimRow], dict[str, ClaimRow]]:
    """Run `work` in one action. Return its result, and the project's claims before and after."""
    with space.action("claim"):
        before = leases.active_claims(space)
        result = work()
        after = leases.active_claims(space)
        leases.save_grants(space, {row.subject: 0 for row in leases.missing_from(after, before)})
    return result, before, after


def _is_granted(
    space: Workspace, remote_leases: Leases, before: dict[str, ClaimRow], after: dict[str, ClaimRow]
) -> bool:
    """Request leases for the new and renewed claims, and return whether the remote granted them all.

    If any is refused, all the new claims are dropped. New claims are requested in sorted order, so that two machines
    that want the same claims cannot both lose.
    """
    new = sorted(leases.missing_from(after, before))
    won: list[ClaimRow] = []
    try:
        for row in new:
            if remote_leases.request(row):
                break
            won.append(row)
        else:
            renewed = (row for row in after.values() if row not in new and row != before[row.subject])
            if not any(remote_leases.request(row) for row in renewed):
                return True
    except Unreachable:
        raise
    except RemoteError:
        claims.drop_refused(space, [row.subject for row in new])
        raise
    claims.drop_refused(space, [row.subject for row in new])
    with suppress(Unreachable):  # Then the next attempt is an offline one.
        for row in won:
            remote_leases.release(row)
    return False


def _succeeds_within(work: Callable[[], object], seconds: float | None) -> bool:
    """Run `work` on a thread, and return whether it succeeded within `seconds`. A late thread is abandoned."""
    succeeded = threading.Event()

    def run() -> None:
        with suppress(ContextuiError):
            work()
            succeeded.set()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    return succeeded.is_set()
