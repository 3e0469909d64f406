"""Keys that were changed both on a context branch and in the project, and deciding between the two."""

from dataclasses import dataclass

from contextui.errors import BadInput, NotFound
from contextui.memory import edits, integrity, loading, references, scopes
from contextui.memory.items import Note
from contextui.memory.workspace import Workspace
from contextui.store import records
from contextui.store.mending import CONFLICTS_WITH
from contextui.vocabulary import choose

SIDES = ("ours", "theirs", "both")


@dataclass(frozen=True)
class Disagreement:
    id: str
    ours: Note
    """What the project had, and what the key still names."""
    theirs: Note
    """What was merged in."""


def listing(space: Workspace) -> list[Disagreement]:
    pairs = (loading.load_all(space, Note, pair) for pair in scopes.conflicts(space))
    return [Disagreement(theirs.id, ours, theirs) for theirs, ours in pairs]


def resolve(space: Workspace, reference: str, keep: str | None = None, *, text: str | None = None) -> Note:
    """Keep one side, which then has the key and supersedes the other; or both; or give `text` to replace them."""
    if (keep is None) == (text is None):
        raise BadInput(f"Say which to keep ({', '.join(SIDES)}), or give the text that replaces both.")
    keep = choose("side", keep or "ours", SIDES)
    with space.action("resolve") as action:
        named = references.resolve(space, reference, "note")
        pair = next((pair for pair in scopes.conflicts(space) if named.uid in pair), None)
        if pair is None:
            raise NotFound(f"{references.mention(named)} is in no conflict. `contextui conflicts` lists them.")
        theirs, ours = pair
        action.update(theirs, {f"{CONFLICTS_WITH}:{ours}": None})
        if keep == "ours":
            action.update(theirs, {"superseded_by": ours})
        elif keep == "theirs":
            (loser,) = records.where(space.store, "uid", ours)
            place = {name: loser.get(name) for name in ("key", "namespace")}
            action.update(ours, {**dict.fromkeys(place), "superseded_by": theirs})
            action.update(theirs, place)
        if text is not None:
            edits.edit(space, ours, {"body": text})
        integrity.check(space.store, *action.changed)
    return loading.load(space, Note, theirs if keep == "theirs" else ours)
