"""Keeping a working caller's claims alive at the remote, and telling them of those they lost.

Front ends call this after each action. It never fails one, and costs a caller without claims one query.
"""

from contextlib import suppress

from contextui.core.work import holdings
from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError


def check(space: Workspace, *, is_work: bool = False) -> list[str]:
    """Renew the caller's claims, and return a sentence for each that was lost."""
    renew(space, is_work=is_work)
    with suppress(ContextuiError):
        return holdings.take_losses(space)
    return []


def renew(space: Workspace, *, is_work: bool = False) -> None:
    """Bring the remote in step with the caller's claims, if that is due.

    A write has already extended the claims in the store. `is_work` does the same for work that writes nothing.
    """
    with suppress(ContextuiError):
        if space.store.in_transaction or not (holdings.of(space) or holdings.are_untold(space)):
            return
        if is_work:
            with space.store.transaction(holdings.LOCK_SECONDS, durable=False):
                space.extend_claims(space.now())
        if space.has_remotes:
            from contextui.sync import arbitration

            arbitration.renew(space)
