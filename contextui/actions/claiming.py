"""Claims as front ends make them: decided by the project's remote, if it has one. Never call these in an action."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from contextui.core.work import claims, issues
from contextui.core.work.claims import Claim
from contextui.core.workspace import Workspace
from contextui.model.items import Issue

T = TypeVar("T")

PARTING_SECONDS = 1.0
"""How long a program that is ending waits for the remote."""


def claim(space: Workspace, what: str, ttl: str | None = None) -> Claim:
    return _decided(space, lambda: claims.claim(space, what, ttl))


def claim_all(space: Workspace, several: Sequence[str]) -> list[Claim]:
    """All or none."""

    def work() -> list[Claim]:
        with space.action("claim"):
            return [claims.claim(space, what) for what in several]

    return _decided(space, work)


def claim_next(space: Workspace, filter: str = "", ttl: str | None = None) -> Issue:
    return _decided(space, lambda: issues.claim_next(space, filter, ttl))


def release(space: Workspace, what: str, *, force: bool = False) -> Claim:
    if force and space.has_remotes:
        from contextui.sync import arbitration

        arbitration.refresh(space)  # The claim may be one that this machine has not heard of.
    with releasing(space):
        return claims.release(space, what, force=force)


def release_each(space: Workspace, several: Sequence[str]) -> list[Claim]:
    """All or none."""
    with releasing(space), space.action("release"):
        return [claims.release(space, what) for what in several]


def releasing(space: Workspace, patience: float | None = None) -> AbstractContextManager[None]:
    """The claims that the block ends are ended at the remote too; failing that, by the next sync."""
    if not space.has_remotes:
        return nullcontext()
    from contextui.sync import arbitration

    return arbitration.releasing(space, patience)


def _decided(space: Workspace, work: Callable[[], T]) -> T:
    if not space.has_remotes:
        return work()
    from contextui.sync import arbitration

    return arbitration.claiming(space, work)
