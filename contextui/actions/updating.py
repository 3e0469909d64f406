"""Editing and tagging records of any sort, as one action."""

from collections.abc import Mapping, Sequence
from typing import Any

from contextui.core import edits
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.items import Item


def edit(space: Workspace, targets: Sequence[str], values: Mapping[str, Any], append: str | None = None) -> list[Item]:
    return _edit(space, targets, values, append, edits.read_cited(space, targets, values, append))


def tag(
    space: Workspace, targets: Sequence[str], *, add: Sequence[str], remove: Sequence[str], suggested: bool = False
) -> list[Item]:
    """`suggested` also adds each note's suggested tags."""
    if not suggested:
        return edits.tag(space, targets, add=add, remove=remove)
    from contextui.core import summaries

    return summaries.accept_tags(space, targets, add=add, remove=remove)


def edit_and_tag(
    space: Workspace, targets: Sequence[str], values: Mapping[str, Any], append: str | None, **tagging: Any
) -> list[Item]:
    """`tagging` is what `tag` takes."""
    cited = edits.read_cited(space, targets, values, append)
    with space.action("edit"):
        items = _edit(space, targets, values, append, cited)
        # By uid, since the edit may have changed the key or title that named a record.
        return tag(space, [item.uid for item in items], **tagging)


def _edit(
    space: Workspace, targets: Sequence[str], values: Mapping[str, Any], append: str | None, cited: edits.Cited
) -> list[Item]:
    if append is None:
        return edits.edit_all(space, targets, values, cited=cited)
    if len(targets) > 1:
        raise BadInput("Text is appended to one record at a time. Name only one.")
    return [edits.edit(space, targets[0], values, append=append, cited=cited)]
