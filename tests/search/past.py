"""Putting conversations into a project's index, as if they had been read from transcripts."""

from contextui.clock import SECOND, parse_duration
from contextui.model.past import Turn
from contextui.recall.past import reading
from contextui.store import past_conversations
from contextui.store.past_conversations import TranscriptRow


def converse(memory, id, *turns, client="claude-code", ago="2d"):
    """Add turns to a conversation. Each is a pair of a kind and a text, or a text: by turns a prompt and a reply."""
    with memory.space.action("save"):  # Only a project has an index.
        pass
    start = memory.space.now() - parse_duration(ago)
    pairs = (one if isinstance(one, tuple) else (("prompt", "reply")[at % 2], one) for at, one in enumerate(turns))
    rows = [Turn(f"{ago}-{at}", kind, start + at * SECOND, text) for at, (kind, text) in enumerate(pairs)]
    with reading.opened(memory.space) as file, file.transaction():
        past_conversations.add_turns(file, id, TranscriptRow(id, client, str(memory.root), True, start), rows)
