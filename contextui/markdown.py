"""The telling parts of a text: those labelled, as in `Rationale: …` or a heading `Rejected`, and its two ends."""

import re
from collections.abc import Mapping
from typing import Any

_REASONS = "rationale|reasons?|why|because"
_DEAD_ENDS = "rejected|what was rejected|failed|what failed|tried|dead ends?|did not work|didn't work"
_OTHERS = "choice|trade-?offs?|problem|cause|fix|done|next|fact|source|purpose|command|worked"
_TRIED = r"\s*(?:(?:I|we) )?tried "
_IN_VAIN = (
    r"(?:\bnot|n['’]t|\bnever) (?:work|help|fix)|\b(?:no luck|gave up|dead end|too slow|to no avail|no effect)\b"
    r"|\b(?:it|that|this|which|they|but|still) (?:fail(?:s|ed)|broke|breaks|crashe[sd]|h[au]ngs?|deadlock(?:s|ed))\b"
    r"|\bfailed(?:[.,:;]|$| (?:with|because)\b)"
)
_AFTER_ALL = r"\bworks now\b|\bnow (?:it )?works\b|\bat first\b"
_GAP = "\n[…]\n"
_READ = 4_000
"""Characters. A label further down a long text is not what the note is about."""


def _label(names: str) -> str:
    return rf"(?:^[ \t>*_-]*(?:{names})[*_]*:[*_]*|^#+ *(?:{names}):? *\r?$|(?<=[.;] )(?:{names}):)"


_NEXT = rf"(?=\n\s*\n|{_label(f'{_REASONS}|{_DEAD_ENDS}|{_OTHERS}')}|^#|\Z)"
_FLAGS = re.IGNORECASE | re.MULTILINE | re.DOTALL


def reason(note: Mapping[str, Any]) -> str:
    return note.get("rationale") or _part(note.get("body") or "", _REASONS)


def dead_end(note: Mapping[str, Any]) -> str:
    """What a note says was tried and failed, or was rejected."""
    body = note.get("body") or ""
    return note.get("what_failed") or _part(body, _DEAD_ENDS) or _vain_attempt(body)


def abridged(text: str, length: int) -> str:
    """Its start and its end, where an account says what comes next, cut at line breaks where some are near."""
    if len(text) <= length:
        return text
    half = (length - len(_GAP)) // 2
    start, end = text[:half], text[-half:]
    if (cut := start.rfind("\n", half // 2)) >= 0:
        start = start[:cut]
    return start.rstrip() + _GAP + end[end.find("\n", 0, half // 2) + 1 :].lstrip("\n")


def _vain_attempt(text: str) -> str:
    """The rest of a first paragraph such as `Tried polling, but it did not work`."""
    if "tried " not in text[:16].lower() or not (opening := re.match(_TRIED, text, re.IGNORECASE)):
        return ""
    told = re.split(r"\n\s*\n", text[opening.end() : _READ], maxsplit=1)[0].strip()
    return told if re.search(_IN_VAIN, told, _FLAGS) and not re.search(_AFTER_ALL, told, _FLAGS) else ""


def _part(text: str, names: str) -> str:
    text = text[:_READ]
    if not re.search(rf"(?:{names})[*_ ]*[:\r\n]", text.lower()):  # Most notes have no label, and this tells quickly.
        return ""
    match = re.search(rf"{_label(names)}\s*+(.*?){_NEXT}", text, _FLAGS)
    return match[1].strip() if match else ""
