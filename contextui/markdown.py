"""Helpers for reading Markdown: headings, code fences, and the labelled parts of a note."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

FENCES = ("```", "~~~")

_MIN_WRAP_WIDTH = 56
_ITEM = r" *(?:[-*+•]|\d{1,9}[.)]) "
_NOT_PROSE = r"\s*(?:$|[|#>$]|```|~~~|---|===)"
_FIELD = r" *[A-Z][\w-]*: "


def is_heading(line: str) -> bool:
    return line.startswith("#") and line.lstrip("#").startswith(" ")


def is_fence(line: str) -> bool:
    """Return whether a line starts with a code fence. Callers strip whatever indentation they allow."""
    return line.startswith(FENCES)


def fence_marker(line: str) -> str:
    """Return the run of backticks or tildes that starts a fence line, or "" for any other line."""
    return line[: len(line) - len(line.lstrip(line[0]))] if is_fence(line) else ""


def code_blocks(text: str) -> Iterator[tuple[str, int, int | None]]:
    """Yield the marker, start and end of each fenced code block. The end is None if the block is never closed."""
    opening, start, end = "", 0, -1
    for line in text.split("\n"):
        end += len(line) + 1
        if not (marker := fence_marker(stripped := line.lstrip(" \t"))):
            continue
        rest = stripped[len(marker) :]
        if not opening and not (marker[0] == "`" and "`" in rest):  # More backticks make it inline code.
            opening, start = marker, end - len(line)
        elif opening and marker.startswith(opening) and not rest.strip():
            yield opening, start, end
            opening = ""
    if opening:
        yield opening, start, None


def paragraphs(text: str) -> list[str]:
    """Split a text into its paragraphs and list items, without the items' markers."""
    parts = re.split(r"\n[ \t\r]*(?=\n)|(?:^|\n)[ \t]*(?:[-*+]|\d{1,9}[.)]) ", text)
    return list(filter(None, map(str.strip, parts)))


def without_headings(text: str) -> str:
    """Return a text with its `#` headings blanked."""
    return re.sub(r"(?m)^#{1,6} .*", "", text)


def sentences(text: str) -> set[str]:
    """Return a text's sentences in a form for comparing them: without case, emphasis, spacing or a final stop."""
    plain = (" ".join(re.sub(r"\*\*|`", "", one).casefold().split()) for one in paragraphs(text))
    return {sentence.rstrip(".!") for one in plain for sentence in re.split(r"(?<=[.!?]) ", one)}


def unwrapped(text: str) -> str:
    """Join the lines of hard-wrapped prose, as in a commit message, so that it can be wrapped to another width.

    Short lines, code, tables and the starts of list items and of `Label: value` lines keep their breaks.
    """
    lines = text.split("\n")
    joined, is_code = lines[:1], False
    for previous, line in pairwise(lines):
        is_code ^= is_fence(previous.lstrip())
        is_full = len(previous) + len(line.lstrip().partition(" ")[0]) >= _MIN_WRAP_WIDTH
        is_indented_code = line.startswith(("    ", "\t")) and not re.match(_ITEM, joined[-1])
        is_apart = re.match(_NOT_PROSE, previous) or re.match(f"{_NOT_PROSE}|{_ITEM}|{_FIELD}", line)
        if is_full and not (is_code or is_indented_code or is_apart):
            joined[-1] += f" {line.lstrip()}"
        else:
            joined.append(line)
    return "\n".join(joined)


# Labelled parts of a note, such as `Rationale: …` or a section headed `Rejected`

_REASONS = "rationale|reasons?|why|because"
_DEAD_ENDS = (
    "(?:rejected|failed|discarded|abandoned)(?: (?:alternative|option|approach|idea|attempt)(?:e?s)?)?"
    "|(?:alternatives?|options?|approach(?:es)?) (?:rejected|tried)|(?:alternatives?|approach(?:es)?) considered"
    "|considered and rejected|tried and failed"
    "|what was rejected|what failed|tried|ruled out|dead[ -]ends?|(?:what )?(?:did not|didn['’]t) work"
)
_OTHER_LABELS = "choice|trade-?offs?|problem|cause|fix|done|next|fact|source|purpose|command|worked"
_TRIED = r"\s*(?:(?:I|we) )?tried "
_FAILED = (
    r"(?:\bnot|n['’]t|\bnever) (?:work|help|fix)|\b(?:no luck|gave up|dead end|too slow|to no avail|no effect)\b"
    r"|\b(?:it|that|this|which|they|but|still) (?:fail(?:s|ed)|broke|breaks|crashe[sd]|h[au]ngs?|deadlock(?:s|ed))\b"
    r"|\bfailed(?:[.,:;]|$| (?:with|because)\b)"
)
_WORKED_LATER = r"\bworks now\b|\bnow (?:it )?works\b|\bat first\b"
_MAX_LABEL_LENGTH = 24
"""This many characters before a colon are checked for a label. It must cover the longest one."""
_MAX_ATTEMPTS, _ATTEMPT_LENGTH = 6, 300
_GAP = "\n[…]\n"
_SEARCHED_LENGTH = 4_000
"""How many characters are searched for a label. One further down is not what the note is about."""


