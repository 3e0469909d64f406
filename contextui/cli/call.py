"""One run of a command: its common options, its workspace, and the forms that its reply can take."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from contextui.cli.layout import Cell
from contextui.cli.output import Output

if TYPE_CHECKING:
    from contextui.core.workspace import Workspace

T = TypeVar("T")
PAGE_LENGTH = 20


class Call:
    def __init__(self) -> None:
        self.output = Output()
        self.as_json = False
        self.directory = "."
        self.actor: str | None = None
        self.session: str | None = None
        self.keep_secrets = False
        self.at_keyboard = False
        self.limit: int | None = None
        self.offset = 0
        self.has_read_stdin = False
        self._notices: list[str] = []

    @cached_property
    def space(self) -> "Workspace":
        from contextui.core.workspace import Workspace

        space = Workspace.open(
            self.directory, actor=self.actor, session=self.session, at_keyboard=self.at_keyboard, on_wait=self._waiting
        )
        space.keep_secrets = self.keep_secrets
        if self.session:
            space.session()  # Not every command asks for it, and a wrong name must not pass unseen.
        return space

    @property
    def width(self) -> int | None:
        return self.output.stdout.width

    @property
    def interactive(self) -> bool:
        """Whether there is a person to ask."""
        return not self.as_json and self.output.stdout.is_terminal and sys.stdin is not None and sys.stdin.isatty()

    def close(self) -> None:
        if "space" in vars(self):
            self.space.back_up(max(time.process_time() - 1, 0) / 10)  # An import pays for its own copy.
            self.space.store.close()

    def notice(self, sentence: str) -> None:
        self._notices.append(sentence)

    def reply(self, value: object, lines: Iterable[Cell], aside: str | None = None) -> None:
        """Print `value` under `--json`; else `lines`, which may be a generator so that only people pay for them."""
        if self.as_json:
            from contextui.model.items import to_json

            result, notices = to_json(value), self._take_notices()
            self.output.json(result | {"notices": notices} if notices else result)
            return
        self.output.end_progress()
        self.output.stdout.print(lines)
        for sentence in self._take_notices():
            self.output.notice(sentence)
        if aside:
            self.output.aside(aside)

    def reply_each(self, values: Sequence[Any], lines: Iterable[Cell], *, single: bool) -> None:
        """The shape follows what was asked for, never how many records that turned out to be."""
        self.reply(values[0] if single else {"items": values, "total": len(values)}, lines)

    def reply_page(
        self, shown: Sequence[Any], total: int, lines: Iterable[Cell], empty: str, aside: str | None = None, **more: Any
    ) -> None:
        """`more` are further fields of the JSON."""
        if len(shown) < total:
            part = f"{self.offset + 1:,} to {self.offset + len(shown):,}" if self.offset and shown else len(shown)
            aside = f"{part} of {total:,}; --limit 0{' without --offset' if self.offset else ''} shows all."
        self.reply({"items": shown, "total": total, **more}, lines, aside if total else empty)

    def reply_list(self, found: Sequence[T], view: Callable[["Call", Sequence[T]], Iterable[Cell]], empty: str) -> None:
        shown = self.page(found)
        self.reply_page(shown, len(found), view(self, shown), empty)

    def page(self, found: Sequence[T], default: int = PAGE_LENGTH) -> Sequence[T]:
        length = self.page_length(default)
        return found[self.offset : length and self.offset + length]

    def page_length(self, default: int = PAGE_LENGTH) -> int | None:
        """None is everything, which scripts get unless they ask for less."""
        if self.limit is None:
            return None if self.as_json else default
        return self.limit or None

    def _take_notices(self) -> list[str]:
        notices, self._notices = self._notices, []
        if "space" not in vars(self):
            return notices
        from contextui.actions import workspace

        losses = workspace.finish_call(self.space)
        return notices + self.space.notices.take() + losses

    def _waiting(self, sentence: str) -> None:
        if self.as_json and not self.output.stderr.is_terminal:  # A script may be reading stderr as JSON.
            self.notice("Waited for another process to finish writing to the store.")
        else:
            self.output.notice(sentence)
