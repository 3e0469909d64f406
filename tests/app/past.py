"""Holds conversations in a project."""

from pathlib import Path

from contextui.recall.past import reading
from tests.transcripts import writers


def talk(memory, id, ago, *turns, **texts):
    """Write and read a transcript that began a duration `ago`. A turn is a kind and a text, or a keyword."""
    space = memory.space
    chat = writers.start("codex", Path.home(), space.root, id=id, at=space.now() - ago)
    with chat.at_once():
        for kind, text in [*turns, *texts.items()]:
            getattr(chat, kind)(text)
    reading.catch_up(space)
    return chat
