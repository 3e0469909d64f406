"""Warnings about work that is about to start."""

from collections.abc import Sequence

from contextui.core.workspace import Workspace


def warn_of_dead_ends(space: Workspace, uids: Sequence[str] = (), texts: Sequence[str] = ()) -> None:
    """Leave a notice for each recorded dead end that these issues and plans, or these claimed texts, may repeat."""
    from contextui.recall import hints  # Listing issues must not pay for this import.

    hints.before_work(space, uids, texts)
