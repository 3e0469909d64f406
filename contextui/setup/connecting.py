"""What connecting or disconnecting clients would change, and doing it."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from contextui.core.workspace import Workspace
from contextui.errors import NotFound
from contextui.git import worktree
from contextui.git.location import locate
from contextui.model.items import INTERNAL
from contextui.model.vocabulary import choose
from contextui.setup import clients, files, git_hooks, launch
from contextui.setup.changes import Change, Editor
from contextui.setup.clients import Client
from contextui.setup.launch import Launch
from contextui.setup.parts import Part
from contextui.text import counted, fold

_ALIASES = {"claude": "claude-code", "gemini cli": "gemini", "vs code": "vscode"}
_GIT = "git"
_SCOPE = (
    "These are your own settings, so they reach every worktree, and there is nothing to commit: teammates "
    "run `contextui init` themselves. Agents have the tools in all your projects; the hooks act only in those where "
    "you have run init or something has been saved."
)


@dataclass
class Setup:
    clients: list[str]
    removing: bool
    changes: list[Change]
    warnings: list[str]
    """What to know before agreeing."""
    next_steps: list[str]
    titles: dict[str, str] = field(metadata=INTERNAL)

    @property
    def skipped(self) -> list[Change]:
        return [change for change in self.changes if change.action == "skip"]

    @property
    def has_work(self) -> bool:
        return len(self.changes) > len(self.skipped)

    @property
    def outcome(self) -> str:
        """What to say once it is applied."""
        if not self.changes:
            names = ", ".join(self.titles[name] for name in self.clients or [_GIT])
            return "There is nothing to remove." if self.removing else f"Already connected: {names}."
        left = f" and left {len(self.skipped)} alone" if self.skipped else ""
        return " ".join([f"Changed {counted(len(self.changes) - len(self.skipped), 'file')}{left}.", *self.next_steps])


def known_clients(home: Path) -> dict[str, Client]:
    return clients.every(Launch.of_this_installation(home))


def in_use(home: Path, root: Path) -> list[str]:
    return [name for name, client in known_clients(home).items() if client.is_in_use(root) or client.is_connected()]


def plan(
    home: Path, root: Path, names: Sequence[str] = (), *, remove: bool = False, git: bool = False, edits: bool = False
) -> Setup:
    """Changes nothing. Without `names`: the clients in use or, to remove, all.

    `git` adds this repository's git hooks, and `edits` the hook before an edit. With `remove`, only those go.
    """
    setup = Setup([], remove, [], [], [], {})
    if remove and (git or edits):
        setup = _without_before_edit(home, names) if edits else setup
    elif names or not git or in_use(home, root):
        setup = _plan_clients(home, root, names, remove=remove, edits=edits)
    setup.titles[_GIT] = "Git"
    editor = Editor(home)
    if remove and (git or not (names or edits)):
        here = git_hooks.ours(root, Launch((), {})) if git or worktree.hooks_folder(root) else []
        paths = dict.fromkeys([*(hook.path for hook in here), *(() if git else editor.changed_files)])
        setup.changes += editor.preview(_GIT, [], git_hooks.among(paths))
    elif git:
        hooks = git_hooks.ours(root, Launch.of_this_installation(home))
        setup.changes += editor.preview(_GIT, hooks)
        setup.warnings += _git_notes(hooks, root)
    return setup


def _chosen(names: Sequence[str], known: dict[str, Client]) -> list[str]:
    return list(
        dict.fromkeys(choose("client", _ALIASES.get(fold(name.replace("-", " ")), name), known) for name in names)
    )


def _without_before_edit(home: Path, names: Sequence[str]) -> Setup:
    known, editor = known_clients(home), Editor(home)
    setup = Setup(_chosen(names, known) or list(known), True, [], [], [], {n: c.title for n, c in known.items()})
    for client in map(known.__getitem__, setup.clients):
        if client.hooks and (hook := clients.before_edit(client, Launch((), {}))) and clients.is_present(hook):
            staying = replace(client.hooks, commands={})  # It keeps the file's receipt.
            setup.changes += editor.preview(client.name, [staying], [hook])
    return setup


def _git_notes(hooks: Sequence[git_hooks.GitHook], root: Path) -> Iterator[str]:
    folder = hooks[0].path.parent
    if not folder.is_relative_to(locate(root).common_dir or root):
        yield (
            f"core.hooksPath puts the git hooks in {files.shown(folder)}, which others may share. They name a path "
            "on this machine, and do nothing where it is missing or the folder has no project."
        )
    for hook in filter(git_hooks.is_ignored, hooks):
        yield f"Git ignores {files.shown(hook.path)} until you make it executable."


def _plan_clients(home: Path, root: Path, names: Sequence[str], *, remove: bool, edits: bool) -> Setup:
    known = known_clients(home)
    chosen = _chosen(names, known)
    if not (chosen := chosen or (list(known) if remove else in_use(home, root))):
        raise NotFound(f"Found no coding agent on this machine. Name one with --client: {', '.join(known)}.")
    before = {name for name, client in known.items() if client.is_connected()}
    after = before.difference(chosen) if remove else before.union(chosen)
    editor, changes = Editor(home), []
    for name, client in known.items():
        if name in chosen or (name == "cursor" and name in after and "claude-code" in chosen):
            wanted = _wanted_parts(client, after) if name in after else []
            optional = clients.before_edit(client, Launch.of_this_installation(home))
            wanted += [optional] if optional and wanted and (edits or clients.is_present(optional)) else []
            unwanted = [part for part in (*client.parts, *client.former) if part not in wanted]
            changes += editor.preview(name, wanted, unwanted)
    titles = {name: client.title for name, client in known.items()}
    if remove:
        notes = ["This disconnects every project on this machine. Their memory is kept."]
        return Setup(chosen, True, changes, notes if changes else [], [], titles)
    changed = [known[name] for name in known if any(c.client == name and c.action != "skip" for c in changes)]
    steps = [f"Now restart {', '.join(client.title for client in changed)}."] if changed else []
    steps += [client.next_step for client in changed if client.next_step]
    notes = list(_notes([known[name] for name in chosen], after, changes, root))
    if edits and (lacking := [titles[name] for name in chosen if name not in clients.BEFORE_EDIT]):
        notes.append(f"There is no before-edit hook for {', '.join(lacking)}; agents there have the `why` tool.")
    return Setup(chosen, False, changes, notes, steps, titles)


def apply(home: Path, setup: Setup) -> Setup:
    """A file that cannot be changed after all is marked as skipped."""
    editor = Editor(home)
    for change in setup.changes:
        if change.action != "skip":
            editor.apply(change)
    return setup


def enrol(space: Workspace) -> None:
    """Give the folder a project. Hooks do nothing where there is none."""
    if not space.project:
        with space.action("init"):
            space.notices.add(f"Started a project for {files.shown(space.anchor.path)}.")


def _wanted_parts(client: Client, connected: set[str]) -> list[Part]:
    return [part for part in client.parts if not (part is client.hooks and clients.borrows_hooks(client, connected))]


def _notes(chosen: Sequence[Client], connected: set[str], changes: Sequence[Change], root: Path) -> Iterator[str]:
    for client in chosen:
        if not clients.is_present(client.server) and all(client.server not in one.wanted for one in changes):
            yield f"{files.shown(client.server.path)} already has a contextui server of your own, which stays as it is."
    if not changes:
        return
    yield _SCOPE
    python = launch.python()
    yield f"Agents start contextui with {files.shown(python)}, whatever their PATH. If that moves, run init again."
    is_fleeting = python.is_relative_to(tempfile.gettempdir()) or ".cache" in python.parts
    if is_fleeting or (python.is_relative_to(root) and not Path.home().is_relative_to(root)):
        yield "That Python is in a folder that may not last. `pipx install` gives contextui one of its own."
    if any(clients.borrows_hooks(client, connected) for client in chosen):
        yield "Cursor runs Claude Code's hooks, so it gets none of its own."
    for change in changes:
        real = files.target(Path(change.path))
        if python.as_posix() in (change.snippet or "") and worktree.is_tracked(real):
            yield f"{files.shown(real)} is tracked by git, and gets a path that works only on this machine."
