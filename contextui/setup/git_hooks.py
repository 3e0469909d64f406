"""A marked block in one of a repository's hooks."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from contextui.errors import BadInput
from contextui.git import worktree
from contextui.setup.files import Unusable, line_end
from contextui.setup.launch import Launch
from contextui.setup.parts import Memo, Section

_SHELL = re.compile(r"#!(?>.*\b(?:ba|da|k|z)?sh\b).*\n")
_BARE = "(bare)"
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
class GitHook(Section):
    """It goes first, since a user's hook may end in `exit` or `exec`. So `body` must neither exit nor use up stdin."""

    opening: str = "#!/bin/sh\n"

    label = "git hook"
    marks = ("# contextui:begin", "# contextui:end")
    mode = 0o755

    @classmethod
    def of(cls, directory: Path, name: str, body: str) -> "GitHook":
        if (folder := worktree.hooks_folder(directory)) is None:
            raise BadInput(f"{directory} is not in a git repository, so it has no hooks. Run `git init` first.")
        is_husky = folder.parts[-2:] == (".husky", "_")  # It rewrites that folder, and runs the hooks above it.
        return cls((folder.parent if is_husky else folder) / name, body)

    def add(self, text: str, memo: Memo) -> str:
        if text == self.opening:
            memo[_BARE] = text
        return super().add(text, memo)

    def remove(self, text: str, memo: Memo) -> str:
        return super().remove(text, memo) or (text and memo.get(_BARE, ""))

    def _placed(self, text: str, block: str) -> str:
        first = _SHELL.match(text)
        if text.startswith("#!") and not first:
            raise Unusable("it is not a shell script")
        place = first.end() if first else 0
        return text[:place] + block + line_end(text) + text[place:]

    def _cut(self, text: str, start: int, end: int) -> str:
        return text[:start] + text[end:].removeprefix(line_end(text))


def ours(directory: Path, launch: Launch) -> list[GitHook]:
    """Each starts contextui in the background and in silence, so that it can neither slow git nor fail it."""
    return [GitHook.of(directory, name, body.format(launch.shell("hook", name))) for name, body in _BODIES.items()]


def among(paths: Iterable[Path]) -> list[GitHook]:
    """Enough to find and remove the blocks in those that are hooks."""
    return [GitHook(path, "") for path in paths if path.name in _BODIES]


def is_ignored(hook: GitHook) -> bool:
    """Git skips a hook that is not executable. husky does not."""
    return hook.path.exists() and not os.access(hook.path, os.X_OK) and hook.path.parent.name != ".husky"
