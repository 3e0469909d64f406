"""Listing the groups of notes that may repeat or contradict each other, and dismissing them."""

from dataclasses import field

from contextui import markdown
from contextui.actions.arguments import Page, Refs, as_references, page
from contextui.core import loading, look_alikes
from contextui.core.look_alikes import MAX_GROUP_SIZE
from contextui.core.workspace import Workspace
from contextui.errors import Action, Message, NextStep, Option
from contextui.model.items import INTERNAL, Frozen, Note
from contextui.model.vocabulary import Progress
from contextui.recall import formatting, imported_notes
from contextui.recall import look_alikes as finder
from contextui.store import records
from contextui.text import counted


class SimilarNotes(Frozen):
    """A note, followed by the older notes that it may repeat or contradict, or by one such rule."""

    notes: list[Note]
    more: int
    """How many further notes the group has. They are listed once these are settled."""
    files: dict[str, str] = field(default_factory=dict, metadata=INTERNAL)
    """The files that its notes were imported from and that still exist, by the notes' ids."""
    rule: str = field(default="", metadata=INTERNAL)
    """If it is a note and a rule, a quotation of the rule's line that is closest to the note."""

    @property
    def next_steps(self) -> list[str]:
        """The ways to settle the group.

        The newest note may be proposing just what an older one says has failed, so superseding that is not advised.
        Nor is it for a note whose file still exists, unless the newest is from a file too.
        """
        newest, *older = self.notes
        ids = (note.id for note in self.notes)
        keep_all = NextStep("To keep them all: {}", Action("similar", Option("dismiss"), *ids))
        if self.rule:
            return [Message(step) for step in (*self._choices(newest.id, older[0].id), keep_all)]
        warning = [note.id for note in older if _dead_end(note) not in ("", _dead_end(newest))]
        files = {} if newest.id in self.files else self.files
        steps = [
            NextStep("{} is from {}. If that is wrong, the file must change.", id, file) for id, file in files.items()
        ]
        if replaced := [note.id for note in older if note.id not in (*warning, *files)]:
            steps.append(NextStep("If {} is what holds now: {}", newest.id, Action("supersede", *replaced, newest.id)))
        if warning:
            steps.append(NextStep("Check that {} does not repeat the dead end in {}.", newest.id, " or ".join(warning)))
        return [Message(step) for step in (*steps, keep_all)]

    def _choices(self, note: str, rule: str) -> list[NextStep]:
        """Return the ways to choose between a note and a rule. An agent must ask while the rule's file exists."""
        file = self.files.get(rule)
        source = [NextStep("{} says {} If that is wrong, the file must change.", file, self.rule)] if file else []
        choice = NextStep(
            "To keep the rule: {}. To keep the note: {}",
            Action("supersede", note, rule),
            Action("supersede", rule, note),
            for_agents="If the two disagree, ask the user." if file else None,
        )
        return [*source, choice]


def _dead_end(note: Note) -> str:
    return markdown.dead_end({"body": note.body, "what_failed": note.what_failed})


def list_similar(
    space: Workspace,
    *,
    limit: int | None = None,
    offset: int = 0,
    has_indexer: bool = False,
    progress: Progress | None = None,
) -> Page[SimilarNotes]:
    """Return the groups of look-alikes that nobody has settled, newest first.

    This first loads the search model and compares new notes, unless `has_indexer` says that a background indexer does
    so.
    """
    if has_indexer:
        finder.compare_in_passing(space)
    else:
        finder.catch_up(space, progress)
    if waiting := finder.count_waiting(space):
        space.notices.add(
            f"This leaves out {counted(waiting, 'note')} not yet compared;",
            NextStep("{} compares all.", Action("index"), for_agents="that follows shortly."),
        )
    groups = look_alikes.groups(space)
    shown = page(groups, limit, offset)
    uids = {uid for group in shown for uid in group.uids[:MAX_GROUP_SIZE]}
    notes = {note.uid: note for note in loading.load_all(space, Note, uids)}
    stored = {note.uid: note for note in records.where(space.store, "uid", *uids)}
    files = {uid: formatting.file_of(stored[uid]) for uid in imported_notes.said_by_file(space, [*stored.values()])}
    items = [
        SimilarNotes(
            [notes[uid] for uid in group[:MAX_GROUP_SIZE]],
            len(group[MAX_GROUP_SIZE:]),
            {notes[uid].id: files[uid] for uid in group if uid in files},
            formatting.quoted_rule(stored[group[1]], stored[group[0]].body) if is_dispute else "",
        )
        for group, is_dispute in shown
    ]
    return Page(items, len(groups))


def dismiss_similar(space: Workspace, refs: Refs) -> list[Note]:
    """Record that these notes neither repeat nor contradict each other, until one of them is rewritten."""
    return look_alikes.dismiss(space, as_references(refs))
