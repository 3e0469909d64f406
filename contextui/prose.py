"""The parts of a note's text that people label, as in `Rationale: …` or a heading `Rejected`."""

import re
from collections.abc import Mapping
from typing import Any

_REASONS = "rationale|reasons?|why|because"
_DEAD_ENDS = "rejected|what was rejected|failed|what failed|tried|dead ends?|did not work|didn't work"
_OTHERS = "choice|trade-?offs?|problem|cause|fix|done|next|fact|source|purpose|command|worked"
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
    return note.get("what_failed") or _part(note.get("body") or "", _DEAD_ENDS)


def _part(text: str, names: str) -> str:
    text = text[:_READ]
    if not re.search(rf"(?:{names})[*_ ]*[:\r\n]", text.lower()):  # Most notes have no label, and this tells quickly.
        return ""
    match = re.search(rf"{_label(names)}\s*+(.*?){_NEXT}", text, _FLAGS)
    return match[1].strip() if match else ""
