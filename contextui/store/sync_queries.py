"""Queries for sync: the claims that mirror a remote's leases, and the leases that a server grants.

`admit_pending_leases` is SQL text, because Peewee has no `UPDATE OR REPLACE`.
"""

from collections.abc import Iterable

from contextui.store.conditions import Sql
from contextui.store.database import Store
from contextui.store.models import Claim, Operation

ClaimRow = tuple[str, str | None, str, str, int, int]
"""A claim's subject, text, actor, instance, lifetime and expiry time."""

_CLAIM_COLUMNS = (Claim.subject, Claim.text, Claim.actor, Claim.instance, Claim.ttl, Claim.expires_at)


def operation_numbers(store: Store, project: str, verb: str) -> list[int]:
    """Return the row numbers of the project's operations with this verb."""
    return store.column(Operation.select(Operation.n).where(Operation.project == project, Operation.verb == verb))


def active_claims(store: Store, project: str, now: int) -> list[ClaimRow]:
    return store.run(Claim.select(*_CLAIM_COLUMNS).where(Claim.project == project, Claim.expires_at > now))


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
    return store.run(query if subject is None else query.where(Claim.subject == subject))


def put_lease(store: Store, project: str, lease: ClaimRow) -> None:
    """Write a lease. It stays pending if its issue is not in the store."""
    put_claims(store, _pending(project), [lease])
    admit_pending_leases(store, project)


def admit_pending_leases(store: Store, project: str) -> None:
    """Turn the pending leases on free text, and on issues that have arrived, into the project's claims."""
    store.run(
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


def truncate_log(store: Store, timeout: float) -> None:
    """Empty the write-ahead log, which still holds deleted rows. Readers can prevent this."""
    with store.busy_timeout(timeout):
        store.run("PRAGMA wal_checkpoint(TRUNCATE)")


def _pending(project: str) -> str:
    return f"{project} ahead"


def _is_lease_of(project: str) -> Sql:
    return Claim.project.in_([project, _pending(project)])
