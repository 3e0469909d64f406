"""Erasing purged text from the files that contextui writes beside the store: drafts, checkpoints and devmcp's pages."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from contextui import paths
from contextui.core import checkpoint_files, folders, loading, references
from contextui.core.deletion import (
    _CHANGED_FROM,
    _CONTAINERS,
    _HAS_MOVED,
    _NAMED,
    _PURGE_PATIENCE_SECONDS,
    _TAKEN,
    nearest_live,
    soft_delete,
)
from contextui.core.folders import refuse_symlink
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, NotFound
from contextui.git.worktree import worktrees
from contextui.model import vocabulary
from contextui.model.items import Item
from contextui.model.records import StoredRecord
from contextui.model.vocabulary import RECORDS
from contextui.paths import DRAFTS_DIR
from contextui.store import backups, copied_text, journal, purge_rules, records, replay
from contextui.store.journal import Transaction
from contextui.store.purge import Erased, erase, find_in_undone_import, finish, journal_copies
from contextui.store.purge_rules import PLACEHOLDER
from contextui.store.records import encode
from contextui.text import fold

_CHECKPOINT = re.compile(rf'(?s)(---\r?\n.*?\n{checkpoint_files.ID_KEY}: "?([0-9a-f]{{32}})"?\r?\n---\r?\n)(.*)')
_PREVIOUS = re.compile(r"(?m)^prev_checkpoint: .*\n")
_HEADING = re.compile(r"(?m)^(### .*|## Working on: )")
_QUOTING = ("drafted_summary", "drafted_decisions", "drafted_remarks", "remaining")
_ENTRY = re.compile(r"(?m)^(?=### )")
_TIME_LENGTH = len("20260101-120000")


def erase_from_files(space: Workspace, erased: Erased) -> None:
    """Call this once the purge is committed. Exports that were made to some other place are not known."""
    if not erased.texts:
        return
    home = space.store.home
    _rewrite(space, erased, home, DRAFTS_DIR, _draft)
    for root in _roots(space, erased):
        _rewrite(space, erased, root, checkpoint_files.FOLDER, _checkpoint)
        _rewrite(space, erased, root, "ai-context", _devmcp_page)


def _roots(space: Workspace, erased: Erased) -> list[Path]:
    projects = {state.project for state in records.where(space.store, "uid", *erased.records, *erased.copies)}
    known = (Path(path) for project in projects for path in folders.paths_of(space.store, project))
    return sorted({space.root, *known, *worktrees(space.location)})


def _rewrite(
    space: Workspace,
    erased: Erased,
    root: Path,
    folder: str,
    rewritten: Callable[[Workspace, Erased, str, str], tuple[str, str]],
) -> None:
    """`rewritten` takes a file's name and content, and gives the new ones. A file with no content is deleted."""
    for path in sorted((root / folder).glob("*.md")):
        try:
            old = path.read_bytes().decode(errors="surrogateescape")
            name, new = rewritten(space, erased, path.name, old)
            if (name, new) == (path.name, old):
                continue
            refuse_symlink(root, path)
            if not new.strip():
                path.unlink()
            else:
                path.write_bytes(new.encode(errors="surrogateescape"))
                path.rename(path.with_name(name))
        except (OSError, BadInput):
            space.notices.add(f"{path} cannot be changed, and may still hold purged text. Check it, or delete it.")
        else:
            kept = "" if root == space.store.home else " If it was committed, the repository's history still has it."
            space.notices.add(f"Erased purged text in {root / folder}.{kept}")


def _draft(space: Workspace, erased: Erased, name: str, content: str) -> tuple[str, str]:
    return name, copied_text.remove_from_document(content, erased.texts, is_related=False)


def _checkpoint(space: Workspace, erased: Erased, name: str, content: str) -> tuple[str, str]:
    """A checkpoint's name is also in its file's name, which the next one's file repeats."""
    if not (parts := _CHECKPOINT.match(content)):
        return name, content
    front, uid, body = parts.groups()
    if uid in erased.records:
        return name, ""
    history = replay.histories(space.store, [uid]).get(uid, [])
    affected = erased.records | erased.copies
    if any(entry.fields.get("previous") in affected for entry in history):
        front = _PREVIOUS.sub("", front)
    quotes = encode([entry.fields.get(field) for entry in history for field in _QUOTING])
    if uid in affected or any(other in quotes for other in affected):
        old, body = body, "".join(_sections_without(erased, body))
        if old.split("\n")[:2] != body.split("\n")[:2]:
            name = f"{name[:_TIME_LENGTH]}-purged-{space.store.new_uid()[:6]}.md"
    return name, front + body


def _sections_without(erased: Erased, body: str) -> Iterator[str]:
    for index, part in enumerate(_HEADING.split(body)):
        left = part if index % 2 else copied_text.remove_from_document(part, erased.texts, is_related=True)
        yield left or part.replace(part.strip(), PLACEHOLDER if part else "")


def _devmcp_page(space: Workspace, erased: Erased, name: str, content: str) -> tuple[str, str]:
    """An entry goes by its note's key or id. Another note may have the same key, so its text must match too."""
    notes = records.where(space.store, "uid", *erased.records, *erased.copies)
    purged = erased.texts | {note.handle for note in notes if note.uid in erased.records}
    copying = {note.get("key") or note.handle for note in notes if note.uid in erased.copies}
    head, *entries = _ENTRY.split(content)
    for entry in entries:
        heading, _, rest = entry.partition("\n")
        key = heading.removeprefix("###").strip()
        left = (
            copied_text.remove_from_document(rest, erased.texts, is_related=True) if key in purged | copying else rest
        )
        if key in copying or left == rest:
            head += f"{heading}\n{left}" if left != rest else entry
    return name, head


