"""A project's memory, for its developers and their coding agents. `contextui.open()` is the Python API."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Ambiguous", "Backup", "BadInput", "Briefing", "Checkpoint", "Claim", "Closing", "Compaction", "Conflict",
    "ContextBranch", "ContextuiError", "Disagreement", "Drifted", "Export", "Hit", "Issue", "Item", "Memory", "Merge",
    "NotFound", "Note", "Offer", "Operation", "Plan", "Project", "RecordChange", "Report", "Restoration", "Resumption",
    "Revision", "Session", "Split", "Standing", "Statistics", "Status", "Step", "StoreError", "Synced", "Thread",
    "Value", "Why", "open", "to_json",
]  # fmt: skip

if TYPE_CHECKING:
    from contextui.actions.closing import Closing, Compaction
    from contextui.actions.status import Status
    from contextui.api import Memory, open
    from contextui.core.branches import Merge
    from contextui.core.checkpoint_restore import Restoration
    from contextui.core.checkpoint_resume import Resumption
    from contextui.core.checkpoint_split import Split
    from contextui.core.conflicts import Disagreement
    from contextui.core.drift_review import Drifted
    from contextui.core.history.activity import Operation, Revision
    from contextui.core.history.differences import RecordChange
    from contextui.core.usage import Value
    from contextui.core.work.claims import Claim
    from contextui.errors import Ambiguous, BadInput, Conflict, ContextuiError, NotFound, StoreError
    from contextui.model.items import (
        Checkpoint,
        ContextBranch,
        Issue,
        Item,
        Note,
        Plan,
        Project,
        Session,
        Thread,
        to_json,
    )
    from contextui.recall.briefing import Briefing
    from contextui.recall.causes import Step
    from contextui.recall.search import Hit
    from contextui.recall.statistics import Statistics
    from contextui.recall.why import Why
    from contextui.store.backups import Backup
    from contextui.sync.syncing import Standing, Synced
    from contextui.transfer.discovery import Offer
    from contextui.transfer.exporting import Export
    from contextui.transfer.report import Report
else:

    def __getattr__(name: str) -> object:
        """Every command imports this package, so the API is loaded only when it is used."""
        if name in __all__:
            parts = (f"api.{part}" for part in ("records", "recall", "work", "checkpoints", "sharing"))
            for home in ("errors", "model.items", "api", *parts):  # A result's type is in the part that returns it.
                if hasattr(module := import_module(f"contextui.{home}"), name):
                    return getattr(module, name)
        raise AttributeError(f"module 'contextui' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
