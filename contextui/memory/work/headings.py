"""What each heading of a plan opens: a step, a list of steps, or text that is no work."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

Role = Literal["title", "step", "steps", "criteria", "checks", "prose", "other"]

_NUMBER = r"\d{1,2}[a-z]?(?:\.\d{1,2})*"
_NAMED = re.compile(
    rf"(?:step|phase|stage|task|part|milestone) (?:{_NUMBER}|[a-h]|[ivx]{{1,4}})\b[*_]*[\s:.)–—-]*", re.IGNORECASE
)
_NUMBERED = re.compile(rf"(?:{_NUMBER}(?:[.):]|\s[–—-])|\d{{1,2}}(?:\.\d{{1,2}})+)[*_]*\s+")
_SECTIONS: dict[Role, str] = {
    "steps": r"(implementation |next )?(steps|tasks|plan|phases)|implementation|to-?dos?",
    "criteria": r"(success|acceptance) criteria|definition of done",
    "checks": r"(manual |automated )?(verification|validation|testing|test(?= ))( plan| steps| strategy| checklist)?"
    r"( (and|&) (verification|validation|testing))?|how to (test|verify)",
    "prose": r"(key |critical |open |known |relevant |affected )?(risks?|notes?|context|background|(non-?)?goals?|"
    r"assumptions|constraints|questions|references|alternatives|decisions|trade-?offs|files|out of scope|overview|"
    r"summary)( considered| and mitigations?| changed| modified| to (change|modify|create))?",
}
NO_WORK = ("criteria", "checks", "prose")


class Heading(NamedTuple):
    level: int
    text: str
    """For a step, less its number, so that it is the same step when a revision renumbers it."""
    role: Role


def read(headings: Sequence[tuple[int, str]]) -> Iterator[Heading]:
    """From each one's level and text, in order."""
    has_title = [level for level, _ in headings].count(1) == 1
    above: list[Heading] = []
    for place, (level, written) in enumerate(headings):
        above = [one for one in above if one.level < level]
        text = written.strip("*_ ")
        named = _NAMED.match(text)
        number = named or _NUMBERED.match(text)
        rest = (number and text[number.end() :].strip("*_ ")) or text
        section = next((role for role, names in _SECTIONS.items() if re.fullmatch(f"({names}):?", rest, re.I)), None)
        role: Role
        if has_title and place == 0 and level == 1 and section not in NO_WORK:
            role = "title"
        elif named or (number and section == "checks"):
            role = "step"
        elif section:
            role = section
        elif above and above[-1].role in NO_WORK and above[-1].level > 1:
            role = above[-1].role
        else:
            role = "step" if number else "other"
        above.append(Heading(level, rest, role))
        yield above[-1]
