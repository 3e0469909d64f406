"""The sections of a briefing, and how much a line in each is worth."""

from typing import NamedTuple


class Section(NamedTuple):
    heading: str
    worth: float
    """Of its first line."""
    decay: float
    """What each further line keeps of that, so that no section crowds the others out."""
    reason: str


PINNED = Section("Pinned and urgent", 100, 0.97, "Pinned")
URGENT = Section("Pinned and urgent", 88, 0.8, "Its priority is critical or high")
RELEVANT = Section("Relevant to the task", 99, 0.93, "It matches the task")
PLANS = Section("Plans and next tasks", 96, 0.85, "An active plan, with its next task")
UNDER_WAY = Section("Plans and next tasks", 82, 0.75, "In progress")
READY = Section("Plans and next tasks", 80, 0.65, "Ready to work on, and among the most urgent")
THREADS = Section("Open threads", 84, 0.85, "A live thread")
DECISIONS = Section("Decisions", 92, 0.87, "A decision in force")
DEAD_ENDS = Section("What failed", 90, 0.87, "It records what was tried and failed")
ERRORS = Section("What failed", 66, 0.75, "An error that has not expired")
CHECKPOINT = Section("Last checkpoint", 86, 0.92, "From the last checkpoint")
REMINDERS = Section("Reminders", 78, 0.85, "A reminder that has not expired")
FACTS = Section("Facts and commands", 74, 0.9, "A fact, command or setting of the project")
RECENT = Section("Recent activity", 81, 0.7, "Recent progress, this branch's first")
CHANGED = Section("Changed work", 85, 0.95, "It changed in that time")
ENDED = Section("No longer holds", 87, 0.95, "It was replaced or deleted in that time")
CLAIMS = Section("Claims", 89, 0.9, "A claim in force")
VALUED = Section("Often needed", 91, 0.9, "Among the most used notes")
INDEX = Section("Other notes", 40, 0.97, "Among the newest notes; only its lead is given")

_IN_ORDER = (
    PINNED, RELEVANT, PLANS, CHANGED, THREADS, DECISIONS, DEAD_ENDS, ENDED, CHECKPOINT, REMINDERS, FACTS, VALUED,
    RECENT, CLAIMS, INDEX,
)  # fmt: skip
HEADINGS = tuple(section.heading for section in _IN_ORDER)
REMAINING, ISSUE = "remaining item", "unclosed issue"


class Candidate(NamedTuple):
    """A line that may go into a briefing."""

    section: Section
    score: float
    id: str | None
    sort: str
    """What it is counted as when left out, such as `decision` or `thread`."""
    text: str
    brief_text: str | None = None
    """What will do when `text` does not fit."""

    @property
    def key(self) -> str:
        """A record has one line, except that a checkpoint's remaining work has its own."""
        return self.text if self.id is None or self.sort == REMAINING else self.id


def score(section: Section, rank: int) -> float:
    return float(section.worth * section.decay**rank)
