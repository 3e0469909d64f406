"""The words that records are described with, and the limits on their size."""

from collections.abc import Callable, Collection

from contextui.errors import BadInput
from contextui.text import did_you_mean, quoted

RECORDS = ("note", "thread", "plan", "issue", "checkpoint")
COMMENTED = ("note", "thread", "plan", "issue")
"""The types of record that can have comments."""

DEFAULT_LIFETIMES = {
    "note": "never",
    "decision": "never",
    "fact": "never",
    "command": "never",
    "config": "never",
    "progress": "never",
    "trace": "never",
    "error": "30d",
    "reminder": "14d",
    "scratch": "1d",
}
NOTE_KINDS = tuple(DEFAULT_LIFETIMES)
SCOPES = ("project", "branch", "session")
ACTION_TYPES = ("conversation", "research", "decision", "file_edit", "tool_use")
PRIORITIES = ("critical", "high", "normal", "low", "lowest")
NORMAL = PRIORITIES.index("normal")

THREAD_KINDS = ("open", "watch")
THREAD_STATES = ("live", "stale", "expired-watch", "archived", "closed")
PLAN_STATUSES = ("draft", "active", "completed", "cancelled")
ISSUE_TYPES = ("task", "bug", "feature", "epic", "chore")
ISSUE_STATUSES = ("backlog", "open", "in_progress", "blocked", "deferred", "closed")
ISSUE_LINKS = ("blocked_by", "related", "discovered_from", "duplicate_of")
SESSION_STATUSES = ("active", "paused", "completed")
_COMMON_SORTS = ("id", "title", "author", "age", "created", "updated")
SORTS = {
    "note": (*_COMMON_SORTS, "kind", "priority", "key", "reads"),
    "issue": (*_COMMON_SORTS, "type", "priority", "status", "epic", "holder", "assignee"),
    "thread": (*_COMMON_SORTS, "kind", "status"),
    "plan": _COMMON_SORTS,
}
"""The fields that a list of each type of record can be sorted by."""
ME, NOBODY = "me", "none"
"""The words for the caller and for no one, where an assignee is named."""
SEARCH_MODES = ("hybrid", "words", "meaning")
PAST_SOURCES = ("conversation:", "commit:")
"""How the `source` of a note that was learned from history starts."""
SEARCH_PLACES = ("records", "conversations", "commits")

TEMPLATES = {
    "decision": "Choice: \n\nRationale: \n\nTrade-offs: \n\nRejected: ",
    "error": "Problem: \n\nCause: \n\nFix: ",
    "progress": "Done: \n\nNext: ",
    "fact": "Fact: \n\nSource: ",
    "command": "Purpose: \n\nCommand: ",
}

UNHELPFUL_TAG = "unhelpful"
"""A note with this tag is less often given to an agent that did not ask for it."""
MANIFEST_TAG = "manifest"
"""The tag of a fact that `init` read from a manifest file."""
ADR_TAG = "adr"
NOT_IN_FORCE_TAG = "not-in-force"
"""The tag of an imported decision that was rejected, deprecated or only proposed."""
SECTION = "from_section"
"""The entry of a note's metadata that names the section of a file that it was imported from."""
BYTES_PER_TOKEN = 4

MAX_BODY_BYTES = 1_000_000
MAX_TITLE_LENGTH = 500
MAX_TAGS = 100
MAX_DEPTH = 50
MAX_IMPORT_BYTES = 1_000_000_000

