"""The icons and colours of kinds and states. Each state has an icon, so that none depends on colour."""

from contextui.model.items import Issue, Item, Note, Thread
from contextui.tui.text import REST, Cell, Row

KIND_ROLES = {
    "decision": "primary",
    "fact": "secondary",
    "command": "secondary",
    "config": "secondary",
    "error": "error",
    "reminder": "warning",
    "progress": "success",
}
_STATUSES = {
    "in_progress": Cell("→ ", "primary"),
    "blocked": Cell("⊘ ", "error"),
    "closed": Cell("✓ ", "success"),
    "completed": Cell("✓ ", "success"),
    "cancelled": Cell("✗ ", "muted"),
    "deferred": Cell("◷ ", "muted"),
}
_PRIORITIES = {"critical": Cell("!!", "error bold"), "high": Cell("! ", "warning bold")}


def status_icon(status: str) -> Cell:
    return _STATUSES.get(status, Cell("○ ", "muted"))


def priority_icon(priority: str) -> Cell:
    return _PRIORITIES.get(priority, Cell("  " if priority == "normal" else "↓ ", "muted"))


def is_inactive(note: Note) -> bool:
    """Return whether a note is deleted, superseded, expired, or on an abandoned context branch."""
    return bool(note.deleted or note.superseded_by or note.expired or note.abandoned)


def checkbox(is_on: bool) -> Cell:
    return Cell("[x] ", "success") if is_on else Cell("[ ] ", "muted")


def note_icon(note: Note) -> Cell:
    if is_inactive(note):
        return Cell("✗ ", "muted")
    if note.drifted:
        return Cell("≠ ", "warning bold")
    return Cell("◆ ", "accent") if note.pinned else priority_icon(note.priority)


def progress_bar(done: int, total: int, needs: int = 0) -> Row:
    """Return a five-cell bar and a count. The bar is left out of rows narrower than `needs`."""
    filled = 5 * done // total if total else 0
    bar = [Cell(" " + "▰" * filled, "success", needs=needs), Cell("▱" * (5 - filled), "faint", needs=needs)]
    return [*bar, Cell(f" {done}/{total}", "muted")]


def record_row(item: Item) -> Row:
    """Return the row for a record in a list that mixes types, such as search results."""
    kind = item.kind if isinstance(item, Note) else item.record
    state = item.status if isinstance(item, Issue) else item.state if isinstance(item, Thread) else ""
    key = [Cell(f"{item.key}  ", "bold")] if isinstance(item, Note) and item.key and len(item.key) < 25 else []
    return [
        Cell(kind, KIND_ROLES.get(kind, "muted"), 11),
        Cell("≠ " if isinstance(item, Note) and item.drifted else "", "warning bold"),
        *key,
        Cell(item.title, "muted" if state == "closed" else "plain", REST),
        Cell(f" {item.id}", "muted"),
    ]
