"""Finding the record that a person means."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from peewee import fn

from contextui.core import loading, scopes, secrets
from contextui.core.workspace import Workspace
from contextui.errors import Action, ActionName, Ambiguous, BadInput, Message, NextStep, NotFound
from contextui.model.items import Item
from contextui.model.records import StoredRecord
from contextui.model.vocabulary import HOLDS, RECORDS
from contextui.store import fts, records
from contextui.store.conditions import Sql
from contextui.store.models import Record
from contextui.text import fold, nearest, quoted

T = TypeVar("T", bound=Item)
_LISTED = 8


def resolve(
    space: Workspace,
    reference: str,
    *sorts: str,
    fragment: bool = False,
    deleted: bool = False,
    anywhere: bool = False,
) -> StoredRecord:
    """The record, of one of `sorts`, with that id, key, name or title.

    `fragment` also takes a unique part of one, `deleted` a deleted record, and `anywhere` another project's.
    """
    if not reference.strip():
        raise BadInput("The reference is empty. Give a record's id, key or title.")
    sorts = sorts or RECORDS
    reference = reference.strip()
    seen: list[StoredRecord] = []
    for column, value in _lookups(reference):
        found = records.where(space.store, column, value, without=HOLDS)
        seen += [state for state in found if _belongs(space, state)]
        found = [state for state in found if state.record in sorts and state.get("gone") is None]
        here = [state for state in found if _belongs(space, state)] or (found if anywhere else [])
        live = [state for state in here if state.live]
        if live and column == "name":
            live = _preferred(space, live, any_scope=fragment or anywhere)
            if live and live[0].record not in ("note", "checkpoint"):
                live += _by_lead(space, reference, sorts)
        if live:
            return _single(space, reference, live)
        if deleted and (dead := [state for state in here if not state.live]):
            return _single(space, reference, [max(dead, key=lambda state: state.get("deleted_at"))])
    if not any(state.record in sorts for state in seen):
        found = _by_lead(space, reference, sorts) or (_by_fragment(space, reference, sorts) if fragment else [])
        if found:
            return _single(space, reference, found)
    raise NotFound(_unusable(reference, seen, sorts) if seen else _missing(space, reference, sorts))


def resolve_all(space: Workspace, references: Iterable[str], *sorts: str, deleted: bool = False) -> list[StoredRecord]:
    """Each record once. Uids and ids, which is how thousands are named, are looked up all at once."""
    references = list(references)
    exact: dict[str, StoredRecord] = {}
    if len(references) > 1:
        for column in ("uid", "handle"):
            for state in records.where(space.store, column, *(ref for ref in references if ref.lower() not in exact)):
                usable = state.live or (deleted and not state.get("gone"))
                if usable and state.record in (sorts or RECORDS) and state.project == space.project:
                    exact[state.uid if column == "uid" else state.handle.lower()] = state
    states = (exact.get(ref.lower()) or resolve(space, ref, *sorts, deleted=deleted) for ref in references)
    return list({state.uid: state for state in states}.values())


def show(space: Workspace, references: Sequence[str]) -> list[Item]:
    """Records for reading. Ids are looked up all at once, and in other projects too."""
    rows = space.store.run(
        "SELECT lower(handle), uid, record FROM record "
        "WHERE handle IN (SELECT value FROM json_each(?)) AND +project = ? AND gone IS NULL",
        [json.dumps(list(references)), space.project],
    )
    by_id = {handle: uid for handle, uid, record in rows if record in RECORDS}
    uids = [by_id.get(reference.lower()) or _for_reading(space, reference).uid for reference in references]
    return loading.load_all(space, Item, uids)


def read(space: Workspace, sort: type[T], reference: str) -> T:
    """One record of a sort, for reading. It may be deleted."""
    return loading.load(space, sort, resolve(space, reference, sort.__name__.lower(), fragment=True, deleted=True).uid)


def mention(state: StoredRecord) -> str:
    """A record, as messages name it."""
    return f"{state.handle} {quoted(state.get('key') or loading.label(state))}"


def branch_namespace(space: Workspace) -> str:
    """Keeps one worktree's progress from overwriting another's."""
    return f"{scopes.GIT_NAMESPACE}{space.location.branch or ''}"


def _for_reading(space: Workspace, reference: str) -> StoredRecord:
    elsewhere = [s for s in records.where(space.store, "handle", reference) if s.record in RECORDS and s.live]
    return elsewhere[0] if len(elsewhere) == 1 else resolve(space, reference, fragment=True, deleted=True)


def _lookups(reference: str) -> Iterable[tuple[str, str]]:
    yield "handle", reference.removeprefix("[").removesuffix("]")
    yield "external_id", reference
    yield "name", fold(reference)
    if (masked := secrets.mask_name(reference)[0]) != reference:
        yield "external_id", masked
        yield "name", fold(masked)
    if len(reference) == 32:
        yield "uid", reference


def _belongs(space: Workspace, state: StoredRecord) -> bool:
    return state.project == space.project or f"spans:{space.project}" in state.fields


def _preferred(space: Workspace, named: list[StoredRecord], *, any_scope: bool) -> list[StoredRecord]:
    """Of records that share a name: keys in scope order, then checkpoints, then titles.

    With `any_scope`, another session's or branch's key comes last. It is fit to be read, but not to be changed.
    """
    if notes := [state for state in named if state.record == "note"]:
        for scope in scopes.lookup_order(space):
            for namespace in (branch_namespace(space), None):
                if found := [n for n in notes if (n.get("scope"), n.get("namespace")) == (scope, namespace)]:
                    return [min(found, key=lambda note: note.get("created_at"))]
            if found := [note for note in notes if note.get("scope") == scope and scopes.has_named_namespace(note)]:
                return found
        if not (named := [state for state in named if state.record != "note"]):
            return notes if any_scope else []
    if checkpoints := [state for state in named if state.record == "checkpoint"]:
        branch = space.location.branch
        return [max(checkpoints, key=lambda c: (c.get("branch") == branch, c.get("created_at"), c.n))]
    if all(state.record == "branch" for state in named):
        return [max(named, key=lambda branch: (branch.get("status") == "active", branch.get("created_at")))]
    if all(state.record == "thread" for state in named):
        return [state for state in named if state.get("status") != "closed"] or named
    return named


def _single(space: Workspace, reference: str, found: Sequence[StoredRecord]) -> StoredRecord:
    if len(found) == 1:  # Candidates are loaded without the thousands of notes that a checkpoint may hold.
        return records.where(space.store, "uid", found[0].uid)[0] if found[0].record == "checkpoint" else found[0]
    listed = "; ".join(
        f"{state.get('kind') if scopes.has_named_namespace(state) else state.record} {mention(state)}"
        for state in found[:_LISTED]
    )
    more = "; and more" if len(found) > _LISTED else ""
    raise Ambiguous(f"{quoted(reference)} matches several records: {listed}{more}. Use an id.")


def _candidates(space: Workspace, sorts: Collection[str]) -> Sql:
    return (Record.project == space.project) & Record.record.in_(sorts) & Record.deleted_at.is_null()


def _notes_with(space: Workspace, match: Sql) -> list[StoredRecord]:
    query = Record.select(Record.uid).where(_candidates(space, ["note"]), Record.n.in_(match))
    return records.where(space.store, "uid", *space.store.column(query))


def _by_lead(space: Workspace, reference: str, sorts: Collection[str]) -> list[StoredRecord]:
    """A note's lead is its title."""
    if "note" not in sorts or not (tokens := fts.tokens(reference)):
        return []
    notes = _notes_with(space, fts.with_phrase(tokens))
    return [note for note in notes if fold(loading.label(note)) == fold(reference)]


