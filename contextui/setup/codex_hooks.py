"""Codex's hooks, which run only if its user has trusted them. contextui reads that trust, and never writes it.

Codex keeps a hash of each trusted hook in config.toml, under the hook's file, event and position.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from contextui.setup.client_config import Hooks, handlers, hook_event, is_our_hook, parse_json, parse_toml
from contextui.setup.config_files import read_text, real_path
from contextui.setup.jsonc import Document, Keys, object_at

Trust = Literal["trusted", "untrusted", "changed", "disabled"]

_DEFAULT_TIMEOUT = 600
_SESSION_END_DEFAULT_TIMEOUT = 1
_SESSION_END_MAX_TIMEOUT = 3
_EVENTS_WITHOUT_MATCHER = ("user_prompt_submit", "stop")
_HASHED_FIELDS = ("type", "command", "async", "statusMessage", "additionalContextLimit")


@dataclass(frozen=True)
class CodexHooks(Hooks):
    """Hooks whose removal leaves the user's own in their positions, and so trusted."""

    def trust(self) -> Iterator[tuple[str, Trust]]:
        """Yield the event of each hook that runs contextui, and whether Codex would run it."""
        document = parse_json(read_text(self.path))
        states = object_at(parse_toml(read_text(self.path.with_name("config.toml"))), "hooks", "state")
        files = (self.path, real_path(self.path.parent) / self.path.name)  # Codex resolves CODEX_HOME.
        for keys, command in handlers(document):
            if event := hook_event(command):
                position = ":".join(map(str, [_snake_case(keys[1]), *keys[2::2]]))
                state = object_at(states, f"{files[0]}:{position}") or object_at(states, f"{files[1]}:{position}")
                if state.get("enabled") is False:
                    yield event, "disabled"
                elif "trusted_hash" not in state:
                    yield event, "untrusted"
                else:
                    yield event, "trusted" if state["trusted_hash"] == _hash(document, keys) else "changed"

    def displaces_users_hook(self) -> bool:
        """Return whether removal would move a hook that the user put after ours in the same group."""
        found = list(handlers(parse_json(read_text(self.path))))
        removed = [keys for keys, command in found if self._owns(command)]
        theirs = [keys for keys, command in found if not is_our_hook(command)]
        return any(one[:3] == other[:3] and one < other for one in removed for other in theirs)

    def _delete_group(self, document: Document, group: Keys) -> None:
        if group[-1] == len(document.get_list(*group[:-1])) - 1:
            document.delete(group)
        else:  # Codex skips an empty group, but counts it.
            document.set((*group, "hooks"), [])


def _hash(document: Document, keys: Keys) -> str:
    """Return the hash by which Codex knows a hook: that of its settings, with the defaults filled in."""
    event, given = _snake_case(keys[1]), document.get_object(*keys)
    handler = {"async": False} | {name: given[name] for name in _HASHED_FIELDS if given.get(name) is not None}
    identity: dict[str, Any] = {"event_name": event, "hooks": [handler | {"timeout": _timeout(event, given)}]}
    if (matcher := document.get(*keys[:3], "matcher")) is not None and event not in _EVENTS_WITHOUT_MATCHER:
        identity["matcher"] = matcher
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"


def _timeout(event: str, handler: dict[str, Any]) -> int:
    is_end = event == "session_end"
    if not isinstance(seconds := handler.get("timeout"), int):
        return _SESSION_END_DEFAULT_TIMEOUT if is_end else _DEFAULT_TIMEOUT
    return max(1, min(seconds, _SESSION_END_MAX_TIMEOUT) if is_end else seconds)


def _snake_case(trigger: str | int) -> str:
    return re.sub(r"\B(?=[A-Z])", "_", str(trigger)).lower()
