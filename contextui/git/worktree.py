"""The state of a working tree, as a checkpoint records it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from contextui.git.glance import uncommitted_files

RECENT_COMMITS = 10


@dataclass(frozen=True)
class WorktreeState:
    changed_files: list[str] = field(default_factory=list)
    staged: str = ""
    """Git's short statistics, such as `2 files changed, 7 insertions(+)`."""
    unstaged: str = ""
    recent_commits: list[str] = field(default_factory=list)


def read_state(root: Path) -> WorktreeState:
    return WorktreeState(
        changed_files=uncommitted_files(root),
        staged=_git(root, "diff", "--cached", "--shortstat").strip(),
        unstaged=_git(root, "diff", "--shortstat").strip(),
        recent_commits=_git(root, "log", f"-{RECENT_COMMITS}", "--no-show-signature", "--format=%h %s").splitlines(),
    )


def _git(root: Path, command: str, *arguments: str) -> str:
    """What git prints; nothing if it fails, as `log` does before the first commit."""
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")  # Otherwise the import fails without git.
    import git

    environment = {
        "GIT_OPTIONAL_LOCKS": "0",  # `status` then leaves the user's index file alone.
        "GIT_DIR": str(root / ".git"),  # A git hook may have pointed these two elsewhere.
        "GIT_WORK_TREE": str(root),
    }
    try:
        output: bytes = getattr(git.Git(root), command)(*arguments, env=environment, stdout_as_string=False)
    except git.GitError:
        return ""
    return output.decode(errors="replace")