def _by_fragment(space: Workspace, reference: str, sorts: Collection[str]) -> list[StoredRecord]:
    part = fold(reference)
    in_names = (fn.instr(Record.name, part) > 0) | (fn.instr(fn.lower(Record.handle), part) > 0)
    uids = space.store.column(Record.select(Record.uid).where(_candidates(space, sorts), in_names).limit(100))
    found = {state.uid: state for state in records.where(space.store, "uid", *uids, without=HOLDS)}
    if "note" in sorts and (tokens := fts.tokens(reference)[:20]):
        notes = _notes_with(space, fts.with_beginnings(tokens))
        found |= {note.uid: note for note in notes if part in fold(loading.label(note))}
    matches = list(found.values())
    if len({(state.record, fold(state.get("key") or state.get("title") or state.uid)) for state in matches}) == 1:
        return _preferred(space, matches, any_scope=True)
    return matches


def _unusable(reference: str, found: list[StoredRecord], sorts: Collection[str]) -> str:
    state = min(found, key=lambda state: (state.record not in sorts, state.get("gone") is not None))
    if state.record not in sorts:
        return f"{quoted(reference)} names the {state.record} {state.handle}, but this needs: {', '.join(sorts)}."
    if state.live:
        return (
            f"The key {quoted(reference)} is another session's or branch's. Name that note by its id, {state.handle}."
        )
    if state.get("gone") == "purged":
        return f"{state.handle} was purged, and cannot be brought back."
    if state.get("gone"):
        return Message(
            f"Making {mention(state)} was undone. ",
            NextStep("{} or {} leads back to it.", Action("redo"), Action("log")),
        )
    return Message(f"{mention(state)} is deleted. ", NextStep("{} brings it back.", Action("undelete", state.handle)))


def _missing(space: Workspace, reference: str, sorts: Collection[str]) -> str:
    if reference.isdecimal() and len(reference) < 6 and [*sorts] == ["checkpoint"]:
        return "List numbers shift with each new checkpoint, so they serve only for reading. Give its name or id."
    rows = space.store.run(Record.select(Record.handle, Record.name).where(_candidates(space, sorts)))
    names = {name: f"{handle} {quoted(name)}" for handle, name in rows if name}
    names |= {handle: handle for handle, _ in rows}
    close = [names[name] for name in nearest(reference, names, limit=3)]
    close = close or [mention(state) for state in _by_fragment(space, reference, sorts)[:3]]
    what = next(iter(sorts)) if len(sorts) == 1 else "record"
    listings: dict[str, ActionName] = {"session": "session.list", "branch": "branch.list", "project": "project.list"}
    if close:
        step = NextStep("Did you mean {}?", " or ".join(close))
    elif what in listings:
        step = NextStep("{} shows them.", Action(listings[what]))
    else:
        step = NextStep("{} finds records by their words.", Action("search"))
    return Message(f"There is no {what} {quoted(reference)}. ", step)
