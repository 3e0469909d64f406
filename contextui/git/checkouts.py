"""Which worktree has a branch checked out."""

from pathlib import Path

from contextui.git.running import decoded, lines


def worktree_of(directory: Path, branch: str) -> str | None:
    """Its path, fit to show."""
    path = None
    for line in map(decoded, lines(directory, "worktree", "list", "--porcelain")):
        if line.startswith("worktree "):
            path = line.removeprefix("worktree ")
        elif line == f"branch refs/heads/{branch}":
            return path
    return None
