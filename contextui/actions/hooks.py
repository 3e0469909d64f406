"""What an agent is told, unasked, at moments in its conversation."""

from contextui import markdown
from contextui.core.workspace import Workspace
from contextui.text import block_quote, counted

_SUMMARY_BYTES = 3_000


def opening(space: Workspace, conversation: str, most_bytes: int, *, compacted: bool) -> str:
    """The briefing and, after a compaction, the summary kept of it; in at most `most_bytes` together."""
    from contextui.recall.briefing import BYTES_PER_TOKEN, brief

    kept = _kept_summary(space, conversation) if compacted else ""
    room = (most_bytes - len(kept.encode())) // BYTES_PER_TOKEN
    return brief(space, budget=min(space.settings["briefing.budget"], room)).text + kept


def plan_approved(space: Workspace, markdown: str, source: str) -> str | None:
    from contextui.core import plans
    from contextui.recall.reports import cited

    plan = plans.save_approved(space, markdown, source)
    if plan is None:
        return None
    upcoming = f" The next is {cited(plan.next.id, plan.next.title)}." if plan.next else ""
    steps = f", with {counted(plan.total, 'step')} as issues" if plan.total else ""
    order = f"\n{plans.ORDER_DOES_NOT_BLOCK}" if plan.total > 1 else ""
    return f"contextui keeps the approved plan as {cited(plan.id, plan.title)}{steps}.{upcoming}{order}"


def _kept_summary(space: Workspace, conversation: str) -> str:
    from contextui.core import compactions

    checkpoint = compactions.last(space, conversation)
    if checkpoint is None:
        return ""
    whole = checkpoint.get("body", "")
    if not whole:  # A client may start the conversation again before it hands over the summary.
        return f"\nThe state before compaction is in checkpoint [{checkpoint.handle}].\n"
    length = _SUMMARY_BYTES
    while (size := len((shown := block_quote(markdown.abridged(whole, length))).encode())) > _SUMMARY_BYTES:
        length = min(length, len(whole)) * _SUMMARY_BYTES // size
    rest = "\n\n`show` gives the rest." if length < len(whole) else ""
    return f"\n## Summary kept at compaction, in checkpoint [{checkpoint.handle}]\n{shown}{rest}\n"
