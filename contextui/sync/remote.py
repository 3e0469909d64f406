"""What a remote is: somewhere that keeps one project's operations, and may also decide its claims."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

from contextui.clock import DAY
from contextui.errors import ContextuiError
from contextui.store.operations import Operation, Positions

LONGEST_LEASE = 36_500 * DAY


class RemoteError(ContextuiError):
    """The remote refused, or answered with nonsense."""


class Unreachable(RemoteError):
    """Work goes on offline."""


class Remote(Protocol):
    """Each stream of operations has no gaps there, so a number for each says all that the remote has."""

    def positions(self) -> Positions: ...

    def fetch(self, known: Positions) -> Iterator[list[Any]]:
        """What lies beyond `known`, in batches, each stream in its order. The caller checks them."""

    def send(self, operations: list[Operation]) -> int:
        """Keep all of these or none. Returns how many it passed over unread, since it had one of that number."""

    def close(self) -> None: ...


@runtime_checkable
class Rewritable(Protocol):
    """A remote that only stores what it is sent, so that whoever pushes has to erase purged text there."""

    def erase_purged(self) -> None: ...


class Lease(NamedTuple):
    subject: str
    text: str | None
    actor: str
    holder: str
    """An actor's instance on one machine."""
    lasts: int
    """Microseconds from now, since machines' clocks differ."""


@runtime_checkable
class Arbiter(Protocol):
    """A remote that gives a claim one winner across machines."""

    def claim(self, wanted: Lease) -> Lease:
        """The lease in force afterwards: another holder's, or the one wanted, which this also renews."""

    def release(self, subject: str, holder: str | None) -> None:
        """End that holder's lease; with None, anyone's."""

    def leases(self) -> list[Lease]: ...
