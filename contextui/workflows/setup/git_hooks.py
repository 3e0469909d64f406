"""A marked block in one of a repository's hooks."""

import re
from dataclasses import dataclass
from pathlib import Path

from contextui.errors import BadInput
from contextui.git import layout
from contextui.workflows.setup.files import Unusable, line_end
from contextui.workflows.setup.parts import Section

_SHELL = re.compile(r"#!.*\b(?:ba|da|k|z)?sh\b.*\n")


@dataclass(frozen=True)
class GitHook(Section):
    """It goes first, since a user's hook may end in `exit` or `exec`. So `body` must neither exit nor read stdin."""

    opening: str = "#!/bin/sh\n"

    label = "git hook"
    marks = ("# contextui:begin", "# contextui:end")
    mode = 0o755

    @classmethod
    def of(cls, directory: Path, name: str, body: str) -> "GitHook":
        if (folder := layout.hooks_folder(directory)) is None:
            raise BadInput(f"{directory} is not in a git repository, so it has no hooks. Run `git init` first.")
        is_husky = folder.parts[-2:] == (".husky", "_")  # It rewrites that folder, and runs the hooks above it.
        return cls((folder.parent if is_husky else folder) / name, body)

    def _placed(self, text: str, block: str) -> str:
        first = _SHELL.match(text)
        if text.startswith("#!") and not first:
            raise Unusable("it is not a shell script")
        place = first.end() if first else 0
        return text[:place] + block + line_end(text) + text[place:]

    def _cut(self, text: str, start: int, end: int) -> str:
        return text[:start] + text[end:].removeprefix(line_end(text))
