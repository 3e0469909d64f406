"""Finding a run of lines again in a file that has changed. Lines count from 1, and a span includes both ends."""

from collections.abc import Sequence
from zlib import crc32

from contextui.core.drift.contents import digest

Span = tuple[int, int]

_SLOW_TO_ALIGN = 2000


def opening(line: bytes) -> int:
    """Enough to pass over most lines, and too little to tell what one says."""
    return crc32(line) & 0xFF


def occurrences(lines: Sequence[bytes], length: int, wanted: str, first: int | None, key: bytes = b"") -> list[int]:
    """Where the runs with a digest start. `first` is the `opening` of such a run, if known."""
    starts = (at for at in range(len(lines) - length + 1) if first is None or opening(lines[at]) == first)
    return [at + 1 for at in starts if digest(lines[at : at + length], key) == wanted]


def follow(old: Sequence[str], span: Span, new: Sequence[str]) -> Span | None:
    """What has become of a span, by a diff of the whole file. None if it was taken out."""
    low, high = span[0] - 1, span[1]
    kept: list[int] = []
    for tag, old_start, old_end, new_start, new_end in _alignment(old, new):
        if tag == "insert" or old_end <= low or old_start >= high:
            continue
        # Of a block that was rewritten together with its neighbours, the span gets only its own share.
        start = new_start + max(low - old_start, 0)
        end = new_end if old_end <= high else min(new_start + high - old_start, new_end)
        kept += [at for at in range(start, end) if new[at].strip()]
    if kept:
        return kept[0] + 1, kept[-1] + 1
    if low < len(old) and old[low].strip() and old.count(old[low]) == new.count(old[low]) == 1:  # Moved and edited.
        start = new.index(old[low])
        return start + 1, min(start + high - low, len(new))
    return None


def _alignment(old: Sequence[str], new: Sequence[str]) -> list[tuple[str, int, int, int, int]]:
    from difflib import SequenceMatcher

    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((at for at in range(shorter - head) if old[-1 - at] != new[-1 - at]), shorter - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    middles = old[head:old_end], new[head:new_end]
    matcher = SequenceMatcher(lambda line: not line.strip(), *middles, autojunk=new_end - head > _SLOW_TO_ALIGN)
    return [
        ("equal", 0, head, 0, head),
        *((tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in matcher.get_opcodes()),
        ("equal", old_end, len(old), new_end, len(new)),
    ]
