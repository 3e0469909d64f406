"""Limits on how much a key may send, and how often."""

import math
import time
from dataclasses import dataclass, field

from contextui.errors import BadInput, ContextuiError

MEGABYTE = 1 << 20
REQUEST_BYTES = 4 * MEGABYTE
_UPLOAD_SECONDS = 600
_UPLOADS_A_KEY = 64


class HttpError(ContextuiError):
    """A failure that has its own HTTP status."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers
        self.code = {404: "not_found", 405: "bad_input", 413: "bad_input"}.get(status, "failed")


class RateLimiter:
    """A token bucket for each caller. It holds a minute's worth of requests, and refills evenly."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._left: dict[str, tuple[float, float]] = {}

    def spend(self, caller: str) -> None:
        now, per_second = time.monotonic(), self._per_minute / 60
        left, then = self._left.get(caller, (self._per_minute, now))
        left = min(left + (now - then) * per_second, self._per_minute)
        if left < 1:
            wait = math.ceil((1 - left) / per_second)
            message = f"That is over the limit of {self._per_minute:,} requests a minute. Try again in {wait} s."
            raise HttpError(429, message, {"Retry-After": str(wait)})
        self._left[caller] = (left - 1, now)


@dataclass
class _Upload:
    content: bytearray = field(default_factory=bytearray)
    touched: float = 0


class Uploads:
    """One key's pushes that arrive in parts. They are kept in memory, so that a purge has no file to miss."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._open: dict[str, _Upload] = {}

    def add(self, name: str, offset: int, size: int, part: bytes) -> bytearray | None:
        """Add a part to an upload. Return the whole upload if this part completes it."""
        if size > self._most_bytes:
            raise HttpError(
                413,
                f"That push is {math.ceil(size / MEGABYTE):,} MB, and this server takes "
                f"{self._most_bytes // MEGABYTE:,} MB at once. Have it started with a larger --max-push.",
            )
        upload = self._open.pop(name, _Upload())
        if offset != len(upload.content) or offset + len(part) > size:
            raise BadInput("That part does not follow the last one, so nothing was taken in. Push again.")
        upload.content += part
        if len(upload.content) == size:
            return upload.content
        upload.touched = time.monotonic()
        self._open[name] = upload
        # The oldest uploads are dropped first, so that a client that was killed never blocks its next try.
        while len(self._open) > _UPLOADS_A_KEY or self._held() > self._most_bytes:
            del self._open[next(iter(self._open))]
        return None

    def expire(self) -> None:
        oldest = time.monotonic() - _UPLOAD_SECONDS
        self._open = {name: one for name, one in self._open.items() if one.touched > oldest}

    def _held(self) -> int:
        return sum(len(one.content) for one in self._open.values())
