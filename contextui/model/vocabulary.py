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
BYTES_PER_TOKEN = 4

MAX_BODY_BYTES = 1_000_000
MAX_TITLE_LENGTH = 500
MAX_TAGS = 100
MAX_DEPTH = 50
MAX_IMPORT_BYTES = 1_000_000_000


def choose(what: str, word: str, choices: Collection[str]) -> str:
    """Return the choice that `word` names, or raise `BadInput`. Case is ignored, and `-`, `_` and space are alike."""
    spelling = word.strip().lower().replace("-", "_").replace(" ", "_")
    for choice in choices:
        if choice.replace("-", "_") == spelling:
            return choice
    raise BadInput(f"Unknown {what} {quoted(word)}. Use one of: {', '.join(choices)}.{did_you_mean(word, choices)}")


def priority_rank(word: str) -> int:
    """Return a priority as a number, from 0 for `critical` or `P0` to 4 for `lowest` or `P4`."""
    numbered = [f"p{rank}" for rank in range(len(PRIORITIES))]
    if word.strip().lower() in numbered:
        return numbered.index(word.strip().lower())
    return PRIORITIES.index(choose("priority", word, PRIORITIES))


HOLDS = "holds"
"""The kind of link from a checkpoint to a note. Its value is the note's version, and overrides the note set's."""


Progress = Callable[[str, int, int], None]
"""A callback that receives the name of a stage, how many items are done, and how many there are."""


DETACHED = "HEAD"
"""The branch name that checkpoint files use for a detached HEAD. Git does not allow a branch with this name."""

GIT_STATUS_LABEL = "Git status: "
"""Starts the remarks of a checkpoint that was imported from SaveContext with a git status."""
