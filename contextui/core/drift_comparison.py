"""Comparing one cited version with a file: whether its tokens are still there, and on which lines."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from contextui.core import cited_files, fingerprints
from contextui.core.cited_files import Content, Version
from contextui.core.fingerprints import Code, Run, Span

_SLOW_TO_ALIGN = 2000
"""Above this many changed lines, difflib uses its faster and less exact heuristic."""


class Finding(NamedTuple):
    """Where cited code is now, and how it has changed. `Verdict` explains the values of `change`."""

    path: str
    span: Span | None
    change: str | None


def is_same_file(version: Version, content: Content) -> bool:
    return bool(version.blob) and content.blob(len(version.blob or "")) == version.blob


def by_hashes(version: Version, path: str, content: Content, key: bytes) -> Finding | None:
    """Return a version's `Finding` if its hashes show that the code is unchanged. Otherwise use `with_old_file`."""
    if is_same_file(version, content):
        return Finding(path, version.span, None)
    if version.symbol:
        code, name = content.code(version.path), symbol_in(version, content)
        return Finding(path, code.extent(name), None) if name and code.digest_of([name]) == version.tokens else None
    if not version.span:
        is_same = cited_files.digest(content.lines, key if version.owner else b"") == version.digest or (
            version.tokens and content.is_text and content.code(version.path).digest_of(version.parts) == version.tokens
        )
        return Finding(path, None, None) if is_same else None
    if not version.run:
        return None
    run, (matches, others) = Run(*version.run), _matches(version, content)
    twins = [match.span for match in matches if match.has_same_neighbours]
    if len(twins) == run.twins + 1 > run.rank:
        return Finding(path, _with_margins(version, twins[run.rank], content), None)
    is_unique = len(matches) == 1 and not others
    return Finding(path, _with_margins(version, matches[0].span, content), None) if is_unique else None


def with_old_file(version: Version, path: str, content: Content, key: bytes, old: Content | None) -> Finding:
    """Return the finding for code that has changed or is hard to place, given the cited file if it can be had."""
    if not content.is_text:
        return Finding(path, None, "changed")
    # The stored hashes may be missing, as in format 1, or come from a release that split tokens differently.
    if old and cited_files.exact_version(old, version.place).digest == version.digest:
        version = cited_files.with_tokens(version, old)
        if finding := by_hashes(version, path, content, key):
            return finding
    if not (span := version.span):
        return Finding(path, None, "changed")
    if version.symbol:
        now = content.code(version.path).extent(symbol_in(version, content))
        if now and now in _exact_copies(version, range(now[0], now[0] + 1), content):
            return Finding(path, now, None)
    else:
        now = _follow(version, span, content, old)
        if intact := _among_copies(version, span, now, content, key):
            return Finding(path, intact, None)
    return Finding(path, now, "changed") if now else Finding(path, span, "removed")


def symbol_in(version: Version, content: Content) -> str | None:
    """Return the hashed name of the cited symbol in a file. If its code is intact, it may be in another class."""
    code, cited = content.code(version.path), version.symbol or ""
    if (name := fingerprints.digest([cited])) in code.symbols:
        return name
    namesakes = (fingerprints.digest([symbol.name]) for symbol in code.source.find(cited.rpartition(".")[2]))
    return next((name for name in namesakes if code.digest_of([name]) == version.tokens), None)


def differing_lines(
    version: Version, old: Content, new: Content | None, first: int | None, last: int | None
) -> Iterator[tuple[Span, Span | None]]:
    """Yield the old and new lines of each piece of changed code, given the lines that a citation now has."""
    if version.parts and new:
        before, after = old.code(version.path), new.code(version.path)
        changed = (name for name in version.parts if before.digest_of([name]) != after.digest_of([name]))
        yield from sorted(
            ((span, after.extent(name)) for name in changed if (span := before.extent(name))), key=lambda pair: pair[0]
        )
    else:
        yield version.span or (1, len(old.lines)), (first or 1, last or len(new.lines)) if new else None


# Cited lines


def _code(version: Version, content: Content) -> Code:
    return content.code(version.path, as_words=bool(version.as_words))


def _matches(version: Version, content: Content) -> tuple[list[fingerprints.Match], int]:
    """Return the places that have the cited tokens, and how many other such places there used to be.

    Only the symbol that contained the lines is searched, unless it has been renamed or removed.
    """
    assert version.run
    code, run = _code(version, content), Run(*version.run)
    if version.scope in code.symbols:
        return code.find(version.tokens or "", run, version.scope), run.in_scope
    found = code.find(version.tokens or "", run, None)
    if version.scope:  # The run's twins were counted within a symbol, so its neighbours no longer identify it.
        found = [match._replace(has_same_neighbours=False) for match in found]
    return found, run.in_file


