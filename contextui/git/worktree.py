"""The state of a working tree, as a checkpoint records it."""

from dataclasses import dataclass, field
from pathlib import Path

from contextui.git.glance import uncommitted_files
from contextui.git.running import decoded, lines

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
        staged="".join(_git(root, "diff", "--cached", "--shortstat")),
        unstaged="".join(_git(root, "diff", "--shortstat")),
        recent_commits=_git(root, "log", f"-{RECENT_COMMITS}", "--format=%h %s"),
    )


def _git(root: Path, *arguments: str) -> list[str]:
    return [decoded(line).strip() for line in lines(root, *arguments) if line]
