"""The modules of `actions`, each imported when it is first used.

Our tools get them from here, so that the server can list the tools before it loads the store and the rules.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = [
    "branches",
    "briefing",
    "checkpoints",
    "claims",
    "drift",
    "history",
    "issues",
    "learning",
    "look_alikes",
    "notes",
    "past",
    "plans",
    "records",
    "search",
    "sessions",
    "status",
    "threads",
    "why",
    "wrap_up",
]

if TYPE_CHECKING:
    from contextui.actions import (
        branches,
        briefing,
        checkpoints,
        claims,
        drift,
        history,
        issues,
        learning,
        look_alikes,
        notes,
        past,
        plans,
        records,
        search,
        sessions,
        status,
        threads,
        why,
        wrap_up,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _Module(f"contextui.actions.{name}")


def import_all() -> None:
    """Import them now, so that no call has to."""
    for name in __all__:
        import_module(f"contextui.actions.{name}")


class _Module:
    """A stand-in for a module. Python's own `LazyLoader` is not thread-safe before 3.12."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)
