"""Comments: dated remarks, each with its author, on issues, threads, notes and plans."""

from collections.abc import Sequence

from contextui.core import cleaning, comment_news, loading, references
from contextui.core.workspace import Workspace
from contextui.model import comments
from contextui.model.items import Item
from contextui.model.vocabulary import COMMENTED


def add(space: Workspace, targets: Sequence[str], text: str) -> list[Item]:
    """Add the same comment to each record, in one action. Nothing else about the records changes."""
    body = cleaning.required(cleaning.long_text)(space, "comment", text)
    with space.action("comment") as action:
        states = references.resolve_all(space, targets, *COMMENTED)
        name = comments.field_name(action.now, space.store.new_uid(), action.origin.actor)
        action.update_all({state.uid: {name: body} for state in states})
        comment_news.mark_own(space, [state.uid for state in states], action.now)
    return loading.load_all(space, Item, (state.uid for state in states))