def _among_copies(version: Version, span: Span, now: Span | None, content: Content, key: bytes) -> Span | None:
    """Return the cited lines among identical ones, or None if they changed. `now` is where a diff puts them."""
    if version.run:
        matches, others = _matches(version, content)
        copies = [_with_margins(version, match.span, content) for match in matches]
    else:
        starts = range(1, len(content.lines) + 1)
        copies, others = _exact_copies(version, starts, content, key if version.owner else b""), version.repeats or 0
    # If one of several identical blocks is gone, only its position tells whether it was the cited one.
    if len(copies) > others or (now and any(first <= now[0] and now[1] <= last for first, last in copies)):
        return min(copies, key=lambda copy: abs(copy[0] - (now or span)[0]))
    return None


def _exact_copies(version: Version, starts: range, content: Content, key: bytes = b"") -> list[Span]:
    """Return the ranges that begin at one of these lines and have exactly the cited text."""
    assert version.span
    length = version.span[1] - version.span[0] + 1
    return [
        (first, first + length - 1)
        for first in starts
        if cited_files.digest(content.lines[first - 1 : first - 1 + length], key) == version.digest
    ]


def _with_margins(version: Version, found: Span, content: Content) -> Span:
    """Extend the lines of the cited tokens over the comments and blank lines that were cited with them, if intact."""
    assert version.span
    starts = range(max(found[1] - (version.span[1] - version.span[0]), 1), found[0] + 1)
    return next(iter(_exact_copies(version, starts, content)), found)


def _follow(version: Version, span: Span, content: Content, old: Content | None) -> Span | None:
    """Return the lines that have replaced the cited ones, or None if they were removed."""
    scope = _code(version, content).extent(version.scope) if version.scope else None
    first, last = scope or (1, len(content.lines))
    if old is None:
        if span[0] <= last and first <= span[1]:
            return max(span[0], first), min(span[1], last)
        return scope
    before = _code(version, old)
    old_scope = (scope and before.extent(version.scope)) or (1, len(old.lines))
    if scope and before.covers(span, old_scope):
        return scope
    old_lines, new_lines = before.lines(*old_scope), _code(version, content).lines(first, last)
    kept = _corresponding(old_lines, max(span[0] - old_scope[0], 0), span[1] - old_scope[0] + 1, new_lines)
    return (first + kept[0], first + kept[-1]) if kept else None


def _corresponding(old: Sequence[str], low: int, high: int, new: Sequence[str]) -> Sequence[int]:
    """Return the positions in `new` of what a diff pairs with `old[low:high]`."""
    kept: list[int] = []
    for tag, old_start, old_end, new_start, new_end in _alignment(old, new):
        if tag == "insert" or old_end <= low or old_start >= high:
            continue
        start, end = new_start + max(low - old_start, 0), new_end if old_end <= high else new_start + high - old_start
        if old_end - old_start != new_end - new_start and (old_start < low or high < old_end):
            # A larger block was rewritten or wrapped differently, so only its tokens can be paired.
            cited = _by_tokens(old[old_start:old_end], low - old_start, high - old_start, new[new_start:new_end])
            start, end = (new_start + cited[0], new_start + cited[-1] + 1) if cited else (start, end)
        kept += [at for at in range(start, min(end, new_end)) if new[at]]
    if not kept and low < len(old) and old[low] and old.count(old[low]) == new.count(old[low]) == 1:
        start = new.index(old[low])  # Moved and edited.
        return range(start, min(start + high - low, len(new)))
    return kept


def _by_tokens(old: Sequence[str], low: int, high: int, new: Sequence[str]) -> list[int]:
    """Return the positions of the lines in `new` that have the tokens of `old[low:high]`, if most of them remain."""
    before, after = ([(word, at) for at, line in enumerate(lines) for word in line.split()] for lines in (old, new))
    if max(len(before), len(after)) > _SLOW_TO_ALIGN:
        return []
    blocks = _alignment([word for word, _ in before], [word for word, _ in after])
    pairs = ((a + n, c + n) for tag, a, b, c, _ in blocks if tag == "equal" for n in range(b - a))
    kept = [after[new_at][1] for old_at, new_at in pairs if low <= before[old_at][1] < high]
    return kept if 2 * len(kept) > sum(low <= at < high for _, at in before) else []


def _alignment(old: Sequence[str], new: Sequence[str]) -> list[tuple[str, int, int, int, int]]:
    """Return difflib's opcodes for two texts. Their common start and end are skipped, for speed."""
    from difflib import SequenceMatcher

    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((at for at in range(shorter - head) if old[-1 - at] != new[-1 - at]), shorter - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    middles = old[head:old_end], new[head:new_end]
    matcher = SequenceMatcher(lambda line: not line, *middles, autojunk=new_end - head > _SLOW_TO_ALIGN)
    return [
        ("equal", 0, head, 0, head),
        *((tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in matcher.get_opcodes()),
        ("equal", old_end, len(old), new_end, len(new)),
    ]
