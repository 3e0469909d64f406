"""The tool `why`."""

from contextui.core.knowledge import usage
from contextui.core.workspace import Workspace
from contextui.mcp import replies
from contextui.mcp.native import lines
from contextui.mcp.tools import Tool, number, text
from contextui.recall import why as asking

_MOST_COMMITS = 3


def why(space: Workspace, path: str, offset: int = 0) -> str:
    found = asking.explain(space, path)
    shown = found.entries[offset : offset + replies.PAGE_LENGTH]
    usage.record_read(space, (entry.item.uid for entry in shown))
    rows = [
        f"## {heading}\n" * (entry is entries[0]) + _row(space, entry)
        for heading, entries in asking.grouped(shown)
        for entry in entries
    ]
    authors = [f"{one.commit[:7]} {lines.brief(one.subject, 60)}" for one in found.commits[:_MOST_COMMITS]]
    authors = ["uncommitted work"] * bool(found.uncommitted_lines) + authors
    opening = lines.brief(str(found.place)) + (f", last changed by: {'; '.join(authors)}" if authors else "")
    return f"{opening}\n{replies.page(rows, len(found.entries), offset, 'Nothing is remembered about this code.')}"


def _row(space: Workspace, entry: asking.Entry) -> str:
    details = [f"{label}: {detail}" for label, detail in entry.details]
    return f"{lines.row(space, entry.item)}\n  {' · '.join([*details, lines.brief(entry.how)])}"


WHY = Tool(
    "why",
    "Decisions, dead ends and threads behind code. Ask before changing it.",
    {"path": text("FILE[:LINE[-LINE]]", required=True), "offset": number()},
    why,
    read_only=True,
)
