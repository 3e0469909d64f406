"""Notices: remarks about an action that the front end shows beside its result."""

from collections.abc import Iterator
from contextlib import contextmanager

from contextui.errors import Message, NextStep, Option, with_next_step
from contextui.text import counted


class Notices:
    """The notices that have not been shown yet, in order and without duplicates."""

    def __init__(self) -> None:
        self.masked_secrets = 0
        """How many secrets have been masked. `take` reports them in one notice."""
        self._pending: list[str] = []

    def add(self, message: str, next_step: NextStep | None = None) -> None:
        if (notice := with_next_step(message, next_step)) not in self._pending:
            self._pending.append(notice)

    def take(self) -> list[str]:
        """Return the pending notices and forget them."""
        notices, self._pending = self._pending, []
        if self.masked_secrets:
            step = NextStep("; {} stores text as is.", Option("keep_secrets"), for_agents=" before storing.")
            notices.append(Message(f"Masked {counted(self.masked_secrets, 'secret')}", step))
            self.masked_secrets = 0
        return notices

    @contextmanager
    def discarded_on_error(self) -> Iterator[None]:
        """If the block fails, drop the notices that it added, since what they describe was rolled back."""
        before = list(self._pending)
        try:
            yield
        except BaseException:
            self._pending, self.masked_secrets = before, 0
            raise
