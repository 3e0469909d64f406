"""The briefing: what an agent should know first."""

from contextui.recall.briefing import LEAST_BUDGET, MOST_BUDGET, Briefing, Line, brief, compose

__all__ = ["LEAST_BUDGET", "MOST_BUDGET", "Briefing", "Line", "brief", "compose"]
