"""The actions that agent clients' hooks and git hooks run. Some return text for the agent."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from contextui import markdown
from contextui.core import actors
from contextui.core.workspace import Workspace
from contextui.text import block_quote, counted

_SUMMARY_BYTES = 3_000
_TIMEOUT_SECONDS = 0.5
"""How long a hook waits for the store. Its client is waiting too."""


@contextmanager
def open_for_agent(
    folder: str, actor: str | None, client: str | None, conversation: str, session: str | None
) -> Iterator[Workspace]:
    """Open a workspace for the agent that ran a hook."""
    # A hook never acts as the person, or the end of an agent's run would end the person's session and claims.
    agent = actors.recognised_agent(actor, client, conversation) or actors.unverified_agent(client)
    space = Workspace.open(folder, actor=agent, session=session, timeout=_TIMEOUT_SECONDS)
    with closing(space.store):
        yield space


def start_conversation(space: Workspace, conversation: str, most_bytes: int, *, compacted: bool) -> str:
    """Return the briefing and, after a compaction, the saved summary of the conversation, in at most `most_bytes`."""
    from contextui.actions.briefing import brief
    from contextui.recall.briefing import BYTES_PER_TOKEN

    if compacted:
        from contextui.recall import reminders

        reminders.forget(space, conversation)
    kept = _kept_summary(space, conversation) if compacted else ""
    room = (most_bytes - len(kept.encode())) // BYTES_PER_TOKEN
    return brief(space, budget=min(space.settings["briefing.budget"], room)).text + kept


def before_compaction(space: Workspace, conversation: str) -> None:
    """Make an automatic checkpoint."""
    from contextui.core import compactions

    compactions.checkpoint(space, conversation)


def after_compaction(space: Workspace, conversation: str, summary: str) -> None:
    """Keep the client's summary of the conversation with the checkpoint made before the compaction."""
    from contextui.core import compactions

    compactions.keep_summary(space, conversation, summary)


def end_conversation(space: Workspace) -> None:
    """Pause the agent's session and release its claims."""
    from contextui.actions import claims
    from contextui.core import sessions

    with claims.releasing(space, claims.PARTING_SECONDS):
        sessions.depart(space)


def before_edit(space: Workspace, listener: str, paths: Sequence[str], replaced_text: str) -> str | None:
    """Return a reminder of the notes that cite the files about to be edited, or None if there is nothing new to say.

    `listener` identifies the conversation or subagent, so that it does not get the same reminder twice.
    """
    from contextui.recall import reminders

    return reminders.reminder(space, listener, paths, replaced_text)


def after_git_change(folder: str, rewritten: list[tuple[str, str]]) -> None:
    """Record which commits followed notes and which were `rewritten`, and merge context branches that git has merged.

    Every git hook does all of this, since a squash merge ends in a plain commit and a pull may be a rebase.
    """
    from contextui.core import branches, commits

    space = Workspace.open(folder, actor=actors.SYSTEM, timeout=_TIMEOUT_SECONDS)
    with closing(space.store):
        if space.project and space.location.root:
            commits.capture(space, rewritten)
            branches.merge_landed(space)


def plan_approved(space: Workspace, text: str, source: str) -> str | None:
    """Save a Markdown plan that the user approved, and return a message about it for the agent.

    Returns None if the user has deleted this same plan.
    """
    from contextui.core import plans
    from contextui.recall.reports import cited

    plan = plans.save_approved(space, text, source)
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
    whole = checkpoint.body
    if not whole:  # A client may start the conversation again before it hands over the summary.
        return f"\nThe state before compaction is in checkpoint [{checkpoint.handle}].\n"
    length = _SUMMARY_BYTES
    while (size := len((shown := block_quote(markdown.abridged(whole, length))).encode())) > _SUMMARY_BYTES:
        length = min(length, len(whole)) * _SUMMARY_BYTES // size
    rest = "\n\n`show` gives the rest." if length < len(whole) else ""
    return f"\n## Summary kept at compaction, in checkpoint [{checkpoint.handle}]\n{shown}{rest}\n"
