"""Making the demo's repository."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


def commit(root: Path, branch: str, message: str, files: Mapping[str, str], second: int) -> None:
    """Commit files on a branch, with the same hash for the same time on every machine. Without git, only write them."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode())
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        environment[f"GIT_{role}_NAME"] = "demo"
        environment[f"GIT_{role}_EMAIL"] = "demo@example.com"
        environment[f"GIT_{role}_DATE"] = f"@{second} +0000"
    with suppress(OSError):
        for arguments in (["init"], ["checkout", "-B", branch], ["add", "-A"], ["commit", "-m", message]):
            subprocess.run(["git", *arguments], cwd=root, env=environment, capture_output=True)
