"""Keeping a project's claims consistent with the leases at the remote that decides them.

A *lease* is a claim as the remote holds it. The store's claim table holds this machine's claims and copies of other
machines' leases. A claim is written to the store before its lease is requested, so if this machine has a lease but no
matching claim, the claim has been released.
"""

import hashlib
import json
import socket
from functools import cached_property

from contextui.clock import SECOND
from contextui.core import claims
from contextui.core.workspace import Workspace
from contextui.model.records import StoredIssue
from contextui.store import claim_queries, meta_keys, records
from contextui.sync import remotes
from contextui.sync.remotes import LONGEST_LEASE, Address, Arbiter, Lease, RemoteError

_ELSEWHERE = "elsewhere\n"
"""The prefix of `instance` in a claim that was copied from another machine. No actor's name has a line break."""
_MAX_SLACK = 5 * SECOND
MAX_ATTEMPTS = 50
"""The most times that a write is run while the remote keeps giving its claims to someone else."""
OUT_OF_ATTEMPTS = "Others kept claiming the same work first. Nothing was claimed; try again."


class ClaimRow(claim_queries.ClaimRow):
    """A claim in this store, which may be a copy of a teammate's lease."""

    @property
    def is_ours(self) -> bool:
        return not self.instance.startswith(_ELSEWHERE)

    @property
    def slack(self) -> int:
        """By how many microseconds the local and remote expiry times may differ, since requests take time."""
        return min(_MAX_SLACK, self.ttl // 20)


def arbiter_address(space: Workspace) -> Address | None:
    """Return the remote that decides the project's claims: the first remote that is not a git remote, if any."""
    return next((one for one in remotes.listing(space) if not one.url.startswith("git+")), None)


def active_claims(space: Workspace) -> dict[str, ClaimRow]:
    """Return the project's unexpired claims by subject."""
    return {row.subject: ClaimRow(*row) for row in claim_queries.active_claims(space.store, space.project, space.now())}


def missing_from(some: dict[str, ClaimRow], others: dict[str, ClaimRow]) -> list[ClaimRow]:
    """Return the claims in `some` that the same holder does not have in `others`."""
    return [row for subject, row in some.items() if subject not in others or others[subject].instance != row.instance]


def holder(space: Workspace, row: ClaimRow) -> str:
    """Return the name under which the remote knows a claim's holder.

    The name includes a hash of the host name and the store's file, so two actors with the same name get different
    holder names even if one's store is a copy of the other's.
    """
    if not row.is_ours:
        return row.instance.removeprefix(_ELSEWHERE)
    machine = f"{space.project} {socket.gethostname()} {space.store.path.stat().st_ino}"
    return f"{hashlib.sha256(machine.encode(errors='replace')).hexdigest()[:16]}/{row.instance}"


def save_grants(space: Workspace, changed: dict[str, int]) -> None:
    """Save the time until which the remote has granted each claim, by subject.

    If a lease disappears from the remote before that time, someone must have ended it.
    """
    with space.store.transaction(durable=False):
        kept = {subject: until for subject, until in (grants(space) | changed).items() if until > space.now()}
        space.store.set_meta(meta_keys.GRANTED + space.project, json.dumps(kept) if kept else None)


def grants(space: Workspace) -> dict[str, int]:
    """Return the time until which the remote has granted each claim, by subject."""
    return dict(json.loads(space.store.get_meta(meta_keys.GRANTED + space.project) or "{}"))


class Leases:
    """The project's leases at a connected remote. Methods use the network, so never call them under the write lock."""

    def __init__(self, space: Workspace, arbiter: Arbiter) -> None:
        self._space, self._arbiter = space, arbiter

    def reconcile(self, *, has_pushed: bool = False, pushed_changes: bool = False) -> None:
        """Copy other machines' leases, end the leases of released claims, and request leases for new or renewed claims.

        If an issue was closed here, our lease on it is kept until the close has been pushed (`has_pushed`), or else
        another machine could claim the issue. Another holder's lease on that issue is ended only if the push was not
        empty (`pushed_changes`), since that holder may have reopened the issue.
        """
        granted = grants(self._space)
        leased = {row.subject: row for row in map(self._as_row, self._arbiter.leases())}
        if not (leased or active_claims(self._space)):
            return
        ours, finished = self._copy_leases(leased, granted)
        for row in missing_from(leased, ours):
            is_closed_there = has_pushed and (row.is_ours or pushed_changes)
            if is_closed_there if row.subject in finished else row.is_ours:
                self.release(row)
        for row in ours.values():
            there = leased.get(row.subject)
            is_current = there and there.instance == row.instance and row.expires_at <= there.expires_at + row.slack
            if not is_current and (winner := self.request(row)):
                with self._space.store.transaction(durable=False):
                    claim_queries.put_claims(self._space.store, self._space.project, [winner])

    def request(self, row: ClaimRow) -> ClaimRow | None:
        """Request a lease for a claim. Return None if it is granted, or the rival's claim if it is refused."""
        lasts = max(row.expires_at - self._space.now(), 1)
        answer = self._arbiter.claim(Lease(row.subject, row.text, row.actor, holder(self._space, row), lasts))
        if (winner := self._as_row(answer)).instance != row.instance:
            return winner
        save_grants(self._space, {row.subject: row.expires_at})
        return None

    def release(self, row: ClaimRow) -> None:
        self._arbiter.release(row.subject, holder(self._space, row))

    def _copy_leases(
        self, leased: dict[str, ClaimRow], granted: dict[str, int]
    ) -> tuple[dict[str, ClaimRow], set[str]]:
        """Replace the store's claims with our claims that are still valid, plus copies of other machines' leases.

        `leased` is the remote's leases, and `granted` is the result of `grants` from before they were listed. Return
        our remaining claims, and the subjects that are closed or deleted issues.
        """
        space = self._space
        with space.store.transaction(durable=False):
            here, still_granted = active_claims(space), grants(space)
            finished, unknown = self._finished_and_unknown({*leased, *here})
            for row in missing_from(here, leased):
                rival, until = leased.get(row.subject), still_granted.get(row.subject, 0)
                was_granted_since = until > granted.get(row.subject, 0)
                is_lost = not rival.is_ours if rival else until > space.now() + row.slack
                if row.is_ours and is_lost and not was_granted_since and row.subject not in finished:
                    del here[row.subject]
            ours = {key: row for key, row in here.items() if row.is_ours and key not in finished}
            theirs = {key: row for key, row in leased.items() if not row.is_ours and key not in finished | unknown}
            claim_queries.delete_active_claims(space.store, space.project, space.now())
            claim_queries.put_claims(space.store, space.project, (theirs | ours).values())
        return ours, finished

    @cached_property
    def _machine(self) -> str:
        """The prefix of the holder names of this store."""
        return holder(self._space, ClaimRow("", None, "", "", 0, 0))

    def _as_row(self, lease: Lease) -> ClaimRow:
        texts = (lease.subject, lease.text or "", lease.actor, lease.holder)
        if not all(isinstance(one, str) for one in texts) or not isinstance(lease.lasts, int):
            raise RemoteError("The remote's list of claims makes no sense. Check that its URL is right.")
        is_ours = lease.holder.startswith(self._machine)
        instance = lease.holder.removeprefix(self._machine) if is_ours else _ELSEWHERE + lease.holder
        lasts = min(max(lease.lasts, 1), LONGEST_LEASE)
        text = (
            (lease.text or lease.subject.removeprefix(claims.TEXT_PREFIX))
            if lease.subject.startswith(claims.TEXT_PREFIX)
            else None
        )
        return ClaimRow(lease.subject, text, lease.actor, instance, lasts, self._space.now() + lasts)

    def _finished_and_unknown(self, subjects: set[str]) -> tuple[set[str], set[str]]:
        """Return two sets of subjects: the closed or deleted issues, and the issues that have not been pulled yet."""
        uids = {subject for subject in subjects if not subject.startswith(claims.TEXT_PREFIX)}
        found = StoredIssue.among(records.where(self._space.store, "uid", *uids))
        issues = [issue for issue in found if issue.project == self._space.project]
        finished = {issue.uid for issue in issues if not issue.live or issue.status == "closed"}
        return finished, uids - {issue.uid for issue in issues}