def purge(space: Workspace, reference: str) -> Item:
    """Erase a record's text for good, with every copy that contextui made of it.

    A project or a context branch holds other records, so it lives on, and loses only its names and descriptions.
    """
    from contextui.store import copied_text

    store = space.store
    with space.action(purge_rules.VERB) as action:
        state = _purgeable(space, action, reference)
        if state.record in _CONTAINERS and state.get("gone") != "purged":
            places = copied_text.places_of_fields(store, state.uid, ("title", "body"))
            erased = erase(store, state.project, places, are_journaled=False)
            journal_copies(store, action.origin)
            is_here = state.uid == space.project and space.is_in_own_folder
            with _purging_in(space, action, state.project) as there:
                there.update(state.uid, {"title": space.anchor.name if is_here else state.handle})
        else:
            selves = [state, *_earlier_selves(space, state)]
            whole = purge_rules.PurgeSet({one.uid for one in selves})
            erased = erase(store, state.project, whole, are_journaled=False)
            journal_copies(store, action.origin)
            for one in selves:
                with _purging_in(space, action, one.project) as there:
                    _erase_record(space, there, one.uid)
            for project in store.column(_CHANGED_FROM, [state.uid, state.project]):
                with _purging_in(space, action, project) as there:  # Its remotes have those changes of a session.
                    there.affirm(state.uid, {"gone": "purged"})
    _tell_of_copies(
        space, erased.copies - {state.uid}, set(copied_text.records_containing(store, erased.texts)) - {state.uid}
    )
    erase_from_files(space, erased)
    finish_purge(space)
    return loading.load(space, Item, state.uid)


def finish_purge(space: Workspace) -> None:
    """Erase the text from the files in the store's folder, and say what is left to do."""
    store = space.store
    kept = [*backups.backups_in(store.home), *(store.home / paths.DAMAGED_DIR).glob("*")]
    if not finish(store, min(store.timeout, _PURGE_PATIENCE_SECONDS)):
        space.notices.add(
            "The store is in use, or a backup cannot be written, so the text is still in a file. "
            "Erasing it is finished at the next open."
        )
    for path in (path for path in kept if not path.exists()):
        space.notices.add(f"Deleted the backup {path}: it was too damaged to erase the text from.")
    if space.has_remotes:
        space.notices.add(
            "Sync to erase it from remotes and other stores. If it was a secret that was synced, replace it."
        )


def _purgeable(space: Workspace, action: Transaction, reference: str) -> StoredRecord:
    """Also a record whose making was undone, since its text is still in the journal, and any project."""
    try:
        return references.resolve(space, reference, *RECORDS, "session", *_CONTAINERS, deleted=True)
    except NotFound:
        named = records.where(space.store, "handle", reference) or records.where(space.store, "name", fold(reference))
        found = [
            state
            for state in named
            if state.record == "project" or (state.project == space.project and state.get("gone") == "unmade")
        ]
        if len(found) == 1:
            return found[0]
        if making := find_in_undone_import(space.store, space.project, reference):
            uid, fields = making
            return action.create(uid, fields | {"deleted_at": action.now, "gone": "purged"})
        raise


def _earlier_selves(space: Workspace, state: StoredRecord) -> list[StoredRecord]:
    """A plan that moves to another project leaves its history, and that of its issues, in deleted records."""
    namesakes = records.where(space.store, "handle", state.handle) if state.record in ("plan", "issue") else []
    return [
        other
        for other in namesakes
        if other.uid != state.uid and not other.live and other.get("created_at") == state.get("created_at")
        if space.store.run(_HAS_MOVED, [other.uid])
    ]


def _purging_in(space: Workspace, action: Transaction, project: str) -> AbstractContextManager[Transaction]:
    """A change is journaled in the project that it has to travel with."""
    if project == action.origin.project:
        return nullcontext(action)
    return journal.transaction(space.store, action.origin._replace(project=project), purge_rules.VERB)


def _erase_record(space: Workspace, action: Transaction, uid: str) -> None:
    if action.update(uid, {}).live:
        soft_delete(space, action, [uid])
    for pointer in _TAKEN:  # Deleted records too, or undoing their deletion would lead nowhere.
        for other in records.where(space.store, pointer, uid):
            if other.record != "checkpoint":
                action.update(other.uid, {pointer: nearest_live(space, other, pointer)})
    for checkpoint in records.linking_to(space.store, vocabulary.HOLDS, uid):
        if checkpoint.record == "checkpoint":
            action.update(checkpoint.uid, {f"{vocabulary.HOLDS}:{uid}": None})
    action.erase(uid)


def _tell_of_copies(space: Workspace, copies: set[str], holders: set[str]) -> None:
    def listed(uids: set[str]) -> str:
        states = records.where(space.store, "uid", *uids, without=vocabulary.HOLDS)
        names = sorted(f"{state.record} {state.handle}" + ("" if state.live else " (deleted)") for state in states)
        return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")

    if copies:
        space.notices.add(f"Also erased the copies of its text in {listed(copies)}.")
    if names := listed(holders):
        space.notices.add(
            f"Some of its text is also in {names}, where it is no copy of this. Purge that too if need be."
        )
