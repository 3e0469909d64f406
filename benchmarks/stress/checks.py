"""What must hold of the store afterwards. Each check yields its faults."""

import re
from collections import Counter
from collections.abc import Iterator

from benchmarks.stress.actions import KINDS, LOG, Attempt
from contextui.core import claims
from contextui.core.workspace import Workspace
from contextui.store import backups, health, replay
from contextui.store.backups import backups_in
from contextui.store.database import Store

MARKER = r"\bm[0-9a-f]{10}\b"
_MARKED_TEXTS = """
    SELECT iif(title = ?, body, coalesce(title, body)) FROM record WHERE deleted_at IS NULL
    UNION ALL SELECT iif(link.kind = 'tag', target, title) FROM link JOIN record ON uid = source
    WHERE deleted_at IS NULL AND link.kind IN ('tag', 'holds')"""
_DERIVED = ("record", "link")


def parts_present(store: Store) -> Counter[str]:
    """For each marker, the records, tags, frozen notes and appended lines that have it."""
    return Counter(marker for text in store.column(_MARKED_TEXTS, [LOG]) for marker in re.findall(MARKER, text or ""))


def writes(space: Workspace, attempts: list[Attempt]) -> Iterator[str]:
    present = parts_present(space.store)
    undos = {one.marker: one.outcome for one in attempts if one.kind == "undo"}
    for one in attempts:
        if whole := KINDS[one.kind].parts:
            found, undo = present.pop(one.marker, 0), undos.get(one.marker)
            if found not in (0, whole):
                yield f"Half applied: {one.kind} {one.marker} has {found} of {whole} parts."
            elif found and undo == "acknowledged":
                yield f"Lost: the undo of {one.kind} {one.marker}."
            elif not found and one.outcome == "acknowledged" and undo is None:
                yield f"Lost: {one.kind} {one.marker}, by {one.through}."
    yield from (f"Nobody wrote {marker}." for marker in present)


def claim_holders(space: Workspace, attempts: list[Attempt]) -> Iterator[str]:
    holders = {claim.title: claim.claimed_by for claim in claims.listing(space)}
    for one in attempts:
        if one.kind == "claim" and one.outcome == "acknowledged" and holders.get(one.marker) != one.actor:
            yield f"Lost: {one.actor} was given {one.marker}, which {holders.get(one.marker) or 'nobody'} holds."


def files(store: Store) -> Iterator[str]:
    """It rebuilds the tables, so it comes last."""
    yield from (f"integrity_check: {line}" for line in store.column("PRAGMA integrity_check") if line != "ok")
    yield from (f"The word index is wrong: {fault}." for fault in health.index_faults(store))
    for path in backups_in(store.home):
        if (survey := backups.inspect(store, path)) is None or survey.only_here:
            yield f"The backup {path.name} is damaged, or has operations that the store lacks."
    before = {table: store.run(f"SELECT * FROM {table}") for table in _DERIVED}
    replay.rebuild(store)
    for table, rows in before.items():
        if store.run(f"SELECT * FROM {table}") != rows:
            yield f"The table {table} differs from a rebuild from the journal."
