"""The interfaces that a remote implements, and its errors.

A remote stores one project's operations. Some remotes also decide which machine gets a claim.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

from contextui.clock import DAY
from contextui.errors import ContextuiError
from contextui.store.operations import Operation, Positions

LONGEST_LEASE = 36_500 * DAY


class RemoteError(ContextuiError):
    """The remote refused a request, or its answer was invalid."""


class Unreachable(RemoteError):
    """The remote cannot be reached. Local work can continue."""


class Remote(Protocol):
    """A place that stores one project's operations.

    A stream is the numbered operations of one store. Streams have no gaps, so the last number of each, its position,
    says everything that the remote has.
    """

    def positions(self) -> Positions:
        """Return the position of each stream."""

    def fetch(self, known: Positions) -> Iterator[list[Any]]:
        """Yield the operations after `known` in batches, each stream in order. The caller validates them."""

    def send(self, operations: list[Operation]) -> int:
        """Store all of the operations or none. Return how many were skipped because their numbers were taken."""

    def close(self) -> None: ...


@runtime_checkable
class Rewritable(Protocol):
    """A remote that runs no code of ours, so the client that pushes must erase purged text there."""

    def erase_purged(self) -> None: ...


class Lease(NamedTuple):
    """A claim as a remote holds it: it ends unless its holder renews it."""

    subject: str
    text: str | None
    actor: str
    holder: str
    """An actor's instance on one machine."""
    lasts: int
    """Microseconds from now. It is relative because the clocks of machines differ."""


@runtime_checkable
class Arbiter(Protocol):
    """A remote that decides which machine gets a claim."""

    def claim(self, wanted: Lease) -> Lease:
        """Take or renew a lease. Return the lease that is then in force, which may be another holder's."""

    def release(self, subject: str, holder: str | None) -> None:
        """End the holder's lease on a subject, or anyone's if `holder` is None."""

    def leases(self) -> list[Lease]: ...
