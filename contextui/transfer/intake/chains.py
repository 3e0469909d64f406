"""Keeping cycles out of pointers that each lead to one other record, such as a note's successor."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Chains(Generic[T]):
    """`loose` are the records that point nowhere yet; `stored` says where any other does."""

    def __init__(self, loose: Iterable[T] = (), stored: Callable[[T], T | None] = lambda _: None) -> None:
        self._onward: dict[T, T | None] = dict.fromkeys(loose)
        self._stored = stored

    def join(self, loose: T, target: T) -> bool:
        """Point one at another, unless that would close a cycle."""
        if is_sound := self._end(target) != loose:
            self._onward[loose] = target
        return is_sound

    def _end(self, start: T) -> T:
        """It leaves shortcuts behind, so that a long chain is walked only once."""
        passed, end = set(), start
        while end not in passed and (step := self._onward[end] if end in self._onward else self._stored(end)):
            passed.add(end)
            end = step
        self._onward |= dict.fromkeys(passed - {end}, end)
        return end
