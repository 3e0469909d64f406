"""The briefing: a summary of the project's memory for an agent to read at the start of its work."""

from contextui.recall.briefing import MAX_BUDGET, MIN_BUDGET, Briefing, Line, brief, compose
from contextui.recall.briefing_candidates import CLAIMS, INDEX, RECENT, THREADS

__all__ = [
    "CLAIMS",
    "INDEX",
    "MAX_BUDGET",
    "MIN_BUDGET",
    "RECENT",
    "THREADS",
    "Briefing",
    "Line",
    "brief",
    "compose",
]
