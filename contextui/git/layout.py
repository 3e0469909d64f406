"""What git makes of particular files and folders."""

from pathlib import Path

from contextui.git.running import lines


def hooks_folder(directory: Path) -> Path | None:
    """Where git looks for this worktree's hooks, which `core.hooksPath` may have moved."""
    found = lines(directory, "rev-parse", "--path-format=absolute", "--git-path", "hooks")
    return Path("\n".join(found)) if found else None


def is_tracked(path: Path) -> bool:
    return bool(lines(path.parent, "ls-files", "--error-unmatch", "--", path.name))


def git_version(directory: Path) -> str | None:
    """None if git cannot be run."""
    return "".join(lines(directory, "--version")).removeprefix("git version ") or None
