"""Reading a transcript to which its client appends JSON Lines, from where an earlier read stopped."""

import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, Literal

from contextui.transcripts import json_lines
from contextui.transcripts.json_lines import Entry
from contextui.transcripts.sources import BATCH_BYTES, Batch, Source
from contextui.transcripts.turns import Turns, absolute_path, valid_id

Fact = Literal["conversation", "branch", "folder", "subagent"]

_HEAD_LINES = 2000
_CHECKED_BYTES = 4096
"""A file is taken to be the same if it has not changed in this many bytes at each end of what was read."""
_MAX_OPEN_CALLS = 100


class Log:
    """One read of a transcript. A subclass for each client says what its entries mean.

    The cursor may hold no text. So it has the offsets of the lines that are still needed, and those are read again.
    """

    def __init__(self, source: Source, file: BinaryIO) -> None:
        self.source = source
        self.turns = Turns(source.changed_at)
        self.facts: dict[Fact, str] = {}
        self.state: dict[str, Any] = {}
        """Numbers and ids that a subclass needs in a later read."""
        self.offset = 0
        """Where the line that is being read starts."""
        self.skipped = 0
        self._file = file
        self._fact_offsets: dict[Fact, int] = {}
        self._calls: dict[str, int] = {}

    def facts_in(self, entry: Entry) -> dict[Fact, str]:
        """Return what an entry says of the conversation. An empty value changes nothing."""
        raise NotImplementedError

    def take(self, entry: Entry) -> bool:
        """Add an entry's turns, if it has any. Return whether it is of a known form."""
        raise NotImplementedError

    @classmethod
    def read(cls, source: Source, cursor: str | None) -> Iterator[Batch]:
        with suppress(OSError), json_lines.opened(source.place) as file:
            yield from cls(source, file).batches(cursor)

    @classmethod
    def folder_of(cls, source: Source) -> str | None:
        with suppress(OSError), json_lines.opened(source.place) as file:
            log = cls(source, file)
            for line in islice(json_lines.lines(file), _HEAD_LINES):
                for entry in line.entries:
                    if folder := absolute_path(log.facts_in(entry).get("folder", "")):
                        return folder
        return None

    def batches(self, cursor: str | None) -> Iterator[Batch]:
        start = end = self._resume(cursor)
        for line in json_lines.lines(self._file, start):
            self.offset, is_known = line.start, not line.is_damaged
            for entry in line.entries:
                facts, conversation = self.facts_in(entry), self.facts.get("conversation")
                if conversation and (facts.get("conversation") or conversation) != conversation:
                    yield self.batch(line.start)
                self.learn(facts)
                self.turns.set_time(entry.get("timestamp"))
                is_known &= self.take(entry)
            self.skipped += not is_known
            if (end := line.end) - start >= BATCH_BYTES and "conversation" in self.facts:
                yield self.batch(start := end)
        if end > start:
            yield self.batch(end)

    def batch(self, end: int) -> Batch:
        kept = [end, self._checksum(end), self.skipped, self.turns.at, self._fact_offsets, self._calls, self.state]
        conversation = valid_id(self.facts.get("conversation", "")) or Path(self.source.place).stem
        branch = valid_id(self.facts.get("branch", "")) or None
        return Batch(conversation, branch, self.turns.take(), self.skipped, json.dumps(kept))

    def learn(self, facts: dict[Fact, str]) -> None:
        for name, value in facts.items():
            if value and value != self.facts.get(name):
                self.facts[name], self._fact_offsets[name] = value, self.offset
        self.turns.is_subagent = "subagent" in self.facts

    def open_call(self, id: str, offset: int | None = None) -> None:
        """Remember the line that makes a call, by default this one, until its result comes."""
        self._calls[valid_id(id)] = self.offset if offset is None else offset
        if len(self._calls) > _MAX_OPEN_CALLS:
            del self._calls[next(iter(self._calls))]

    def close_call(self, id: str) -> int | None:
        """Return the offset of the line that made a call, if it was remembered."""
        return self._calls.pop(valid_id(id), None)

    def entries_at(self, offset: int) -> list[Entry]:
        return json_lines.entries_at(self._file, offset)

    def _resume(self, cursor: str | None) -> int:
        """Return where to read on. That is the start, if the file was truncated or replaced."""
        end: int
        end, checksum, *kept = json.loads(cursor) if cursor else (0, None)
        if checksum != self._checksum(end):
            return 0
        self.skipped, self.turns.at, self._fact_offsets, self._calls, self.state = kept
        self.facts = {
            name: value
            for name, offset in self._fact_offsets.items()
            for entry in self.entries_at(offset)
            if (value := self.facts_in(entry).get(name))
        }
        return end

    def _checksum(self, end: int) -> int:
        checksum, size = 0, min(end, _CHECKED_BYTES)
        for start in (0, end - size):
            self._file.seek(start)
            checksum = zlib.crc32(self._file.read(size), checksum)
        return checksum
