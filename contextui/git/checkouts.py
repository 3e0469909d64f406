"""A repository's worktrees, and the branches that they have checked out."""

from pathlib import Path

from contextui.git.location import Location
from contextui.git.running import decoded, lines


def worktrees(location: Location) -> list[Path]:
    """Their tops, if there are several."""
    if not (location.common_dir and (location.common_dir / "worktrees").is_dir()):
        return []
    return [Path(path) for path in _checked_out(location.directory)]


def worktree_of(directory: Path, branch: str) -> str | None:
    """Its path, fit to show."""
    return next((decoded(path) for path, name in _checked_out(directory).items() if name == branch), None)


def _checked_out(directory: Path) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for line in lines(directory, "worktree", "list", "--porcelain"):
        if line.startswith("worktree "):
            found[line.removeprefix("worktree ")] = None
        elif line.startswith("branch refs/heads/"):
            found[next(reversed(found))] = decoded(line.removeprefix("branch refs/heads/"))
    return found
