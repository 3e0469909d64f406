"""Running git as a plain subprocess, for what every command or hook asks: importing GitPython would slow them."""

import os
import subprocess
from pathlib import Path

# Set inside git hooks, these would point git at another repository than the folder's.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def lines(directory: Path, *arguments: str, timeout: float | None = None) -> list[str]:
    """The lines that git prints; none if it fails, takes too long or is not installed."""
    printed = output(directory, *arguments, timeout=timeout)
    return [] if printed is None else os.fsdecode(printed).removesuffix("\n").split("\n")


def output(directory: Path, *arguments: str, given: bytes = b"", timeout: float | None = None) -> bytes | None:
    """Like `lines`, but the very bytes, or None. Git reads `given`."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=directory,
            env=environment(),
            input=given,
            capture_output=True,
            timeout=timeout,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 else None


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def decoded(name: str) -> str:
    """Git allows any bytes in a name; the store only Unicode."""
    return os.fsencode(name).decode(errors="replace")
