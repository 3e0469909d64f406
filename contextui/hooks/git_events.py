"""What git's own hooks run, in the background."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from contextui.core.workspace import Workspace

GIT_EVENTS = {
    "post-commit": "From git: bind the notes saved on the way to the new commit.",
    "post-merge": "From git: merge the context branches whose git branch has landed.",
    "post-rewrite": "From git: follow the commits that amend or rebase has replaced.",
}


def handle(space: "Workspace", rewritten: Iterable[str]) -> None:
    """The same for each, since a squash merge ends in a plain commit and a pull may be a rebase."""
    from contextui.core.bindings import work
    from contextui.core.knowledge import branches

    work.capture(space, [(words[0], words[1]) for words in map(str.split, rewritten) if len(words) > 1])
    branches.merge_landed(space)