def _label(names: str) -> str:
    """Return a pattern for one of the names as a label, at the start of a line or sentence or as a heading."""
    # The names come only once, since they are slow to compile. The start's group says which ending must follow.
    return rf"(?:(^[ \t>*_-]*)|(^#+ *)|(?<=[.;] ))(?:{names})(?(1)[*_]*:[*_]*|(?(2):? *\r?$|:))"


_PART_END = rf"(?=\n\s*\n|{_label(f'{_REASONS}|{_DEAD_ENDS}|{_OTHER_LABELS}')}|^#|\Z)"
_FLAGS = re.IGNORECASE | re.MULTILINE | re.DOTALL


def reason(note: Mapping[str, Any]) -> str:
    """Return a note's rationale, from its field or else from a labelled part of its body."""
    return note.get("rationale") or _labelled_part(note.get("body") or "", _REASONS)


def dead_end(note: Mapping[str, Any]) -> str:
    """Return what a note says was tried and failed, or was rejected."""
    body = note.get("body") or ""
    return note.get("what_failed") or _labelled_part(body, _DEAD_ENDS) or _failed_attempt(body)


def before_details(text: str) -> str:
    """Return the start of a text, up to its labelled reason or dead end."""
    label = re.search(_label(f"{_REASONS}|{_DEAD_ENDS}"), text, _FLAGS)
    return text[: label.start() if label else None].strip()


def failed_attempts(note: Mapping[str, Any]) -> list[str]:
    """Return what a note's dead end says was tried: the first sentence of each paragraph and list item."""
    items = paragraphs(dead_end(note)[:_SEARCHED_LENGTH])
    sentences = (re.split(r"(?<=[.!?])\s+(?![a-z])", item, maxsplit=1)[0] for item in items)
    return [sentence[:_ATTEMPT_LENGTH] for sentence in sentences][:_MAX_ATTEMPTS]


def abridged(text: str, length: int) -> str:
    """Shorten a text by cutting out its middle, at line breaks if possible. The end often says what comes next."""
    if len(text) <= length:
        return text
    half = (length - len(_GAP)) // 2
    start, end = text[:half], text[-half:]
    if (cut := start.rfind("\n", half // 2)) >= 0:
        start = start[:cut]
    return start.rstrip() + _GAP + end[end.find("\n", 0, half // 2) + 1 :].lstrip("\n")


def _failed_attempt(text: str) -> str:
    """Return what follows "Tried" in a first paragraph such as `Tried polling, but it did not work`."""
    if "tried " not in text[:16].lower() or not (opening := re.match(_TRIED, text, re.IGNORECASE)):
        return ""
    paragraph = re.split(r"\n\s*\n", text[opening.end() : _SEARCHED_LENGTH], maxsplit=1)[0].strip()
    return (
        paragraph if re.search(_FAILED, paragraph, _FLAGS) and not re.search(_WORKED_LATER, paragraph, _FLAGS) else ""
    )


def _labelled_part(text: str, names: str) -> str:
    """Return the text after the first of these labels, up to the next label or blank line."""
    text = text[:_SEARCHED_LENGTH]
    # Most notes have no label, which the headings and the words before colons show quickly.
    places = [*(part.rstrip("*_")[-_MAX_LABEL_LENGTH:] for part in text.split(":")[:-1]), *re.findall("#.*", text)]
    if not re.search(rf"(?:{names}):? *\r?$", "\n".join(places).lower(), re.MULTILINE):
        return ""
    if not (label := re.search(rf"{_label(names)}\s*", text, _FLAGS)):
        return ""
    end = re.compile(_PART_END, _FLAGS).search(text, label.end())  # Compiled apart, since all labels share it.
    return text[label.end() : end.start()].strip() if end else ""
