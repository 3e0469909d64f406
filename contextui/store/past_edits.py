"""Queries on the edits that conversations made, in a `PastFile`."""

from contextui.store.past_file import PastFile

_EDITS_PER_PATH = 5


def next_paths(file: PastFile, conversation: int, start: int, limit: int) -> list[str]:
    """Return the first few files that a conversation edited from a time on."""
    query = "SELECT text FROM turn WHERE conversation = ? AND kind = 'edit' AND at >= ? ORDER BY at LIMIT ?"
    return list(dict.fromkeys(file.column(query, [conversation, start, limit * _EDITS_PER_PATH])))[:limit]
