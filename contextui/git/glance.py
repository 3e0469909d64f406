"""Which files differ from HEAD."""

from pathlib import Path

from contextui.git.running import decoded, lines


def uncommitted_files(root: Path, timeout: float | None = None) -> list[str]:
    """None, if git cannot answer in time."""
    return list(statuses(root, timeout))


def statuses(root: Path, timeout: float | None = None) -> dict[str, str]:
    """Each uncommitted file with git's two letters for it."""
    status = ("status", "--porcelain", "-z", "--no-renames")
    entries = "\n".join(lines(root, *status, timeout=timeout)).split("\0")
    return {decoded(entry[3:]): entry[:2] for entry in entries if entry}
