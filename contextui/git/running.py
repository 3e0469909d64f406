"""Running git as a plain subprocess, for what every command or hook asks: importing GitPython would slow them."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

# Set inside git hooks, these would point git at another repository than the folder's.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_IN_BULK = {"GIT_NO_LAZY_FETCH": "1", "GIT_FLUSH": "0"}


def lines(directory: Path, *arguments: str, timeout: float | None = None) -> list[str]:
    """The lines that git prints; none if it fails, takes too long or is not installed."""
    printed = output(directory, *arguments, timeout=timeout)
    return [] if printed is None else os.fsdecode(printed).removesuffix("\n").split("\n")


def output(directory: Path, *arguments: str, given: bytes = b"", timeout: float | None = None) -> bytes | None:
    """Like `lines`, but the very bytes, or None. Git reads `given`, and a partial clone fetches nothing for that."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=directory,
            env=environment() | (_IN_BULK if given else {}),
            input=given,
            capture_output=True,
            timeout=timeout,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 else None


def batch_objects(printed: bytes) -> Iterator[tuple[bytes, bytes] | None]:
    """The type and content of each object that `cat-file --batch` was asked for; None for one that is missing."""
    start = 0
    while (end := printed.find(b"\n", start)) >= 0:
        *_, sort, size = printed[start:end].split(b" ")
        start = end + 1
        if size.isdigit():
            yield sort, printed[start : start + int(size)]
            start += int(size) + 1
        else:
            yield None


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def decoded(name: str) -> str:
    """Git allows any bytes in a name; the store only Unicode."""
    return os.fsencode(name).decode(errors="replace")
