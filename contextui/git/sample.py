"""Making the demo's repository."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from contextui.git.running import run


def create_demo_commit(root: Path, branch: str, message: str, files: Mapping[str, str], second: int) -> None:
    """Commit files on a branch, with the same hash for the same time on every machine. Without git, only write them."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode())
    variables = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        variables[f"GIT_{role}_NAME"] = "demo"
        variables[f"GIT_{role}_EMAIL"] = "demo@example.com"
        variables[f"GIT_{role}_DATE"] = f"@{second} +0000"
    with suppress(OSError):
        for arguments in (
            ["init", "--template=", "--object-format=sha1"],
            ["checkout", "-B", branch],
            ["add", "-A"],
            ["commit", "-m", message],
        ):
            run(root, *arguments, settings=[("core.excludesFile", os.devnull)], variables=variables)