_SEPARATORS = str.maketrans("", "", "-_'\u2019")
_SYNONYMS = {
    "priority": (
        "critical urgent highest blocker very_high crit",
        "high important",
        "normal medium med moderate",
        "low minor",
        "lowest trivial very_low",
    ),
    "status": (
        "open todo to_do new not_started reopened",
        "in_progress active wip doing started ongoing",
        "closed completed done complete finished resolved",
        "deferred on_hold postponed snoozed later",
        "backlog icebox",
        "cancelled canceled",
    ),
    "type": ("task tasks", "bug bugs defect", "feature features feat enhancement story", "epic epics", "chore chores"),
    "kind": (
        "note notes",
        "decision decisions adr",
        "fact facts",
        "command commands",
        "config configuration",
        "error errors",
        "reminder reminders",
    ),
}
"""For each field, groups of words that mean the same. A word stands for the one in its group that the field accepts."""
_SYNONYMS["state"] = _SYNONYMS["status"]
_APPROXIMATIONS = {
    "priority": ("critical p0 0", "high major p1 1", "normal p2 2", "low p3 3", "lowest backlog someday p4 4"),
    "status": (
        "open pending ready ready_to_start planned created triage",
        "in_progress review in_review testing qa",
        "closed cancelled canceled wontfix wont_do abandoned rejected duplicate obsolete superseded archived"
        " fixed implemented merged shipped released deployed",
        "deferred paused",
        "backlog draft ideas",
        "blocked waiting",
    ),
    "type": ("epic milestone", "chore docs documentation refactor", "feature feature_request"),
    "kind": ("fact user feedback reference project preference convention", "error bug gotcha pitfall"),
}
"""Other tools' words, each group after our nearest one. They lose some meaning, so only importers use them."""


def choose(what: str, word: str, choices: Collection[str]) -> str:
    """Return the choice that `word` names, as `find_choice` does, or raise `BadInput`."""
    if (choice := find_choice(what, word, choices)) is None:
        raise BadInput(f"Unknown {what} {quoted(word)}. Use one of: {', '.join(choices)}.{did_you_mean(word, choices)}")
    return choice


def find_choice(what: str, word: str, choices: Collection[str]) -> str | None:
    """Return the choice that a word or a synonym names, or None. Case, spaces, `-` and `_` are ignored.

    `what` is the field, such as `status`, `priority`, `type` or `kind`.
    """
    if word in choices:
        return word
    by_letters = {_letters(choice): choice for choice in choices}
    return next((by_letters[one] for one in map(_letters, synonyms(what, word)) if one in by_letters), None)


def nearest_choice(what: str, word: str, choices: Collection[str]) -> str | None:
    """Return the choice that comes nearest to another tool's word, such as `closed` for `wontfix`, or None."""
    similar = _group(_APPROXIMATIONS.get(what, ()), word)
    return find_choice(what, word, choices) or next((one for one in similar[:1] if one in choices), None)


def synonyms(what: str, word: str) -> list[str]:
    """Return a word, and then the words that mean the same for a field."""
    return [word, *_group(_SYNONYMS.get(what, ()), word)]


def _group(groups: Collection[str], word: str) -> list[str]:
    letters = _letters(word)
    return next((group.split() for group in groups if letters in group.replace("_", "").split()), [])


def _letters(word: str) -> str:
    return "".join(word.lower().split()).translate(_SEPARATORS)


def priority_rank(word: str) -> int:
    """Return a priority as a number, from 0 for `critical`, `P0` or `0` to 4 for `lowest`, `P4` or `4`."""
    number = word.strip().lower().removeprefix("p").removesuffix(".0")
    if not number.isdecimal():
        return PRIORITIES.index(choose("priority", word, PRIORITIES))
    if number not in map(str, range(len(PRIORITIES))):
        raise BadInput(f"Unknown priority {quoted(word)}. Use one of: {', '.join(PRIORITIES)}; or 0 (critical) to 4.")
    return int(number)


HOLDS = "holds"
"""The kind of link from a checkpoint to a note. Its value is the note's version, and overrides the note set's."""
OVERRIDDEN_BY = "overridden_by"
"""The kind of link from an imported ADR or section to a note that replaces it, or one of its rules."""


Progress = Callable[[str, int, int], None]
"""A callback that receives the name of a stage, how many items are done, and how many there are."""


DETACHED = "HEAD"
"""The branch name that checkpoint files use for a detached HEAD. Git does not allow a branch with this name."""

GIT_STATUS_LABEL = "Git status: "
"""Starts the remarks of a checkpoint that was imported from SaveContext with a git status."""
