"""What is still to be learned from, and in which order."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from contextui.recall.past import cues
from contextui.store import past_learning
from contextui.store.past_file import PastFile
from contextui.store.past_learning import CommitOutline, TurnOutline

_PROSE = ("prompt", "reply", "plan")
_MIN_BODY_WORDS = 4
"""A shorter body, such as `Fixes #12`, gives no reason."""


class Exchange(NamedTuple):
    """A prompt and the turns up to the next one. A conversation's first exchange may lack the prompt."""

    turns: list[TurnOutline]
    corrected: list[TurnOutline]
    """The exchange before it, if the prompt objects to that."""
    ended_at: int
    """When its conversation ended."""

    @property
    def conversation(self) -> int:
        return self.turns[0].conversation


def in_order(exchanges: list[Exchange], commits: list[CommitOutline]) -> list[Exchange | CommitOutline]:
    """Put corrections and reverts first, and commits that seem only to list their changes last.

    Within each group the newest come first, since they are the likeliest to hold. A conversation stays in its order.
    """

    def place(one: Exchange | CommitOutline) -> tuple[int, int, int]:
        if isinstance(one, Exchange):
            return 0 if one.corrected else 1, -one.ended_at, one.conversation
        return 0 if one.reverts else 1 if cues.gives_reason(f"{one.subject}\n{one.body}") else 2, -one.at, -one.n

    pending: list[Exchange | CommitOutline] = [*exchanges, *commits]
    return sorted(pending, key=place)


def commits(file: PastFile) -> list[CommitOutline]:
    """Return the reverts, and the commits that have a body or give a reason in their subject."""
    found = past_learning.unlearned_commits(file)
    reverted = {one.reverts for one in found}  # Each comes with its revert.
    return [
        one
        for one in found
        if one.reverts
        or (one.id not in reverted and (len(one.body.split()) >= _MIN_BODY_WORDS or cues.gives_reason(one.subject)))
    ]


def exchanges(file: PastFile, learning_since: Mapping[int, int]) -> list[Exchange]:
    """Return the exchanges that have prose which is not yet learned from, without the copies that forks make.

    A conversation is left out from where it began to learn, which `learning_since` has for some, by number.
    """
    found = [
        exchange
        for number, turns in groupby(past_learning.turns(file), lambda turn: turn.conversation)
        for exchange in of_conversation(list(turns), learning_since.get(number))
    ]
    seen = {_identity(one) for one in found if not _is_unlearned(one)}
    distinct = {_identity(one): one for one in reversed(found) if _identity(one) not in seen}
    return sorted(distinct.values(), key=lambda one: (one.conversation, one.turns[0].at, one.turns[0].n))


def of_conversation(turns: list[TurnOutline], learning_since: int | None = None) -> Iterator[Exchange]:
    """Yield the exchanges that some turns of one conversation make up."""
    starts = [position for position, turn in enumerate(turns) if turn.kind == "prompt"]
    before: list[TurnOutline] = []
    for start, end in zip([0, *starts], [*starts, len(turns)], strict=True):
        if not starts or start == end:  # A conversation without a prompt is not listed anywhere.
            continue
        first = turns[start]
        if cues.asks_to_learn(first.opening) or (learning_since is not None and first.at >= learning_since):
            return
        has_acted = any(turn.kind != "prompt" for turn in before)
        is_correction = has_acted and not first.is_learned and cues.is_objection(first.opening)
        yield Exchange(turns[start:end], before if is_correction else [], turns[-1].at)
        before = turns[start:end]


def _is_unlearned(exchange: Exchange) -> bool:
    # A summary repeats the turns before it, unless there are none.
    kinds = _PROSE if exchange.turns[0].kind == "prompt" else (*_PROSE, "summary")
    return any(turn.kind in kinds and not turn.is_learned for turn in exchange.turns)


def _identity(exchange: Exchange) -> tuple[int, str, int]:
    return exchange.turns[0].at, exchange.turns[0].opening, len(exchange.turns)
