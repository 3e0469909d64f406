"""The blocks that `init` adds to a repository's git hooks."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from contextui.errors import BadInput
from contextui.git import worktree
from contextui.setup.client_config import Command
from contextui.setup.config_files import MarkedBlock, Memo, UnusableFile, line_ending

_SHELL_SHEBANG = re.compile(r"#!(?>.*\b(?:ba|da|k|z)?sh\b).*\n")
_WAS_BARE = "(bare)"  # The `Memo` key for a hook file that had only a shebang line.
# Each script starts contextui silently in the background, so that it can neither slow git down nor make it fail.
_BODIES = {
    # A rebase commits many times, and post-rewrite follows it.
    "post-commit": '[ -d "$(git rev-parse --git-path rebase-merge)" ] || ({} &) </dev/null >/dev/null 2>&1',
    "post-merge": "({} &) </dev/null >/dev/null 2>&1",
    "post-rewrite": """\
contextui_rewritten=$(while read -r pair; do echo "$pair"; done)
(printf '%s\\n' "$contextui_rewritten" | {} &) >/dev/null 2>&1
# The rest of this hook gets the same input.
[ -z "$contextui_rewritten" ] || exec <<CONTEXTUI
$contextui_rewritten
CONTEXTUI""",
}


@dataclass(frozen=True)
class GitHook(MarkedBlock):
    """contextui's block of shell code in one git hook.

    The block goes first, since the user's script may end in `exit` or `exec`. So `body` must not exit or consume stdin.
    """

    header: str = "#!/bin/sh\n"

    label = "git hook"
    markers = ("# contextui:begin", "# contextui:end")
    mode = 0o755

    @classmethod
    def of(cls, directory: Path, name: str, body: str) -> "GitHook":
        if (folder := worktree.hooks_folder(directory)) is None:
            raise BadInput(f"{directory} is not in a git repository, so it has no hooks. Run `git init` first.")
        is_husky = folder.parts[-2:] == (".husky", "_")  # husky rewrites that folder, and runs the hooks above it.
        return cls((folder.parent if is_husky else folder) / name, body)

    def is_ignored(self) -> bool:
        """Return whether git skips the hook because it is not executable. husky runs its hooks regardless."""
        return self.path.exists() and not os.access(self.path, os.X_OK) and self.path.parent.name != ".husky"

    def add(self, text: str, memo: Memo) -> str:
        if text == self.header:
            memo[_WAS_BARE] = text
        return super().add(text, memo)

    def remove(self, text: str, memo: Memo) -> str:
        return super().remove(text, memo) or (text and memo.get(_WAS_BARE, ""))

    def _insert(self, text: str, block: str) -> str:
        shebang = _SHELL_SHEBANG.match(text)
        if text.startswith("#!") and not shebang:
            raise UnusableFile("it is not a shell script")
        start = shebang.end() if shebang else 0
        return text[:start] + block + line_ending(text) + text[start:]

    def _cut(self, text: str, start: int, end: int) -> str:
        return text[:start] + text[end:].removeprefix(line_ending(text))


def for_repository(directory: Path, command: Command) -> list[GitHook]:
    """Return the blocks to install in the repository that holds `directory`."""
    return [GitHook.of(directory, name, body.format(command.for_shell("hook", name))) for name, body in _BODIES.items()]


def to_remove(paths: Iterable[Path]) -> list[GitHook]:
    """Return a `GitHook` to remove for each path that has the name of a hook that `init` installs.

    Their bodies are empty, since removing a block does not need its body.
    """
    return [GitHook(path, "") for path in paths if path.name in _BODIES]
