"""The plugin that runs contextui's hooks in OpenCode, which has no hooks in its settings."""

import json
from dataclasses import dataclass
from pathlib import Path

from contextui.setup.client_config import Command
from contextui.setup.config_files import MarkedBlock, Memo

_DEFAULT_COMMAND = '{ "argv": ["contextui"], "environment": {} }'


@dataclass(frozen=True)
class Plugin(MarkedBlock):
    """The text of `opencode_plugin.js`, with the command that starts one installation."""

    label = "plugin"
    markers = ("// contextui:begin", "// contextui:end")

    @classmethod
    def of(cls, path: Path, command: Command) -> "Plugin":
        source = Path(__file__).with_suffix(".js").read_text(encoding="utf-8").strip()
        return cls(path, source.replace(_DEFAULT_COMMAND, json.dumps(command._asdict())))


@dataclass(frozen=True)
class NoDownloadRetries(MarkedBlock):
    """An npm setting for OpenCode's own folder.

    Once there is any plugin, OpenCode does not start until it has installed its plugin library there, or given up.
    Offline, its retries take two minutes at every start. Our plugin does not use that library.
    """

    body: str = "fetch-retries=0"

    label = "no download retries"
    markers = ("# contextui:begin", "# contextui:end")

    def add(self, text: str, memo: Memo) -> str:
        is_users_choice = "fetch-retries" in self.remove(text, memo)
        return text if is_users_choice else super().add(text, memo)
