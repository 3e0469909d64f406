"""Named namespaces let one key stand for several notes. The bare key still works while only one has it."""

from typing import NamedTuple

from contextui.errors import Ambiguous
from contextui.store.records import State
from contextui.text import quoted

GIT = "git:"
"""Begins the namespaces of git branches, which have no name of their own."""


class Namespace(NamedTuple):
    name: str
    kinds: tuple[str, ...]
    """A new note gets the first. Notes of these kinds count as in it, however they were saved."""


def is_named(note: State) -> bool:
    return not note.get("namespace", GIT).startswith(GIT)


def narrowed(holders: list[State], namespace: Namespace | None, kind: str | None = None) -> list[State]:
    """Of the notes with a key, those that a save may mean. Without a namespace, the kind picks among named ones."""
    if namespace:
        return [note for note in holders if note.get("kind") in namespace.kinds]
    if any(is_named(note) and note.get("kind") == kind for note in holders):
        return [note for note in holders if not is_named(note) or note.get("kind") == kind]
    return holders


def sole_holder(holders: list[State], scope: str | None) -> State | None:
    """The one note of a scope that has the key in a named namespace."""
    named = [note for note in holders if note.get("scope") == scope and is_named(note)]
    if len(named) > 1:
        listed = " and ".join(f"the {note.get('kind')} {note.handle}" for note in named)
        raise Ambiguous(f"The key {quoted(named[0].get('key'))} names {listed}. Give the kind, or edit one by its id.")
    return named[0] if named else None
