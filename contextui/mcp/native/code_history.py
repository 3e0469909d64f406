"""The commit messages and conversations in a reply of `why`, as quoted data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from contextui.clock import ago
from contextui.mcp.deferred import why
from contextui.mcp.native import markdown
from contextui.model.past import EditOrigin, conversation_source
from contextui.text import block_quote, shorten_to_bytes

if TYPE_CHECKING:
    from contextui.actions.workspace import Workspace

_MESSAGE_BYTES = 4_000
"""The messages share this much room."""


def lines(space: Workspace, found: why.Why) -> Iterator[str]:
    """Yield the messages of the newest commits, and the conversations behind them."""
    if found.uncommitted_conversations:
        yield "## Not committed yet"
        yield from _origin_lines(space, found.uncommitted_conversations, is_committed=False)
    for one in found.detailed_commits:
        yield f"## Commit {one.commit[:7]}, {ago(one.authored_at, space.now())}"
        yield shorten_to_bytes(
            block_quote(f"{one.subject}\n\n{one.body}"), _MESSAGE_BYTES // len(found.detailed_commits)
        )
        yield from _origin_lines(space, one.conversations, is_committed=True)


def _origin_lines(space: Workspace, origins: Sequence[EditOrigin], *, is_committed: bool) -> Iterator[str]:
    if origins:
        yield "\n" * is_committed + why.origins_heading(origins, is_committed=is_committed)
    for one in origins:
        yield f"- {markdown.short(conversation_source(one.short_id))} ({one.client}, {ago(one.edited_at, space.now())})"
        quotes = one.quotes[: None if len(origins) == 1 else 1]
        yield from (f"  {block_quote(f'{speaker}: {text}')}" for speaker, text in quotes)
