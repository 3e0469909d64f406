"""Statistics: a project's kinds and tiers of notes, its activity, and its most valuable notes."""

from contextui.recall.statistics import DAYS, VALUABLE, Statistics, Valuable, gather

__all__ = ["DAYS", "VALUABLE", "Statistics", "Valuable", "gather"]
