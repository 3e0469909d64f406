"""Exporting a project as one Markdown document for people to read."""

import re
from collections.abc import Iterator
from itertools import groupby

from contextui.core import checkpoint_storage, issue_trees, loading
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace
from contextui.markdown import code_blocks
from contextui.model import documents
from contextui.model.items import Checkpoint, ContextBranch, Issue, Item, Note, Plan, Project, Session
from contextui.model.records import StoredCheckpoint
from contextui.model.vocabulary import ISSUE_LINKS, NOTE_KINDS
from contextui.store import record_queries, records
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
_HEADING = re.compile(r"^#{1,6}(?= )", re.MULTILINE)
_LINKS = ("superseded_by", "caused_by", "plan", "parent", *ISSUE_LINKS, "previous", "split_from", "external_id")


def document(caller: Workspace, project: str) -> str:
    """Return a project's document."""
    # The workspace is outside the project's folder, so the text depends on no worktree and git is not run.
    space = Workspace(caller.store, caller.store.home, actor=caller.actor, project=project)
    return visible("\n\n".join(filter(None, _blocks(space)))) + "\n"


def _blocks(space: Workspace) -> Iterator[str | None]:
    project = loading.load(space, Project, space.project)
    yield from (f"# {project.name}", project.description and close_fences(project.description))
    notes = Listing(space, Note, record_queries.records_to_export(space, "note"))
    for kind, group in groupby(sorted(notes, key=lambda note: NOTE_KINDS.index(note.kind)), lambda note: note.kind):
        yield f"## Notes: {kind}"
        for note in group:
            yield from _record(space, note)
    for record, heading in _HEADINGS.items():
        items = Listing(space, Item, record_queries.records_to_export(space, record))
        yield f"## {heading}" if items else None
        for item in items:
            yield from _record(space, item)


def _record(space: Workspace, item: Item) -> Iterator[str | None]:
    """Yield the paragraphs of one record. The caller drops any that are empty."""
    yield f"### {(isinstance(item, Note) and item.key) or item.title} [{item.id}]"
    status = [item.status] if isinstance(item, Session | ContextBranch) else []
    yield " · ".join([*status, *documents.facts(item), *_links(item)])
    if isinstance(item, Session | ContextBranch):
        yield item.description and close_fences(item.description)
    for heading, text in documents.sections(item):
        yield from (
            heading and f"**{heading}**",
            demote_headings(close_fences(text.strip("\n")), 3),
        )
    if isinstance(item, Plan) or (isinstance(item, Issue) and item.type == "epic"):
        yield "\n".join(_steps(issue_trees.load(space, [item.uid])[0]))
    if isinstance(item, Checkpoint) and item.note_count and (state := records.get(space.store, item.uid)):
        held = (
            f"- {loading.label(note)} [{note.handle}]"
            for note in checkpoint_storage.held_notes(space.store, StoredCheckpoint.of(state))
        )
        yield from ("**Holds**", "\n".join(held))


def _steps(node: issue_trees.Node, depth: int = 0) -> Iterator[str]:
    """Yield the issues under a node as a nested checklist."""
    for child in node.children:
        yield f"{'  ' * depth}- [{'x' if child.complete else ' '}] {child.title} [{child.id}]"
        yield from _steps(child, depth + 1)


def _links(item: Item) -> Iterator[str]:
    for name in _LINKS:
        if (target := getattr(item, name, None)) and target != item.id:
            yield f"{name.replace('_', ' ')} {target if isinstance(target, str) else ', '.join(target)}"


def close_fences(text: str) -> str:
    """Close a code block that was left open, so that it does not include the text after it."""
    return text + "".join(f"\n{marker}" for marker, _, end in code_blocks(text) if not end)


def demote_headings(text: str, levels: int) -> str:
    """Move the text's headings down by `levels` levels, so that the text can go under another heading."""
    prose = markdown_text.without_code(text)
    return _HEADING.sub(lambda one: "#" * min(len(one[0]) + levels, 6) if prose[one.start()] == "#" else one[0], text)
