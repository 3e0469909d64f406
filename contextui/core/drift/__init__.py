"""Drift: whether the code that a note cites is still what it was. `review` has the diffs, and confirming."""

from contextui.core.drift.verdicts import Verdict, drifted, flagged, has_citations, judged, place, places

__all__ = ["Verdict", "drifted", "flagged", "has_citations", "judged", "place", "places"]
