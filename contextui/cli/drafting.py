"""Writing in the user's editor."""

from collections.abc import Iterator
from contextlib import contextmanager

from contextui.actions import editor
from contextui.cli.call import Call
from contextui.errors import ContextuiError


@contextmanager
def drafting(call: Call, text: str) -> Iterator[str | None]:
    """Give the edited text, or None if it is unchanged. If the block fails to save it, it is kept in a file."""
    edited = editor.edit_text(call.space.settings, text)
    try:
        yield edited
    except ContextuiError as error:
        if edited and edited.strip():
            error.add_context(after=f" Your text is kept in {editor.keep_draft(call.space.store.home, edited)}.")
        raise
