"""A project as one Markdown document, for reading."""

from collections.abc import Iterator
from itertools import groupby

from contextui.core import checkpoint_contents, issue_trees, loading
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace
from contextui.model import documents
from contextui.model.items import Checkpoint, ContextBranch, Issue, Item, Note, Plan, Project, Session
from contextui.model.records import StoredCheckpoint
from contextui.model.vocabulary import ISSUE_LINKS, NOTE_KINDS
from contextui.store import records, transfer_queries
from contextui.text import visible
from contextui.transfer.formats import markdown_text

_HEADINGS = {
    "thread": "Threads",
    "plan": "Plans",
    "issue": "Issues",
    "checkpoint": "Checkpoints",
    "session": "Sessions",
    "branch": "Context branches",
}
_LINKS = ("superseded_by", "caused_by", "plan", "parent", *ISSUE_LINKS, "previous", "split_from", "external_id")


def document(caller: Workspace, project: str) -> str:
    # Seen from outside its folder, so that the text depends on no worktree, and git is not asked about each note.
    space = Workspace(caller.store, caller.store.home, actor=caller.actor, project=project)
    return visible("\n\n".join(filter(None, _blocks(space)))) + "\n"


def _blocks(space: Workspace) -> Iterator[str | None]:
    project = loading.load(space, Project, space.project)
    yield from (f"# {project.name}", project.description and markdown_text.close_fences(project.description))
    notes = Listing(space, Note, transfer_queries.records_to_export(space, "note"))
    for kind, group in groupby(sorted(notes, key=lambda note: NOTE_KINDS.index(note.kind)), lambda note: note.kind):
        yield f"## Notes: {kind}"
        for note in group:
            yield from _record(space, note)
    for record, heading in _HEADINGS.items():
        items = Listing(space, Item, transfer_queries.records_to_export(space, record))
        yield f"## {heading}" if items else None
        for item in items:
            yield from _record(space, item)


def _record(space: Workspace, item: Item) -> Iterator[str | None]:
    yield f"### {(isinstance(item, Note) and item.key) or item.title} [{item.id}]"
    links = {name.replace("_", " "): getattr(item, name, None) for name in _LINKS}
    told = [
        f"{name} {to if isinstance(to, str) else ', '.join(to)}" for name, to in links.items() if to and to != item.id
    ]
    standing = [item.status] if isinstance(item, Session | ContextBranch) else []
    yield " · ".join([*standing, *documents.facts(item), *told])
    if isinstance(item, Session | ContextBranch):
        yield item.description and markdown_text.close_fences(item.description)
    for heading, text in documents.sections(item):
        yield from (
            heading and f"**{heading}**",
            markdown_text.demote_headings(markdown_text.close_fences(text.strip("\n")), 3),
        )
    if isinstance(item, Plan | Issue) and (item.record == "plan" or getattr(item, "type", "") == "epic"):
        yield "\n".join(_steps(issue_trees.load(space, [item.uid])[0]))
    if isinstance(item, Checkpoint) and item.note_count and (state := records.get(space.store, item.uid)):
        held = (
            f"- {loading.label(note)} [{note.handle}]"
            for note in checkpoint_contents.held_notes(space.store, StoredCheckpoint.of(state))
        )
        yield from ("**Holds**", "\n".join(held))


def _steps(node: issue_trees.Node, depth: int = 0) -> Iterator[str]:
    for child in node.children:
        yield f"{'  ' * depth}- [{'x' if child.complete else ' '}] {child.title} [{child.id}]"
        yield from _steps(child, depth + 1)
