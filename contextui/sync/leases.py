"""Keeping a project's claims in step with the leases of the remote that decides them.

The store's table holds both: this machine's claims, and a copy of the others', whose instance marks them as such.
A claim is written here before it is asked for there. So a lease of ours that has no claim here was given up.
"""

import hashlib
import json
import socket
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from contextui.clock import SECOND
from contextui.core import claims
from contextui.core.workspace import Workspace
from contextui.store import meta_keys, records
from contextui.sync import addresses
from contextui.sync.addresses import Address
from contextui.sync.remote import LONGEST_LEASE, Arbiter, Lease, RemoteError

_ELSEWHERE = "elsewhere\n"
"""No actor's name has a line break."""
_MOST_SLACK = 5 * SECOND


class Row(NamedTuple):
    subject: str
    text: str | None
    actor: str
    instance: str
    ttl: int
    expires_at: int

    @property
    def is_ours(self) -> bool:
        return not self.instance.startswith(_ELSEWHERE)

    @property
    def slack(self) -> int:
        """By how much two accounts of the lease's end may differ, for the time that messages take."""
        return min(_MOST_SLACK, self.ttl // 20)


def deciding(space: Workspace) -> Address | None:
    """The first remote that can decide claims, which is any but git."""
    return next((one for one in addresses.listing(space) if not one.url.startswith("git+")), None)


def rows(space: Workspace) -> dict[str, Row]:
    query = f"SELECT {', '.join(Row._fields)} FROM claim WHERE project = ? AND expires_at > ?"
    return {row[0]: Row(*row) for row in space.store.run(query, [space.project, space.now()])}


def lacking(some: dict[str, Row], others: dict[str, Row]) -> list[Row]:
    """Those of `some` that the same holder does not have in `others`."""
    return [row for subject, row in some.items() if subject not in others or others[subject].instance != row.instance]


def holder(space: Workspace, row: Row) -> str:
    """Two machines' actors of one name are two holders, also if one's store is a copy of the other's."""
    if not row.is_ours:
        return row.instance.removeprefix(_ELSEWHERE)
    machine = f"{space.project} {socket.gethostname()} {space.store.path.stat().st_ino}"
    return f"{hashlib.sha256(machine.encode(errors='replace')).hexdigest()[:16]}/{row.instance}"


def note_grants(space: Workspace, changed: dict[str, int]) -> None:
    """Until when the remote has granted each claim. If its lease is gone sooner, someone ended it."""
    with space.store.transaction(durable=False):
        kept = {subject: until for subject, until in (grants(space) | changed).items() if until > space.now()}
        space.store.set_meta(meta_keys.GRANTED + space.project, json.dumps(kept) if kept else None)


def grants(space: Workspace) -> dict[str, int]:
    return dict(json.loads(space.store.get_meta(meta_keys.GRANTED + space.project) or "{}"))


class Leases:
    """One conversation with the remote. No method may be called under the write lock."""

    def __init__(self, space: Workspace, arbiter: Arbiter) -> None:
        self._space, self._arbiter = space, arbiter

    def settle(self, *, has_pushed: bool = False, brought_news: bool = False) -> None:
        """Copy others' leases, end those given up here, and ask for those made or prolonged here.

        The lease on an issue that was closed here stays until the remote knows that: else another would take it.
        Another's is ended only by a sync that `brought_news`, since its holder may have reopened the issue.
        """
        space = self._space
        granted = grants(space)
        leased = {row.subject: row for row in map(self._as_row, self._arbiter.leases())}
        if not (leased or rows(space)):
            return
        with space.store.transaction(durable=False):
            here, still_granted = rows(space), grants(space)
            finished, unknown = self._unworkable({*leased, *here})
            for row in lacking(here, leased):
                rival, until = leased.get(row.subject), granted.get(row.subject, 0)
                is_newer_than_the_list = still_granted.get(row.subject, 0) > until
                is_lost = not rival.is_ours if rival else still_granted.get(row.subject, 0) > space.now() + row.slack
                if row.is_ours and is_lost and not is_newer_than_the_list and row.subject not in finished:
                    del here[row.subject]
            ours = {key: row for key, row in here.items() if row.is_ours and key not in finished}
            theirs = {key: row for key, row in leased.items() if not row.is_ours and key not in finished | unknown}
            space.store.run("DELETE FROM claim WHERE project = ? AND expires_at > ?", [space.project, space.now()])
            self.put((theirs | ours).values())
        for row in lacking(leased, ours):
            is_known_there = has_pushed and (row.is_ours or brought_news)
            if is_known_there if row.subject in finished else row.is_ours:
                self.give_up(row)
        for row in ours.values():
            there = leased.get(row.subject)
            is_current = there and there.instance == row.instance and row.expires_at <= there.expires_at + row.slack
            if not is_current and (rival := self.ask_for(row)):
                with space.store.transaction(durable=False):
                    self.put([rival])

    def ask_for(self, row: Row) -> Row | None:
        """Returns the winner, if that is someone else."""
        lasts = max(row.expires_at - self._space.now(), 1)
        answer = self._arbiter.claim(Lease(row.subject, row.text, row.actor, holder(self._space, row), lasts))
        if (winner := self._as_row(answer)).instance != row.instance:
            return winner
        note_grants(self._space, {row.subject: row.expires_at})
        return None

    def give_up(self, row: Row) -> None:
        self._arbiter.release(row.subject, holder(self._space, row))

    def put(self, some: Iterable[Row]) -> None:
        self._space.store.run_many(
            f"REPLACE INTO claim (project, {', '.join(Row._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?)",
            ((self._space.project, *row) for row in some),
        )

    @cached_property
    def _machine(self) -> str:
        return holder(self._space, Row("", None, "", "", 0, 0))

    def _as_row(self, lease: Lease) -> Row:
        texts = (lease.subject, lease.text or "", lease.actor, lease.holder)
        if not all(isinstance(one, str) for one in texts) or not isinstance(lease.lasts, int):
            raise RemoteError("The remote's account of its claims makes no sense. Check that its URL is right.")
        is_ours = lease.holder.startswith(self._machine)
        instance = lease.holder.removeprefix(self._machine) if is_ours else _ELSEWHERE + lease.holder
        lasts = min(max(lease.lasts, 1), LONGEST_LEASE)
        text = (
            (lease.text or lease.subject.removeprefix(claims.TEXT_PREFIX))
            if lease.subject.startswith(claims.TEXT_PREFIX)
            else None
        )
        return Row(lease.subject, text, lease.actor, instance, lasts, self._space.now() + lasts)

    def _unworkable(self, subjects: set[str]) -> tuple[set[str], set[str]]:
        """The issues that are closed or deleted, and those that have not arrived."""
        uids = {subject for subject in subjects if not subject.startswith(claims.TEXT_PREFIX)}
        found = records.where(self._space.store, "uid", *uids)
        issues = [state for state in found if state.record == "issue" and state.project == self._space.project]
        finished = {state.uid for state in issues if not state.live or state.get("status") == "closed"}
        return finished, uids - {state.uid for state in issues}
