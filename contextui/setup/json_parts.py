"""Parts of JSON settings: the server, hooks, and an item of a list."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from contextui.setup.jsonc import Document, Keys
from contextui.setup.launch import hook_event, is_our_hook
from contextui.setup.parts import Memo, Part

_BLANK = "(blank)"
_VERSION = "(version)"


def parsed(text: str, memo: Memo | None = None) -> Document:
    return Document(text if text.strip() else "{}\n", memo)


@dataclass(frozen=True)
class JsonPart(Part):
    def add(self, text: str, memo: Memo) -> str:
        if not text.strip():
            memo[_BLANK] = text
        document = parsed(text, memo)
        self._add(document)
        return document.text

    def remove(self, text: str, memo: Memo) -> str:
        document = parsed(text, memo)
        before = document.text
        self._remove(document)
        if document.text == before:
            return text
        return memo[_BLANK] if _BLANK in memo and document.text.strip() == "{}" else document.text

    @abstractmethod
    def _add(self, document: Document) -> None: ...

    @abstractmethod
    def _remove(self, document: Document) -> None: ...


@dataclass(frozen=True)
class Listed(JsonPart):
    key: str
    item: str

    label = "instructions"

    def _add(self, document: Document) -> None:
        if self.item not in _items(document, self.key):
            document.append((self.key,), self.item)

    def _remove(self, document: Document) -> None:
        if self.item in (items := _items(document, self.key)):
            document.delete((self.key, items.index(self.item)))


class Hook(NamedTuple):
    trigger: str
    """The client's name for the event."""
    event: str
    """Ours, as in `contextui hook EVENT`."""
    matcher: str | None = None
    timeout: int = 10
    """In the client's unit."""


@dataclass(frozen=True)
class Hooks(JsonPart):
    """Ours go last, since Codex knows the hooks that its user trusts by their places."""

    commands: dict[Hook, str]
    nested: bool = True
    """Whether handlers are in groups, each with a matcher."""
    version: int | None = None

    label = "hooks"

    def installed(self, text: str) -> list[str]:
        """The commands that run contextui's hooks, whoever wrote them."""
        return [command for _, command in _handlers(parsed(text)) if hook_event(command)]

    def _add(self, document: Document) -> None:
        if self.version and document.get("version") is None:
            document.hollows[_VERSION] = ""
            document.set(("version",), self.version)
        for hook, command in self.commands.items():
            found = [one for one in _handlers(document) if (one[0][1], hook_event(one[1])) == hook[:2]]
            if not found:
                document.append(("hooks", hook.trigger), self._entry(hook, command))
            for keys, present in found:
                if is_our_hook(present):
                    document.set((*keys, "command"), command)

    def _remove(self, document: Document) -> None:
        while keys := next((keys for keys, command in _handlers(document) if self._owns(command)), None):
            document.delete(keys[:3] if len(document.get(*keys[:-1])) == 1 else keys)
        if _VERSION in document.hollows and document.get("version") and not document.get("hooks"):
            document.delete(("version",))

    def _owns(self, command: str) -> bool:
        return is_our_hook(command)

    def _entry(self, hook: Hook, command: str) -> dict[str, Any]:
        handler = {"type": "command", "command": command, "timeout": hook.timeout}
        matcher = {"matcher": hook.matcher} if hook.matcher else {}
        return matcher | ({"hooks": [handler]} if self.nested else handler)


@dataclass(frozen=True)
class OptionalHooks(Hooks):
    """They can be removed while the others stay."""

    label = "before-edit hook"

    def _owns(self, command: str) -> bool:
        return is_our_hook(command) and any(hook.event == hook_event(command) for hook in self.commands)


def _handlers(document: Document) -> Iterator[tuple[Keys, str]]:
    triggers = document.get("hooks")
    for trigger in triggers if isinstance(triggers, dict) else ():
        for place in range(len(_items(document, "hooks", trigger))):
            group = ("hooks", trigger, place)
            inner = [(*group, "hooks", index) for index in range(len(_items(document, *group, "hooks")))]
            for keys in (group, *inner):
                if isinstance(command := document.get(*keys, "command"), str):
                    yield keys, command


def _items(document: Document, *keys: str | int) -> list[Any]:
    value = document.get(*keys)
    return value if isinstance(value, list) else []
