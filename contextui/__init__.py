"""A project's memory, for its developers and their coding agents. `contextui.open()` is the Python API."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Ambiguous",
    "Backup",
    "BadInput",
    "Briefing",
    "Checkpoint",
    "Claim",
    "Closing",
    "Comment",
    "CommitPassage",
    "Compaction",
    "Conflict",
    "ContextBranch",
    "ContextuiError",
    "Conversation",
    "ConversationPassage",
    "ConversationText",
    "Disagreement",
    "Drifted",
    "Export",
    "Handover",
    "Hit",
    "InboxEntry",
    "Issue",
    "Item",
    "Material",
    "Memory",
    "Merge",
    "NotFound",
    "Note",
    "Offer",
    "Operation",
    "PastConversation",
    "Plan",
    "Portion",
    "Project",
    "RecordChange",
    "Report",
    "Restoration",
    "Resumption",
    "Revision",
    "Session",
    "SimilarNotes",
    "Split",
    "Standing",
    "Statistics",
    "Status",
    "Step",
    "StoreError",
    "Synced",
    "Telling",
    "Thread",
    "ToldRecord",
    "Value",
    "Why",
    "open",
    "to_json",
]

if TYPE_CHECKING:
    from contextui.actions.branches import Disagreement, Merge
    from contextui.actions.briefing import Briefing
    from contextui.actions.checkpoints import Restoration, Resumption, Split
    from contextui.actions.claims import Claim
    from contextui.actions.drift import Drifted
    from contextui.actions.history import Operation, RecordChange, Revision
    from contextui.actions.inbox import InboxEntry
    from contextui.actions.learning import Material, Portion
    from contextui.actions.look_alikes import SimilarNotes
    from contextui.actions.past import ConversationText
    from contextui.actions.records import Value
    from contextui.actions.search import Hit
    from contextui.actions.status import Statistics, Status
    from contextui.actions.sync import Standing, Synced
    from contextui.actions.told import Conversation, Telling, ToldRecord
    from contextui.actions.transfer import Backup, Export, Offer, Report
    from contextui.actions.why import Step, Why
    from contextui.actions.wrap_up import Closing, Compaction
    from contextui.api import Memory, open
    from contextui.errors import Ambiguous, BadInput, Conflict, ContextuiError, NotFound, StoreError
    from contextui.model.items import (
        Checkpoint,
        Comment,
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
    from contextui.model.passages import CommitPassage, ConversationPassage
    from contextui.model.past import Handover, PastConversation
else:
    _MODULES = {
        "Ambiguous": "contextui.errors",
        "Backup": "contextui.actions.transfer",
        "BadInput": "contextui.errors",
        "Briefing": "contextui.actions.briefing",
        "Checkpoint": "contextui.model.items",
        "Claim": "contextui.actions.claims",
        "Closing": "contextui.actions.wrap_up",
        "Comment": "contextui.model.items",
        "CommitPassage": "contextui.model.passages",
        "Compaction": "contextui.actions.wrap_up",
        "Conflict": "contextui.errors",
        "ContextBranch": "contextui.model.items",
        "ContextuiError": "contextui.errors",
        "Conversation": "contextui.actions.told",
        "ConversationPassage": "contextui.model.passages",
        "ConversationText": "contextui.actions.past",
        "Disagreement": "contextui.actions.branches",
        "Drifted": "contextui.actions.drift",
        "Export": "contextui.actions.transfer",
        "Handover": "contextui.model.past",
        "Hit": "contextui.actions.search",
        "InboxEntry": "contextui.actions.inbox",
        "Issue": "contextui.model.items",
        "Item": "contextui.model.items",
        "Material": "contextui.actions.learning",
        "Memory": "contextui.api",
        "Merge": "contextui.actions.branches",
        "NotFound": "contextui.errors",
        "Note": "contextui.model.items",
        "Offer": "contextui.actions.transfer",
        "Operation": "contextui.actions.history",
        "PastConversation": "contextui.model.past",
        "Plan": "contextui.model.items",
        "Portion": "contextui.actions.learning",
        "Project": "contextui.model.items",
        "RecordChange": "contextui.actions.history",
        "Report": "contextui.actions.transfer",
        "Restoration": "contextui.actions.checkpoints",
        "Resumption": "contextui.actions.checkpoints",
        "Revision": "contextui.actions.history",
        "Session": "contextui.model.items",
        "SimilarNotes": "contextui.actions.look_alikes",
        "Split": "contextui.actions.checkpoints",
        "Standing": "contextui.actions.sync",
        "Statistics": "contextui.actions.status",
        "Status": "contextui.actions.status",
        "Step": "contextui.actions.why",
        "StoreError": "contextui.errors",
        "Synced": "contextui.actions.sync",
        "Telling": "contextui.actions.told",
        "Thread": "contextui.model.items",
        "ToldRecord": "contextui.actions.told",
        "Value": "contextui.actions.records",
        "Why": "contextui.actions.why",
        "open": "contextui.api",
        "to_json": "contextui.model.items",
    }

    def __getattr__(name: str) -> object:
        """Import a public name when it is first used. Every command imports this package, and needs none of them."""
        if name not in _MODULES:
            raise AttributeError(f"module 'contextui' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return __all__
