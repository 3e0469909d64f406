"""A project's memory, for its developers and their coding agents. `contextui.open()` is the Python API."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Ambiguous",
    "BadInput",
    "Briefing",
    "Checkpoint",
    "Claim",
    "Conflict",
    "ContextBranch",
    "ContextuiError",
    "Hit",
    "Issue",
    "Item",
    "Memory",
    "Merge",
    "NotFound",
    "Note",
    "Operation",
    "Plan",
    "RecordChange",
    "Restoration",
    "Resumption",
    "Revision",
    "Session",
    "Split",
    "StoreError",
    "Synced",
    "Thread",
    "open",
    "to_json",
]

if TYPE_CHECKING:
    from contextui.api import Memory, open
    from contextui.errors import Ambiguous, BadInput, Conflict, ContextuiError, NotFound, StoreError
    from contextui.exchange.sync.syncing import Synced
    from contextui.memory.activity import Operation, Revision
    from contextui.memory.branches import Merge
    from contextui.memory.claims import Claim
    from contextui.memory.differences import RecordChange
    from contextui.memory.items import Checkpoint, ContextBranch, Issue, Item, Note, Plan, Session, Thread, to_json
    from contextui.memory.restoring import Restoration
    from contextui.memory.resuming import Resumption
    from contextui.memory.splitting import Split
    from contextui.recall.briefing import Briefing
    from contextui.recall.search import Hit
else:

    def __getattr__(name: str) -> object:
        """Every command imports this package, so the API is loaded only when it is used."""
        if name in __all__:
            for home in ("errors", "memory.items", "api"):
                if hasattr(module := import_module(f"contextui.{home}"), name):
                    return getattr(module, name)
        raise AttributeError(f"module 'contextui' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
