"""SaveContext's words, and ours for them."""

from collections.abc import Sequence
from datetime import datetime

from contextui.clock import to_moment
from contextui.errors import BadInput
from contextui.mcp.tools import Parameter, choice, count, text
from contextui.model.vocabulary import ISSUE_TYPES, PRIORITIES

CATEGORIES = ("reminder", "decision", "progress", "note")
MEMORY_CATEGORIES = ("command", "config", "note")
LEVELS = {"high": ("critical", "high"), "normal": ("normal",), "low": ("low", "lowest")}
"""An item's priorities, each with those of a note that it stands for."""
ISSUE_STATUSES = ("backlog", "open", "in_progress", "blocked", "closed", "deferred")
MOST_URGENT = len(PRIORITIES) - 1
EMPTY = "(empty)"
"""The body of a note whose value is empty."""

NAME = text(required=True)
CATEGORY = choice(CATEGORIES)
CATEGORY_LIST = Parameter("array", items=CATEGORY)
LEVEL = choice(LEVELS)
ISSUE_TYPE = choice(ISSUE_TYPES)
ISSUE_STATUS = choice(ISSUE_STATUSES)
PRIORITY = count("0 to 4, the most urgent")
TITLE = text("Its present title, as a check", required=True)
PATH = text("A project's folder; by default this one")


def priority_word(number: int) -> str:
    if number > MOST_URGENT:
        raise BadInput(f"A priority is from 0 to {MOST_URGENT}, the most urgent, not {number}.")
    return PRIORITIES[MOST_URGENT - number]


def priority_number(word: str) -> int:
    return MOST_URGENT - PRIORITIES.index(word)


def priority_words(least: int, most: int = MOST_URGENT) -> list[str]:
    words = priority_word(least), priority_word(most)
    if least > most:
        raise BadInput(f"No priority is at least {least} and at most {most}.")
    return list(PRIORITIES[PRIORITIES.index(words[1]) : PRIORITIES.index(words[0]) + 1])


def level(priority: str) -> str:
    return next(name for name, ours in LEVELS.items() if priority in ours)


def labels(given: Sequence[str]) -> list[str]:
    return [label.lower() for label in given if label.strip()]


def body(value: str) -> str:
    return value if value.strip() else EMPTY


def milliseconds(when: datetime) -> int:
    return to_moment(when) // 1000
