"""Queries for claims, for the leases that a server grants, and for the changes that each operation made to claims.

The queries that run on every command or every write are SQL text.
"""

import json
from collections.abc import Collection, Iterable
from typing import NamedTuple

from contextui.clock import DAY
from contextui.store import meta_keys
from contextui.store.conditions import Sql, View
from contextui.store.database import Store
from contextui.store.journal import Transaction
from contextui.store.models import Claim, Operation, each

STEP_VERBS = ("claim", "release")
"""The verbs of the operations that exist only so that a change to claims can be undone."""
LAPSED_KEPT = 7 * DAY
"""How long a lapsed claim stays in the table, so that its holder can be told that it lapsed."""

_SELECT = "SELECT subject, text, actor, instance, ttl, expires_at FROM claim WHERE project = ?"

_CLAIM_COLUMNS = (Claim.subject, Claim.text, Claim.actor, Claim.instance, Claim.ttl, Claim.expires_at)


class ClaimRow(NamedTuple):
    """A row of the `claim` table, which may have lapsed."""

    subject: str
    """The issue's uid, or a key made from the text."""
    text: str | None
    actor: str
    instance: str
    ttl: int
    expires_at: int


class Step(NamedTuple):
    """A change to one of the caller's claims, recorded for undo.

    `before` and `after` are the claim's ttl, or None if the caller did not hold the claim at that point.
    """

    subject: str
    text: str | None
    before: int | None
    after: int | None


def find(view: View, subject: str) -> ClaimRow | None:
    """Return the claim on a subject, even if it has lapsed."""
    rows = view.store.run(f"{_SELECT} AND subject = ?", [view.project, subject])
    return ClaimRow(*rows[0]) if rows else None


def in_force(view: View) -> list[ClaimRow]:
    """Return the project's claims that have not lapsed."""
    return active_claims(view.store, view.project, view.now())


def put(view: View, claim: ClaimRow) -> None:
    """Write a claim, replacing any other on its subject. Also delete the claims that expired long ago."""
    now = claim.expires_at - claim.ttl
    view.store.run(Claim.delete().where(Claim.expires_at <= now - LAPSED_KEPT))
    view.store.run(Claim.replace(project=view.project, **claim._asdict()))


def delete(view: View, subjects: Collection[str], *, held_by: str | None = None) -> None:
    """Delete the claims on these subjects; with `held_by`, only those of that instance."""
    query = Claim.delete().where(Claim.project == view.project, Claim.subject.in_(each(subjects)))
    view.store.run(query if held_by is None else query.where(Claim.instance == held_by))


def extend(view: View, instance: str, now: int) -> None:
    """Restart the ttl of each of an instance's unexpired claims."""
    query = "UPDATE claim SET expires_at = ?1 + ttl WHERE project = ?2 AND instance = ?3 AND expires_at > ?1"
    view.store.run(query, [now, view.project, instance])


def has_holders(store: Store) -> bool:
    """Return whether any caller, in any project, is recorded as holding claims. The claims may have expired since."""
    return bool(store.run("SELECT 1 FROM local WHERE name > 'holdings:' AND name < 'holdings;' LIMIT 1"))


def comment_fields(store: Store, subjects: Collection[str]) -> dict[str, dict[str, str]]:
    """Return the comments of the claimed issues that have any, as stored fields, by uid."""
    query = """
        SELECT source, json_group_object(kind || ':' || target, link.value ->> '$') FROM json_each(?) AS subject
        CROSS JOIN link ON source = subject.value AND kind = 'comment' GROUP BY source"""
    return {uid: json.loads(fields) for uid, fields in store.run(query, [json.dumps(list(subjects))])}


def steps(store: Store, operation: str) -> list[Step]:
    """Return an operation's changes to claims. Claims are not journaled, so these come from the `local` table."""
    return [Step(*step) for step in json.loads(store.get_meta(meta_keys.CLAIM_STEP + operation) or "[]")]


def add_step(action: Transaction, step: Step) -> None:
    """Record a change to a claim, which makes the action an undo step even if it changes no record."""
    action.make_undo_step()
    action.store.set_meta(meta_keys.CLAIM_STEP + action.uid, json.dumps([*steps(action.store, action.uid), step]))


def forget_last_step(store: Store, project: str, instance: str) -> None:
    """Delete the undo data of an instance's last `claim` operation, so that undo skips that operation."""
    query = Operation.select(Operation.uid).where(
        Operation.project == project, Operation.instance == instance, Operation.verb == "claim"
    )
    store.set_meta(f"{meta_keys.CLAIM_STEP}{store.value(query.order_by(Operation.n.desc()).limit(1))}", None)


# Copies of a remote's claims


def active_claims(store: Store, project: str, now: int) -> list[ClaimRow]:
    """Return a project's claims that have not lapsed."""
    return [ClaimRow(*row) for row in store.run(f"{_SELECT} AND expires_at > ?", [project, now])]


def claim_lifetimes(store: Store, project: str, instance: str) -> list[int]:
    """Return the lifetime of each claim of one actor instance, expired ones included."""
    return store.column(Claim.select(Claim.ttl).where(Claim.project == project, Claim.instance == instance))


def delete_active_claims(store: Store, project: str, now: int) -> None:
    store.run(Claim.delete().where(Claim.project == project, Claim.expires_at > now))


def put_claims(store: Store, project: str, claims: Iterable[ClaimRow]) -> None:
    """Write the claims, replacing any on the same subjects."""
    for claim in claims:
        store.run(Claim.replace_many([(project, *claim)], fields=[Claim.project, *_CLAIM_COLUMNS]))


# A server's leases are its store's claims. A lease on an issue that has not been pushed yet is *pending*: it is kept
# under another project name, where queries for the project's claims do not find it.


def leases(store: Store, project: str, now: int, subject: str | None = None) -> list[ClaimRow]:
    """Return the unexpired leases, pending ones included, or only the one on `subject`."""
    query = Claim.select(*_CLAIM_COLUMNS).where(_is_lease_of(project), Claim.expires_at > now)
    return [ClaimRow(*row) for row in store.run(query if subject is None else query.where(Claim.subject == subject))]


def put_lease(store: Store, project: str, lease: ClaimRow) -> None:
    """Write a lease. It stays pending if its issue is not in the store."""
    put_claims(store, _pending(project), [lease])
    admit_pending_leases(store, project)


def admit_pending_leases(store: Store, project: str) -> None:
    """Turn the pending leases on free text, and on issues that have arrived, into the project's claims."""
    store.run(  # Peewee has no UPDATE OR REPLACE.
        """UPDATE OR REPLACE claim SET project = ? WHERE project = ?
        AND (text IS NOT NULL OR EXISTS (SELECT 1 FROM record WHERE uid = subject AND record = 'issue'))""",
        [project, _pending(project)],
    )


def delete_lease(store: Store, project: str, subject: str, holder: str | None) -> None:
    """Delete the holder's lease on a subject, or anyone's if `holder` is None."""
    query = Claim.delete().where(_is_lease_of(project), Claim.subject == subject)
    store.run(query if holder is None else query.where(Claim.instance == holder))


def delete_expired_leases(store: Store, before: int) -> None:
    store.run(Claim.delete().where(Claim.expires_at <= before))


def _pending(project: str) -> str:
    return f"{project} ahead"


def _is_lease_of(project: str) -> Sql:
    return Claim.project.in_([project, _pending(project)])
