"""The briefing: what an agent should know first."""

from contextui.recall.briefing import Briefing, brief

__all__ = ["Briefing", "brief"]
