"""Listing, reading and forgetting the conversations that were read from agent clients' transcripts."""

from contextui.actions.arguments import Page, check_page
from contextui.core.workspace import Workspace
from contextui.errors import Action, Ambiguous, NextStep, NotFound
from contextui.model.items import Frozen
from contextui.model.past import PastConversation, PastTurn
from contextui.model.vocabulary import Progress
from contextui.recall.past import reading
from contextui.store import conversation_queries, meta_keys, past_conversations
from contextui.store.past_file import PastFile
from contextui.store.records import derived_uid
from contextui.text import quoted

_MIN_ID_PART, _MAX_NAMED = 4, 5


class ConversationText(Frozen):
    """A conversation with all that was kept of it."""

    conversation: PastConversation
    turns: list[PastTurn]
    files: list[str]
    """The files that it edited, the last edited first."""


def list_conversations(
    space: Workspace, *, limit: int | None = None, offset: int = 0, progress: Progress | None = None
) -> Page[PastConversation]:
    """Read any new transcripts, and return the project's conversations, the last active first."""
    check_page(limit, offset)
    if not reading.has_past(space):
        return Page([], 0)
    reading.catch_up(space, progress)
    with reading.opened(space, conversations=False, commits=False) as file:
        return Page(past_conversations.newest(file, limit or -1, offset), past_conversations.count(file))


def show_conversation(space: Workspace, ref: str) -> ConversationText:
    """Return a conversation, by its id or by the start or end of that."""
    _check_project(space, ref)
    with reading.opened(space, commits=False) as file:
        found = _find(file, ref)
        turns, files = past_conversations.turns(file, found), past_conversations.edited_paths(file, found)
        return ConversationText(found, turns, files)


def forget_conversation(space: Workspace, ref: str) -> PastConversation:
    """Erase a conversation from the index for good, and never read it again. The client's own transcript stays."""
    _check_project(space, ref)
    with reading.opened(space, commits=False) as file:
        found = _find(file, ref)
        with space.store.transaction():  # In the store, so that it outlasts a damaged index.
            space.store.set_meta(meta_keys.FORGOTTEN + derived_uid(found.id), "")
            conversation_queries.delete(space.store, space.project, found.id)
        past_conversations.delete(file, found)
        is_wiped = past_conversations.wipe_deleted_text(file)
    if not is_wiped or space.store.value("PRAGMA wal_checkpoint(TRUNCATE)"):
        space.notices.add("Another process is reading, so its text stays in SQLite's log until that one has ended.")
    return found


def _check_project(space: Workspace, ref: str) -> None:
    if not reading.has_past(space):
        raise _not_found(ref)


def _find(file: PastFile, ref: str) -> PastConversation:
    part = ref.strip().removeprefix("conversation:")
    found = past_conversations.with_id_part(file, part)
    if not found or (len(part) < _MIN_ID_PART and found[0].id != part):
        raise _not_found(ref)
    if len(found) > 1:
        raise Ambiguous(f"{quoted(ref)} fits several: {', '.join(one.id for one in found[:_MAX_NAMED])}. Give one.")
    return found[0]


def _not_found(ref: str) -> NotFound:
    return NotFound(f"There is no conversation {quoted(ref)}.", NextStep("{} shows them.", Action("conversation.list")))
