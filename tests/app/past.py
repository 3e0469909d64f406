"""Puts conversations into a project's index."""

from contextui.model.past import Turn
from contextui.recall.past import reading
from contextui.store import past_conversations
from contextui.store.past_conversations import TranscriptRow


def talk(memory, id, ago, *turns, **texts):
    """Add a conversation with Codex that was held a duration `ago`. A turn is a kind and a text, or a keyword."""
    space = memory.space
    start = space.now() - ago
    listed = [Turn(str(n), kind, start + n, text) for n, (kind, text) in enumerate([*turns, *texts.items()])]
    transcript = TranscriptRow("", "codex", str(space.root), True, start)
    with reading.opened(space, conversations=False, commits=False) as file, file.transaction():
        past_conversations.set_branch(file, past_conversations.add_turns(file, id, transcript, listed), "main")
