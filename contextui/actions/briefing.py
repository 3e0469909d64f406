"""The briefing: what an agent should know first."""

from contextui.recall.briefing import LEAST_BUDGET, MOST_BUDGET, Briefing, Line, brief, compose
from contextui.recall.sections import CLAIMS, INDEX, RECENT, THREADS

__all__ = [
    "CLAIMS",
    "INDEX",
    "LEAST_BUDGET",
    "MOST_BUDGET",
    "RECENT",
    "THREADS",
    "Briefing",
    "Line",
    "brief",
    "compose",
]
