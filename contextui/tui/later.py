"""Modules that the first frame does not need. Each is imported when it is first used: `later.forms.edit(...)`."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from contextui.tui import clipboard, editing, forms, previews
    from contextui.tui.screens import (
        activity,
        briefing,
        closing,
        comparison,
        conflicts,
        connect,
        doctor,
        drift,
        exporting,
        filtering,
        finder,
        graph,
        importing,
        palette,
        picker,
        restore,
        resuming,
        split,
        statistics,
        switchers,
        timeline,
        why,
    )

_BESIDE = ("clipboard", "editing", "forms", "previews")
__all__ = [
    "activity",
    "briefing",
    "clipboard",
    "closing",
    "comparison",
    "conflicts",
    "connect",
    "doctor",
    "drift",
    "editing",
    "exporting",
    "filtering",
    "finder",
    "forms",
    "graph",
    "importing",
    "palette",
    "picker",
    "previews",
    "restore",
    "resuming",
    "split",
    "statistics",
    "switchers",
    "timeline",
    "why",
]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(name)
    return import_module(f"contextui.tui.{name}" if name in _BESIDE else f"contextui.tui.screens.{name}")
