"""Any amount of transcripts with real text, in the proportions of real conversations.

Prompts are about 0.1% of the bytes, the agent's prose 0.75% and summaries 0.3%. The rest is calls, output and
bookkeeping.
"""

import uuid
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

from contextui.clock import DAY, system_clock
from tests.transcripts import writers

_CLIENTS = ("claude-code", "codex", "claude-code", "gemini", "claude-code", "opencode", *["claude-code"] * 4)
_SHARES = {"prompt": 0.001, "reply": 0.0075, "summary": 0.003}
_MEDIAN_LENGTHS = {"prompt": 120, "reply": 200, "summary": 6000}
_MEDIAN_CONVERSATION_BYTES = 400_000
_MEDIAN_OUTPUT_LENGTH = 700
_PERIOD = 90 * DAY


def write(home: Path, folder: Path, megabytes: float, texts: Sequence[str], seed: int = 1) -> list[Any]:
    """Write conversations in a folder into a user's home, and return their writers, the oldest first.

    They are spread over the last 90 days, and end more than a day ago.
    """
    random, prose = Random(seed), "\n".join(texts)
    total, written, chats = int(megabytes * 1e6), 0, []
    start = system_clock() - _PERIOD - 2 * DAY
    for number in count():
        size = min(_varied(random, _MEDIAN_CONVERSATION_BYTES, 1.5), total // 8, total - written)
        id, at = str(uuid.UUID(int=random.getrandbits(128))), start + _PERIOD * written // total
        branch = random.choice(["main", f"topic-{number // 5}"])
        with writers.start(
            _CLIENTS[number % len(_CLIENTS)], home, folder, id=id, branch=branch, at=at
        ).at_once() as chat:
            _converse(chat, size, prose, random)
        chats.append(chat)
        if (written := written + chat.size) >= total:
            break
    return chats


def _converse(chat: Any, size: int, prose: str, random: Random) -> None:
    def text(median: int, spread: float = 1.0) -> str:
        start = prose.rfind("\n", 0, random.randrange(len(prose))) + 1
        return prose[start : start + _varied(random, median, spread)]

    said = {"prompt": 0, "reply": 0, "summary": _MEDIAN_LENGTHS["summary"] // 2}
    while not said["prompt"] or chat.size < size:
        for kind, share in _SHARES.items():
            if said[kind] <= chat.size * share:
                getattr(chat, kind)(words := text(_MEDIAN_LENGTHS[kind], 0.5 if kind == "summary" else 1.0))
                said[kind] += len(words)
        roll, path = random.random(), f"src/area{random.randrange(20)}/module{random.randrange(15)}.py"
        if roll < 0.15:
            chat.edit(path, text(6000))
        elif roll < 0.19:
            chat.failure(f"pytest tests/{path}", text(_MEDIAN_OUTPUT_LENGTH))
        elif roll < 0.192:
            chat.plan(text(1500))
        elif roll < 0.3:
            chat.injected(text(500))
        else:
            chat.output(text(_MEDIAN_OUTPUT_LENGTH, 1.5), f"cat {path}")
    chat.reply(text(_MEDIAN_LENGTHS["reply"]))


def _varied(random: Random, median: int, spread: float) -> int:
    return 1 + int(median * random.lognormvariate(0, spread))
