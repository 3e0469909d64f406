"""Editing, tagging and reverting records of any type."""

from collections.abc import Mapping, Sequence
from typing import Any

from contextui.clock import NEVER, expiry
from contextui.core import citations, cleaning, constraints, history, issues, loading, note_keys, references
from contextui.core.differences import field_label
from contextui.core.references import mention
from contextui.core.workspace import Workspace, stamps
from contextui.errors import Action, BadInput, NextStep, NotFound, Option, StaleEdit
from contextui.model.items import Item
from contextui.model.records import EDITABLE, Fields, StoredNote, StoredRecord, merged
from contextui.store import conditions, merge, record_queries, replay
from contextui.store.journal import Transaction
from contextui.text import counted, did_you_mean, fold, quoted

Cited = Mapping[str, citations.Reading]
"""The code that each edited note will cite, by the uid of the note."""

_FROZEN_SECTIONS = frozenset(("summary", "decisions", "remarks"))


def edit(
    space: Workspace,
    reference: str,
    values: Mapping[str, Any] | None = None,
    *,
    append: str | None = None,
    based_on: Item | None = None,
    cited: Cited | None = None,
) -> Item:
    """Change a record's fields, its `tags` or a note's `files`. An empty text clears a field.

    `append` adds a line to the record's main text, and is safe with concurrent writers. With `based_on`, the edit is
    refused if a field that it sets has changed since `based_on` was loaded. Inside a larger action, pass `cited` from
    `read_cited`.
    """
    cited = read_cited(space, [reference], values or {}, append) if cited is None else cited
    with space.action("edit") as action:
        state = references.resolve(space, reference)
        line = None if append is None else cleaning.required(cleaning.long_text)(space, "text to append", append)
        change = _change(space, state, values or {}, line, cited)
        if based_on:
            _refuse_if_changed_since(space, state, based_on.version, change)
        if line and change[name := _main_text(state)] == merge.with_line(state.fields.get(name), line):
            action.append(state.uid, name, line)
        _apply(space, action, [(state, change)])
    return loading.load(space, Item, state.uid)


def edit_all(
    space: Workspace, targets: Sequence[str], values: Mapping[str, Any], *, cited: Cited | None = None
) -> list[Item]:
    """Make the same edit to several records, in one action."""
    cited = read_cited(space, targets, values) if cited is None else cited
    with space.action("edit") as action:
        states = references.resolve_all(space, targets)
        _apply(space, action, [(state, _change(space, state, values, None, cited)) for state in states])
    return loading.load_all(space, Item, (state.uid for state in states))


def read_cited(space: Workspace, targets: Sequence[str], values: Mapping[str, Any], append: str | None = None) -> Cited:
    """Read the files that the edited notes will cite. Call this before taking the write lock."""
    files, body = values.get("files"), values.get("body")
    texts = [text for text in (body, append) if isinstance(text, str)]
    if files is None and not texts:
        return {}
    return {
        note.uid: citations.read(space, files, "\n".join(texts), note, is_rewritten=bool(body))
        for note in StoredNote.among(references.resolve_all(space, targets))
    }


def tag(space: Workspace, targets: Sequence[str], *, add: Sequence[str] = (), remove: Sequence[str] = ()) -> list[Item]:
    """Add tags to records and remove others, in one action."""
    added, removed = cleaning.tags(space, add), cleaning.tags(space, remove)
    if not added and not removed:
        raise BadInput(
            "Name a tag to add or to remove,",
            NextStep("as with {} or {}.", Option("add", "TAG"), Option("remove", "TAG")),
        )
    with space.action("tag") as action:
        states = references.resolve_all(space, targets)
        action.update_all({state.uid: cleaning.retagged(state, added, removed) for state in states})
    return loading.load_all(space, Item, (state.uid for state in states))


def rename_tag(space: Workspace, old: Sequence[str], new: str) -> list[Item]:
    """Replace tags with the tag `new` on every undeleted record, or remove them if `new` is empty."""
    names, wanted = cleaning.tags(space, old), cleaning.tags(space, new)
    if not names or len(wanted) > 1 or (new and not wanted):
        raise BadInput("Name the tag to rename, and one tag as its new name.")
    with space.action("retag") as action:
        in_use = {fold(name): name for name in record_queries.tag_counts(space)}
        for name in names:
            if fold(name) not in in_use:
                hint = did_you_mean(name, in_use.values())
                raise NotFound(
                    f"No record has the tag {quoted(name)}.{hint}", NextStep("{} lists the tags.", Action("tags"))
                )
        change: Fields = {f"tag:{fold(name)}": None for name in names}
        for name in wanted:  # An existing tag keeps its letter case, unless that is what is being changed.
            change[f"tag:{fold(name)}"] = name if f"tag:{fold(name)}" in change else in_use.get(fold(name), name)
        uids = record_queries.tagged(space, [fold(name) for name in names])
        action.update_all({uid: dict(change) for uid in uids})
    return loading.load_all(space, Item, uids)


