"""What a project's manifests say about it, offered as its first notes."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contextui.core import folders, notes
from contextui.core.workspace import Workspace
from contextui.store import records
from contextui.text import shorten, visible_line

_TASKS = ("test", "check", "lint", "typecheck", "format", "fmt", "build", "dev", "run", "start")
_NAMED_DEPENDENCIES = 12
_PYTHON_LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm"}
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}


@dataclass(frozen=True)
class Fact:
    key: str
    kind: str
    body: str
    file: str


Found = Iterator[tuple[str, str, str]]


def propose(space: Workspace) -> list[Fact]:
    """Less those that the project has, or had: a fact that was edited or deleted is not offered again."""
    if space.project != (folders.find(space.store, space.location).project or ""):
        return []  # The manifests here are another project's.
    return [
        fact
        for fact in read(space.root, space.notice)
        if all(state.project != space.project for state in records.where(space.store, "name", fact.key))
    ]


def save(space: Workspace, facts: Sequence[Fact]) -> None:
    """One undo step."""
    drafts = [
        notes.draft(space, {"key": f.key, "kind": f.kind, "body": f.body, "source": f.file, "tags": ["manifest"]})
        for f in facts
    ]
    if drafts:
        notes.write_drafts(space, drafts)


def read(root: Path, tell: Callable[[str], object]) -> list[Fact]:
    facts: dict[str, Fact] = {}
    for name, reader in _READERS.items():
        try:
            text = (root / name).read_text(encoding="utf-8-sig", errors="replace")
            for key, kind, body in reader(text, root):
                facts.setdefault(key, Fact(key, kind, visible_line(body.encode(errors="replace").decode()), name))
        except FileNotFoundError:
            continue
        except (OSError, ValueError, RecursionError) as error:
            tell(f"Took no facts from {name}, which cannot be read: {error}.")
        except (TypeError, AttributeError):
            tell(f"Could not take every fact from {name}: a value in it has the wrong type.")
    return list(facts.values())


def _python(text: str, root: Path) -> Found:
    data = tomllib.loads(text)
    tools = data.get("tool", {})
    manager = next((tool for lock, tool in _PYTHON_LOCKS.items() if (root / lock).exists()), None)
    if project := data.get("project") or tools.get("poetry"):
        needs = [re.split(r"[^\w.-]", need.strip())[0] for need in project.get("dependencies", ())]
        language = f"Python {project.get('requires-python', '')}"
        yield "python-project", "fact", _summary(project, language, manager, [n for n in needs if n != "python"])
    commands = {"pytest": "pytest", "ruff": "ruff check", "mypy": "mypy"}
    prefix = f"{manager} run " if manager else ""
    yield from _commands("Python", [prefix + command for tool, command in commands.items() if tool in tools])


def _node(text: str, root: Path) -> Found:
    package = json.loads(text)
    locked = next((tool for lock, tool in _NODE_LOCKS.items() if (root / lock).exists()), None)
    manager = package.get("packageManager", "").partition("@")[0] or locked
    language = "TypeScript" if (root / "tsconfig.json").exists() else "JavaScript"
    yield "node-project", "fact", _summary(package, language, manager, package.get("dependencies", ()))
    scripts = package.get("scripts", {})
    yield from _commands("Node", [f"{manager or 'npm'} run {task}" for task in _TASKS if task in scripts])


def _rust(text: str, root: Path) -> Found:
    data = tomllib.loads(text)
    if crate := data.get("package"):
        edition = crate.get("edition")
        language = f"Rust {edition}" if isinstance(edition, str) else "Rust"
        yield "rust-project", "fact", _summary(crate, language, None, data.get("dependencies", ()))
    if members := data.get("workspace", {}).get("members"):
        yield "rust-workspace", "fact", f"The Cargo workspace has the members {', '.join(members)}."


def _go(text: str, root: Path) -> Found:
    if module := re.search(r'^[ \t]*module\s+"?([^\s"]+)', text, re.M):
        version = re.search(r"^[ \t]*go\s+(\S+)", text, re.M)
        needs = re.findall(r"^[ \t]*(?:require[ \t]+)?([^\s.]+\.\S+) v\S+[ \t\r]*$", text, re.M)
        yield "go-project", "fact", _summary({"name": module[1]}, f"Go {version[1] if version else ''}", None, needs)


def _make(text: str, root: Path) -> Found:
    targets = " ".join(re.findall(r"^(\w[\w .-]*)::?(?![:=])", text, re.M)).split()
    yield from _commands("Make", [f"make {task}" for task in _TASKS if task in targets])


_READERS: dict[str, Callable[[str, Path], Found]] = {
    "pyproject.toml": _python,
    "package.json": _node,
    "Cargo.toml": _rust,
    "go.mod": _go,
    "GNUmakefile": _make,
    "Makefile": _make,
    "makefile": _make,
}


def _summary(about: dict[str, Any], language: str, manager: str | None, dependencies: Iterable[str]) -> str:
    sentences = [f"{about.get('name', 'The project')} is written in {language.strip()}"]
    sentences[0] += f", managed with {manager}" if manager else ""
    if isinstance(description := about.get("description"), str) and description.strip():
        sentences.append(shorten(" ".join(description.split()), 300).rstrip("."))
    if names := list(dependencies):
        more = len(names) - _NAMED_DEPENDENCIES
        sentences.append(f"It depends on {', '.join(names[:_NAMED_DEPENDENCIES])}" + f" and {more} more" * (more > 0))
    return ". ".join(sentences) + "."


def _commands(tool: str, commands: Sequence[str]) -> Found:
    if commands:
        yield f"{tool.lower()}-commands", "command", f"{tool} commands: {', '.join(f'`{one}`' for one in commands)}."
