"""Erasing purged text from a `PastFile`."""

import json
from collections.abc import Collection

from contextui.store import copied_text, fts, past_conversations
from contextui.store.past_file import PastFile

_HAS_A_PART = "EXISTS (SELECT 1 FROM json_each(?) WHERE instr({}, value))"


def erase(file: PastFile, texts: Collection[str]) -> list[str]:
    """Erase texts from the turns and commits that repeat them. Return the ids of the conversations that did."""

    def without(text: str) -> str:
        return copied_text.remove_from_document(text, texts, is_related=False)

    parts, changed = [json.dumps(copied_text.beginnings(texts))], set()
    with file.transaction():
        turns = file.run(f"SELECT n, conversation, text FROM turn WHERE {_HAS_A_PART.format('text')}", parts)
        for n, conversation, text in turns:
            if (left := without(text)) != text:
                past_conversations.rewrite_turn(file, conversation, n, left)
                changed.add(conversation)
        has_a_part = _HAS_A_PART.format("subject || ' ' || body")
        commits = file.run(f"SELECT n, subject, body, paths FROM git_commit WHERE {has_a_part}", parts)
        for n, subject, body, paths in commits:
            message = without(subject), without(body)
            file.run("UPDATE git_commit SET subject = ?, body = ? WHERE n = ?", [*message, n])
            words = map(fts.searchable, (*message, " ".join(json.loads(paths))))
            file.run("REPLACE INTO commit_words (rowid, subject, body, paths) VALUES (?, ?, ?, ?)", [n, *words])
    if turns or commits:
        file.wipe_deleted_text()
    return [one.id for one in past_conversations.numbered(file, changed).values()]