def revert(space: Workspace, reference: str, operation: str) -> Item:
    """Give a record the text, tags and settings that it had right after an operation in its history."""
    with space.action("revert") as action:
        state = references.resolve(space, reference)
        entries = replay.histories(space.store, [state.uid])[state.uid]
        uid = history.resolve(space, operation).uid
        if not any(entry.operation == uid for entry in entries):
            raise BadInput(
                f"{operation} did not change {mention(state)}.", NextStep("{} lists those that did.", Action("history"))
            )
        then = state._replace(fields=merge.fields_at(entries, uid))
        names = [field.stored_as for field in EDITABLE[state.record].values()]
        change = {name: then.fields.get(name) for name in names if then.fields.get(name) != state.fields.get(name)}
        change |= cleaning.with_tags(state, then.tags.values())
        change["named_code"] = then.fields.get("named_code")
        _apply(space, action, [(state, change | citations.replacing(state, then.members("cites")))])
    return loading.load(space, Item, state.uid)


def _change(
    space: Workspace, state: StoredRecord, given: Mapping[str, Any], append: str | None, cited: Cited
) -> Fields:
    """Return the cleaned change that an edit makes to one record."""
    values = {name: value for name, value in given.items() if value is not None}
    if not values and append is None:
        raise BadInput("There is nothing to change. Give a field, or text to append.")
    if state.record == "checkpoint" and _FROZEN_SECTIONS & {*values}:
        raise BadInput("A checkpoint's sections are frozen. Its name, status and tags can change.")
    change: Fields = {}
    if "tags" in values:
        change |= cleaning.with_tags(state, cleaning.tags(space, values.pop("tags")))
    if state.record == "note":
        values.pop("files", None)
    # Callers may say `title` and `body` for any type of record.
    for general, own in {"issue": [("body", "description")], "checkpoint": [("title", "name")]}.get(state.record, []):
        if general in values:
            values[own] = values.pop(general)
    change |= cleaning.clean(space, state.record, values)
    if append is not None:
        change |= _appended(state, change, append)
    if state.uid in cited and isinstance(state, StoredNote):
        change |= citations.change(space, state, cited[state.uid], change.get("body"), appended="body" not in values)
    return change


def _main_text(state: StoredRecord) -> str:
    return "answer" if state.record == "thread" else "body"


def _appended(state: StoredRecord, change: Fields, text: str) -> Fields:
    if state.record == "checkpoint":
        raise BadInput("A checkpoint's sections are frozen. Save a note, and add that to it.")
    name = _main_text(state)
    joined = merge.with_line((state.fields | change).get(name), text)
    cleaning.check_size(name, joined)
    return {name: joined}


def _refuse_if_changed_since(space: Workspace, state: StoredRecord, version: str, change: Fields) -> None:
    if state.heads == version:
        return
    entries = replay.histories(space.store, [state.uid])[state.uid]
    then = merge.fields_at(entries, version)
    for name, value in change.items():
        if state.fields.get(name) not in (then.get(name), value):
            writer = history.last_writer(space, entries, name)
            raise StaleEdit(
                f"{writer.actor} changed the {field_label(state.record, name)} of {mention(state)} meanwhile."
            )


def _apply(space: Workspace, action: Transaction, changes: Sequence[tuple[StoredRecord, Fields]]) -> None:
    """Write changes, together with the fields that follow from them, and say when notes will now expire."""
    expiring: list[tuple[int, str]] = []
    for state, change in changes:
        if lifetime := _new_lifetime(space, state, change):
            # Without a restart, an old note would expire as soon as it was unpinned or given a lifetime.
            change["touched_at"] = action.now
            expiring.append((lifetime, mention(state)))
        constraints.check(space.store, action.update(state.uid, _with_effects(space, action, state, change)))
    if expiring:
        lifetime, first = min(expiring)
        subject = f"{counted(len(expiring), 'note')} will expire, the first" if expiring[1:] else f"{first} expires"
        space.notices.add(f"{subject} {expiry(action.now + lifetime, action.now)}.")


def _with_effects(space: Workspace, action: Transaction, state: StoredRecord, change: Fields) -> Fields:
    """Return a change together with the fields that follow from it."""
    if state.record == "note":
        change["namespace"] = note_keys.namespace_after(space, state, change)
        if _alters(state, change, "body"):
            change |= stamps(action) | {"session": action.origin.session or state.session}
    if state.record == "plan" and _alters(state, change, "body"):
        space.notices.add("A plan's steps are issues: changing the list in its text does not change them.")
    if state.record == "thread" and _alters(state, change, "title", "kind", "answer"):
        change["touched_at"] = action.now
    if state.record == "issue" and "status" in change:
        change = issues.status_change(space, action, state, change["status"]) | change
    return change


def _alters(state: StoredRecord, change: Fields, *names: str) -> bool:
    return any(name in change and change[name] != state.fields.get(name) for name in names)


def _new_lifetime(space: Workspace, state: StoredRecord, change: Fields) -> int:
    """Return the lifetime that starts with a change to a note, or `NEVER` if none does."""
    if state.record != "note" or not _alters(state, change, "ttl", "kind", "pinned"):
        return NEVER
    return conditions.lifetime(merged(state.fields, change), conditions.lifetimes(space))
