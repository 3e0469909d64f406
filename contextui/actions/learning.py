"""Learning from past conversations and commits, and the sources that the resulting notes name."""

from contextui.actions import past
from contextui.core.workspace import Workspace
from contextui.errors import Ambiguous, BadInput, Message, NotFound, StoreError
from contextui.model.past import commit_source, conversation_source
from contextui.model.vocabulary import BYTES_PER_TOKEN
from contextui.recall.past import learning, reading
from contextui.recall.past.learning import Material, Portion

__all__ = ["Material", "Portion"]

DEFAULT_BUDGET, _MIN_BUDGET = 3000, 1000


def learn(space: Workspace, done: str | None = None, *, budget: int = DEFAULT_BUDGET) -> Portion:
    """Return the next portion of conversations and commits to save notes from, in at most `budget` tokens.

    `done` is the token of a portion that has been dealt with. Until it is passed, that portion is returned again.
    """
    if not isinstance(budget, int) or budget < _MIN_BUDGET:
        raise BadInput(f"A portion needs a budget of at least {_MIN_BUDGET:,} tokens, not {budget!r}.")
    if not reading.has_past(space):
        return learning.nothing_left(reading.why_none(space))
    for part in ("conversations", "commits"):
        if not space.settings[f"history.{part}"]:
            space.notices.add(f"The setting history.{part} is false, so {part} are left out.")
    with reading.opened(space) as file:
        if done:
            learning.finish(file, done)
        return learning.next_portion(space, file, budget * BYTES_PER_TOKEN)


def full_source(space: Workspace, source: str) -> str:
    """Return a source that names a conversation or a commit, with its full id if that is known."""
    name = source.partition(" (")[0]  # An agent may pass a whole heading.
    try:
        if name.startswith(commit_source("")):
            return commit_source(past.show_commit(space, name).commit)
        return conversation_source(past.show_conversation(space, name).conversation.id)
    except (Ambiguous, NotFound, StoreError) as error:
        space.notices.add(Message("The source is saved as it was given. ", error.message))
        return source
