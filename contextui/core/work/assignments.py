"""Claims as an orchestrator makes them: on behalf of another actor, about a thread, and named by an id."""

from collections.abc import Sequence
from hashlib import sha256

from contextui.core import fields, references
from contextui.core.work import claims
from contextui.core.work.claims import Claim
from contextui.core.workspace import Workspace
from contextui.model.items import Thread
from contextui.store.models import Claim as Lease
from contextui.text import fold


def id_of(claim: Claim) -> str:
    """The same for as long as the subject is, whoever holds it."""
    return claim.issue or sha256(claim.subject.encode()).hexdigest()[:8]


def acting_as(space: Workspace, actor: str | None) -> Workspace:
    """What this claims is `actor`'s alone: only a caller who goes by that name renews or releases it."""
    name = fields.identifier(space, "actor", actor or "")
    return Workspace(space.store, space.directory, actor=name) if name and name != space.actor.name else space


def assign(space: Workspace, what: str, ttl: str | None, *, thread: str | None = None) -> Claim:
    about = references.resolve(space, thread, "thread") if thread else None
    with space.action("claim"):
        claim = claims.claim(space, what, ttl)
        if about and not claim.issue:
            same = (Lease.project == space.project) & (Lease.subject == claim.subject)
            space.store.run(Lease.update(text=f"{claim.title} (thread {about.handle})").where(same))
    return claims.listing(space, claim.subject)[0]


def release(space: Workspace, reference: str) -> Claim:
    """By its id, or as `claims.release` takes it."""
    for claim in claims.listing(space):
        if fold(id_of(claim)) == fold(reference):
            with space.action("release"):
                claims.end(space, claim.subject, force=False)
            return claim
    return claims.release(space, reference)


def claim_on(thread: Thread, held: Sequence[Claim]) -> Claim | None:
    """One that was made about the thread, or on its very subject."""
    return next(
        (c for c in held if c.title.endswith(f"(thread {thread.id})") or fold(c.title) == fold(thread.title)), None
    )
