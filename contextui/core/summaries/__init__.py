"""Each note's summary and suggested tags: a model's if it has written them, else extracted as they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from contextui.core import fields, loading, references
from contextui.core.summaries import sentences, written
from contextui.core.summaries.keywords import Lexicon
from contextui.core.workspace import Workspace
from contextui.model.items import Item, Note
from contextui.text import fold

_AT_A_GLANCE = 280
"""Characters. A note this short is its own summary."""


@dataclass(frozen=True)
class Summary:
    text: str
    tags: list[str]
    """Whether or not the note has them, so that accepting them does not bring up five more."""
    model: str | None
    """None if they were extracted."""
    saves_reading: bool
    """Whether `text` is worth showing beside the note."""
    new_tags: list[str]
    """Those of `tags` that the note lacks."""


def of(space: Workspace, note: Note) -> Summary:
    return of_all(space, [note])[note.uid]


def of_all(space: Workspace, items: Sequence[Item]) -> dict[str, Summary]:
    """For the notes among `items`, by uid."""
    notes = [item for item in items if isinstance(item, Note)]
    texts = {note.uid: written.text_of(vars(note)) for note in notes}
    model = written.model_of(space.settings)
    by_model = written.current(space.store, model, texts) if model else {}
    lexicons = {project: Lexicon(space.store, project) for project in {note.project_uid for note in notes}}
    found = {}
    for note in notes:
        text, lexicon = texts[note.uid], lexicons[note.project_uid]
        passages = sentences.split(text)
        keywords = lexicon.keywords(note.key or "", passages)
        summary, given = by_model.get(note.uid) or (sentences.summary(passages, keywords.weights), [])
        tags = lexicon.completed(given, keywords.tags) if given else keywords.tags
        own = set(map(fold, note.tags))
        found[note.uid] = Summary(
            text=summary,
            tags=tags,
            model=model if note.uid in by_model else None,
            saves_reading=len(text) > max(_AT_A_GLANCE, 2 * len(summary)),
            new_tags=[tag for tag in tags if fold(tag) not in own],
        )
    return found


def accept_tags(
    space: Workspace, targets: Sequence[str], *, add: Sequence[str] = (), remove: Sequence[str] = ()
) -> list[Item]:
    """Give notes their suggested tags, and those in `add`, but none in `remove`. It is one undo step."""
    added, removed = fields.tags(space, add), fields.tags(space, remove)
    unwanted = set(map(fold, removed))
    uids = [state.uid for state in references.resolve_all(space, targets, "note")]
    suggested = of_all(space, loading.load_all(space, Note, uids))  # Slow for thousands, so not under the lock.
    wanted = {uid: [tag for tag in suggested[uid].new_tags if fold(tag) not in unwanted] for uid in uids}
    with space.action("tag") as action:
        states = references.resolve_all(space, uids, "note")
        action.update_all({s.uid: fields.retagged(s, [*wanted[s.uid], *added], removed) for s in states})
    if uids and not any(wanted.values()):
        space.notice("There were no suggested tags to add.")
    return loading.load_all(space, Item, uids)
