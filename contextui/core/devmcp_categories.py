"""How devmcp-context's five categories stand to our notes. Its dialect, importer and exporter all go by this.

A note's kind decides its category, so every note but a trace has one. An entry that comes from devmcp gets its
category's first kind, and its key goes into the category's namespace, since one key may stand in two categories.
"""

from contextui.core.scopes import Namespace

_KINDS = {
    "project": ("fact", "note", "command", "config"),
    "decisions": ("decision",),
    "errors": ("error",),
    "tasks": ("reminder", "progress"),
    "ephemeral": ("scratch",),
}
CATEGORIES = {category: Namespace(f"devmcp:{category}", kinds) for category, kinds in _KINDS.items()}
"""The default lifetime of each first kind is the category's."""

DESCRIPTIONS = {
    "project": "Lasting facts, commands and settings",
    "decisions": "What was chosen, and why",
    "errors": "Failures, with what did and did not mend them",
    "tasks": "Work under way and things to do",
    "ephemeral": "Scratch notes",
}


def category_of(kind: str) -> str | None:
    return next((category for category, kinds in _KINDS.items() if kind in kinds), None)
