"""What each heading or label of a plan opens: a step, a list of steps, or text that is not work."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

Role = Literal["title", "step", "steps", "criteria", "checks", "prose", "excluded", "other"]

_NUMBER = r"\d{1,2}[a-z]?(?:\.\d{1,2})*"
_NAMED = re.compile(
    rf"(?:step|phase|stage|task|part|milestone) (?:{_NUMBER}|[a-h]|[ivx]{{1,4}})\b[*_]*[\s:.)–—-]*", re.IGNORECASE
)
_NUMBERED = re.compile(rf"(?:{_NUMBER}(?:[.):]|\s[–—-])|\d{{1,2}}(?:\.\d{{1,2}})+)[*_]*\s+")
_LONGEST_NAME = 200
_EXCLUDED = (
    r"out[ -]of[ -]scope|not in (the )?scope|non[- ]?(goals?|scope|objectives?)|exclusions|excluded|not included|"
    r"not planned|deferred|postponed|future (work|enhancements|improvements|considerations|ideas)|"
    r"((what|things) )?((we|i|this( \w+)?)('re|'m| are| am| is| does| will)? )?(not|won't|will not) "
    r"(be )?(do|doing|done|build|building|cover|covered|included?|changing)"
)
_SECTIONS: dict[Role, str] = {
    "excluded": rf"(.* (is|are) |goals (and|&|/) )?(explicitly |deliberately )?({_EXCLUDED})"
    r"( items| work| (for|in|of|from|until|to) .*| yet| now| here| ?[(/&,–—].*| (and|-) .*)?",
    "steps": r"(implementation |next )?(steps|tasks|plan|phases)|implementation|to-?dos?",
    "criteria": r"(success|acceptance) criteria|definition of done",
    "checks": r"(manual |automated )?(verification|validation|testing|test(?= ))( plan| steps| strategy| checklist)?"
    r"( (and|&) (verification|validation|testing))?|how to (test|verify)",
    "prose": r"(key |critical |open |known |relevant |affected )?(risks?|notes?|context|background|goals?|"
    r"assumptions|constraints|questions|references|alternatives|decisions|trade-?offs|files|overview|"
    r"roll-?back( plan| strategy| steps| procedure)?|(implementation |completion )?(summary|notes))"
    r"( considered| (and|&) mitigations?| changed| modified| to (change|modify|create))?",
}
NO_WORK = ("criteria", "checks", "prose", "excluded")


class Heading(NamedTuple):
    level: int
    text: str
    """For a step, less its number, so that it is the same step when a revision renumbers it."""
    role: Role


def read(headings: Sequence[tuple[int, str, bool]]) -> Iterator[Heading]:
    """From each one's level, its text and whether checkboxes follow it, in order."""
    has_title = [level for level, *_ in headings].count(1) == 1
    above: list[Heading] = []
    for place, (level, written, has_checkboxes) in enumerate(headings):
        above = [one for one in above if one.level < level]
        text = re.sub(r"^[^\w`\[(\"'.]+", "", written).strip("*_ ")  # Less an opening emoji.
        named = _NAMED.match(text)
        number = named or _NUMBERED.match(text)
        rest = (number and text[number.end() :].strip("*_ ")) or text
        section = _section(rest)
        inherited = above[-1].role if above and above[-1].role in NO_WORK and above[-1].level > 1 else None
        role: Role
        if has_title and place == 0 and level == 1 and section not in NO_WORK:
            role = "title"
        elif "excluded" in (section, inherited):
            role = "excluded"
        elif inherited == "criteria" and section == "checks":
            role = "criteria"
        elif named or (number and (section == "checks" or (section == "prose" and has_checkboxes))):
            role = "step"
        elif section:
            role = section
        else:
            role = inherited or ("step" if number else "other")
        above.append(Heading(level, rest, role))
        yield above[-1]


def label_role(line: str) -> Role | None:
    """What a line such as `Out of scope:` or `**Risks**` makes of the list under it."""
    role = _section(line)
    return role if role == "excluded" or line.rstrip().endswith((":", "*", "_")) else None


def _section(text: str) -> Role | None:
    if len(text) > _LONGEST_NAME:
        return None
    name = " ".join(re.sub(r"^\W+|[^\w)]+$", "", re.sub("[*_]", "", text)).replace("’", "'").lower().split())
    return next((role for role, names in _SECTIONS.items() if re.fullmatch(names, name)), None)
