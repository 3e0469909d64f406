"""Reading transcripts as the index does, without a store."""

from contextui import transcripts


class Reader:
    """Reads what is new in a folder's transcripts each time it is asked, and keeps each turn under its key."""

    def __init__(self, folder):
        self.folder = folder
        self.turns, self.last_batches, self._stamps = {}, {}, {}

    def catch_up(self, *, everywhere=False):
        """Read on, and return the kind and text of every turn so far."""
        for source in transcripts.find([self.folder], everywhere=everywhere):
            if self._stamps.get(source.place) != source.stamp:
                last = self.last_batches.get(source.place)
                for batch in transcripts.read(source, last and last.cursor):
                    self.turns |= {(batch.conversation, turn.key): turn for turn in batch.turns}
                    self.last_batches[source.place] = batch
                self._stamps[source.place] = source.stamp
        return [(turn.kind, turn.text) for turn in self.turns.values()]

    @property
    def skipped(self):
        return sum(batch.skipped_lines for batch in self.last_batches.values())

    @property
    def conversations(self):
        return {conversation for conversation, _ in self.turns}
