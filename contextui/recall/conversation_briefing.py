"""The briefings that hooks give: to a new, resumed or compacted conversation, and to a subagent."""

from collections.abc import Collection

from contextui import markdown
from contextui.clock import SECOND
from contextui.core import branches, usage
from contextui.core.conversations import Conversation, Occasion
from contextui.model.vocabulary import BYTES_PER_TOKEN
from contextui.recall.briefing import MIN_BUDGET, Briefing, compose
from contextui.store import journal, records
from contextui.text import block_quote, counted

_SUBAGENT_TOKENS = 450
_SUMMARY_BYTES = 3_000
_LOST_CLAIMS = "\nWhen this conversation ended, it lost {}. Claim again before you go on.\n"
_SAME_EVENT = 10 * SECOND
"""Two hooks within this time are taken to be for one event, in a client that also runs another client's hooks."""


def at_start(conversation: Conversation, source: str, most_bytes: int, *, only_once: bool) -> str:
    """Return the briefing, in at most `most_bytes`. A resumed or forked conversation gets only the changes."""
    state = conversation.state
    if source == "compact":
        # Codex starts a compacted conversation with the whole summary.
        summary = "" if state.actor == "codex" else _kept_summary(conversation)
        return anew(conversation, most_bytes, summary, only_once=only_once)
    # Gemini CLI drops what hooks have said from a conversation that it resumes.
    is_resumed = source in ("resume", "fork") and state.briefed_at is not None and state.actor != "gemini"
    known = _unchanged_since_told(conversation) if is_resumed else ()
    conversation.restart()
    ending = _LOST_CLAIMS.format(counted(state.released_claims, "claim")) if state.released_claims else ""
    if not is_resumed:
        return anew(conversation, most_bytes, ending, only_once=only_once)
    briefing = _compose(conversation, _room(most_bytes, ending), since=state.briefed_at, without=known)
    return _tell(conversation, "changes", briefing, ending, only_once=only_once)


def anew(conversation: Conversation, most_bytes: int, ending: str = "", *, only_once: bool = False) -> str:
    """Return a whole briefing and then `ending`, for a conversation that has nothing else in its context."""
    briefing = _compose(conversation, _room(most_bytes, ending))
    return _tell(conversation, "briefing", briefing, ending, only_once=only_once)


def for_subagent(conversation: Conversation) -> str:
    """Return a short briefing, unless the subagent has had one and is only being given more work."""
    if conversation.state.briefed_at is not None:
        return ""
    return anew(conversation, _SUBAGENT_TOKENS * BYTES_PER_TOKEN, only_once=True)


def _room(most_bytes: int, ending: str) -> int:
    return max((most_bytes - len(ending.encode())) // BYTES_PER_TOKEN, MIN_BUDGET)


def _compose(
    conversation: Conversation, most_tokens: int, since: int | None = None, without: Collection[str] = ()
) -> Briefing:
    space = conversation.space
    branches.merge_landed(space)
    if conversation.state.news_position is None:
        conversation.update(news_position=journal.length(space.store))
    return compose(space, budget=min(space.settings["briefing.budget"], most_tokens), since=since, without=without)


def _tell(conversation: Conversation, occasion: Occasion, briefing: Briefing, ending: str, *, only_once: bool) -> str:
    now, last = conversation.space.now(), conversation.state.briefed_at
    if only_once and last is not None and 0 <= now - last < _SAME_EVENT:
        return ""
    conversation.update(briefed_at=now, seen_at=now)
    text, is_whole = briefing.text + ending, occasion == "briefing"
    if not conversation.record(occasion, text, briefing.ids, only_once=only_once, clears_context=is_whole):
        return ""
    usage.record_read(conversation.space)
    return text


def _unchanged_since_told(conversation: Conversation) -> set[str]:
    """Return the ids of the records that the conversation was told of, or wrote, and that have not changed since."""
    told, written = conversation.told, conversation.written
    return {
        one.handle
        for one in records.where(conversation.space.store, "handle", *told, *written)
        if one.updated_at <= max(told.get(one.handle, 0), one.touched_at if one.handle in written else 0)
    }


def _kept_summary(conversation: Conversation) -> str:
    from contextui.core import compactions

    checkpoint = compactions.last(conversation.space, conversation.state.name)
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
