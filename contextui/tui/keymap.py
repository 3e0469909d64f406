"""Every action of the app, with its keys. Users rebind them by id under `[keys]` in the settings."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from contextui.errors import BadInput
from contextui.text import did_you_mean, quoted


class Action(NamedTuple):
    """Something that a key can do. It runs the method `do_<id>` of the innermost widget or screen that has one."""

    id: str
    keys: tuple[str, ...]
    description: str
    area: str


_TABLE = {
    "move": [
        ("up", "k up", "Up"),
        ("down", "j down", "Down"),
        ("left", "h left", "Left; fold"),
        ("right", "l right", "Right; unfold"),
        ("top", "g home", "To the top"),
        ("bottom", "G end", "To the bottom"),
        ("page_up", "pageup", "A page up"),
        ("page_down", "pagedown", "A page down"),
        ("next_pane", "tab", "Next pane or field"),
        ("previous_pane", "shift+tab", "Previous pane or field"),
        ("preview_up", "[", "Scroll the preview up"),
        ("preview_down", "]", "Scroll the preview down"),
        ("open", "enter", "Open or confirm"),
        ("back", "escape", "Close, unmark or clear the filter"),
    ],
    "mark": [
        ("mark", "space", "Mark or unmark"),
        ("mark_range", "v", "Mark from the last mark to here"),
        ("mark_up", "shift+up", "Mark upwards"),
        ("mark_down", "shift+down", "Mark downwards"),
        ("mark_all", "*", "Mark or unmark every listed row"),
    ],
    "reader": [
        ("next_match", "n", "Go to the next match"),
        ("previous_match", "N", "Go to the previous match"),
    ],
    "app": [
        ("help", "? f1", "Show the keys"),
        ("palette", "ctrl+p :", "Run any action, or find any record"),
        ("undo", "u", "Undo"),
        ("redo", "U", "Redo"),
        ("suspend", "ctrl+z", "Suspend; resume with the shell's fg"),
        ("quit", "q ctrl+q ctrl+c", "Quit"),
    ],
    "note": [
        ("save", "s", "Save a note"),
    ],
    "plan": [
        ("new_plan", "ctrl+n", "New plan"),
    ],
    "checkpoint": [
        ("checkpoint", "c", "Make a checkpoint"),
        ("split", "S", "Split the checkpoint"),
        ("restore", "r", "Restore"),
        ("resume", "R", "Resume from this branch's checkpoint"),
        ("wrap_up", "", "Wrap up: note progress, checkpoint, pause"),
        ("handoff", "", "Handoff: wrap up for the next agent"),
        ("compact", "", "Compact: checkpoint and show the essentials"),
    ],
    "view": [
        ("briefing", "b", "Show what an agent would be told"),
        ("activity", "a", "Show who changed what"),
        ("graph", "O", "Walk a note's causes and effects"),
        ("drift", "V", "Review the notes whose cited code has changed"),
        ("why", "i", "Ask why a file is as it is"),
        ("statistics", "%", "Show the statistics"),
        ("filter", "/", "Filter this pane, or search the text being read"),
        ("views", "' ctrl+r", "Choose a saved or recent filter, or save this one"),
        ("zoom", "z", "Zoom this pane"),
        ("tags", "ctrl+t", "List, rename and merge tags"),
        ("theme", "T", "Choose a theme"),
    ],
    "agents": [
        ("told", "w", "Show what agents were told, and when"),
    ],
    "go": [
        ("find", "f", "Find any record"),
        ("find_anywhere", "F", "Find a record in any project"),
        ("jump_back", "backspace", "Go back to where you jumped from"),
        ("inbox", "0", "Go to the Inbox: all that needs you"),
        ("go_to_plans", "1", "Go to the plans"),
        ("go_to_threads", "2", "Go to the threads"),
        ("go_to_checkpoints", "3", "Go to the checkpoints"),
        ("go_to_memory", "4", "Go to the memory"),
        ("go_to_board", "5", "Go to the board"),
        ("timeline", "6 @", "Go to History: past conversations and commits"),
    ],
    "project": [
        ("projects", "P", "Switch project"),
        ("project_status", "", "Show the project's status"),
        ("edit_project", "", "Rename or describe the project"),
        ("sessions", "W", "Start, switch or end a session"),
        ("branches", "B", "Start, merge or abandon a context branch"),
        ("sync", "Z", "Sync with the remotes"),
        ("conflicts", "~", "Resolve conflicts"),
        ("claims", "", "List and release claims"),
        ("connect", "ctrl+g", "Connect a coding agent"),
        ("import", "ctrl+l", "Import from another tool"),
        ("export", "", "Export the project"),
        ("doctor", "", "Check the set-up"),
        ("demo", "D", "Open the sample project"),
    ],
    "told": [
        ("unhelpful", "-", "Mark as unhelpful, so that it comes up less; or unmark"),
    ],
    "record": [
        ("new", "n", "New in this pane"),
        ("edit", "e", "Edit it, or set fields of the marked"),
        ("editor", "E", "Edit in your editor"),
        ("tag", "t", "Tag"),
        ("comment", ";", "Comment, or reply to a thread"),
        ("assign", "&", "Assign issues"),
        ("done", "x", "Close or reopen"),
        ("delete", "d delete", "Delete, or undelete"),
        ("copy", "y", "Copy the id"),
        ("copy_markdown", "Y", "Copy as Markdown"),
        ("history", "H", "Show its history"),
        ("follow", "o", "Go to a linked record, or to a note's source"),
        ("priority", "!", "Set the priority"),
        ("sort", ",", "Sort"),
        ("show_all", ".", "Show or hide the records hidden by default"),
        ("purge", "", "Purge permanently"),
    ],
    "memory": [
        ("pin", "p", "Pin or unpin"),
        ("accept_tags", "#", "Accept the suggested tags"),
        ("confirm", "C", "Confirm that it is still true of the code"),
        ("supersede", "X", "Replace with a new note, or merge the marked into one"),
        ("open_code", "ctrl+o", "Open the cited code in your editor"),
        ("add_to_checkpoint", "+", "Add to the selected checkpoint"),
        ("remove_from_checkpoint", "-", "Remove from the selected checkpoint"),
        ("prune", "", "Delete the expired notes"),
    ],
    "threads": [
        ("archive", "A", "Archive"),
        ("restore_threads", "", "Restore all that are stale or expired"),
    ],
    "checkpoints": [
        ("compare", "=", "Compare two marked, or one with now"),
        ("make_issues", "I", "Turn remaining work into issues"),
        ("export_checkpoint", "ctrl+e", "Write as a file in .autodev/checkpoints"),
    ],
    "issue": [
        ("new_child", "N", "New issue under this"),
        ("move_up", "K", "Move up among its siblings"),
        ("move_down", "J", "Move down among its siblings"),
        ("move_left", "< shift+left", "Move out a level, or a column left"),
        ("move_right", "> shift+right", "Move in a level, or a column right"),
        ("status", "m", "Set the status"),
        ("defer", "p", "Defer, until a date or indefinitely"),
        ("reparent", "M", "Move under another issue or plan"),
        ("link", "L", "Link to another issue, or unlink"),
        ("claim", "C", "Claim or release"),
        ("claim_next", "", "Claim the next ready issue"),
        ("clone", "", "Clone"),
        ("table", "|", "Switch between the cards and the table"),
        ("group", "=", "Group the table by epic, or ungroup it"),
        ("fold_all", "-", "Fold all"),
        ("unfold_all", "+", "Unfold all"),
    ],
    "briefing": [
        ("briefing_task", "/", "Favour what is relevant to a task"),
        ("larger_budget", "+", "Try a larger budget"),
        ("smaller_budget", "-", "Try a smaller budget"),
    ],
    "activity": [
        ("see_all", "R", "Mark every operation as seen"),
    ],
    "graph": [
        ("all_projects", ".", "Infer links from all projects, or only this one"),
    ],
    "inbox": [
        ("keep_current", "<", "Keep the current version, the new look-alike, or a note instead of a rule"),
        ("keep_other", ">", "Keep the other version, the old look-alike, or the rule"),
        ("keep_both", "=", "Keep both"),
        ("merge", "m", "Merge the look-alikes, or the marked notes, into one"),
        ("reject", "r", "Take back what the agent saved or changed"),
    ],
    "dialog": [
        ("submit", "ctrl+s", "Save"),
        ("form_editor", "ctrl+o", "Write the text in your editor"),
    ],
}

ACTIONS = {
    name: Action(name, tuple(keys.split()), description, area)
    for area, actions in _TABLE.items()
    for name, keys, description in actions
}

EVERYWHERE = ("note", "plan", "checkpoint", "view", "agents", "go", "project", "app")
# The groups of areas whose keys are active at the same time. No key may be bound twice within a group.
_SHARED = ("move", "mark", "record", *EVERYWHERE)
_ACTIVE_TOGETHER = [
    *((*_SHARED, area) for area in ("memory", "threads", "checkpoints", "issue", "told", "dialog")),
    ("move", "app", "record", "agents", "briefing"),
    ("move", "app", "record", "inbox"),
    ("move", "app", "go", "graph"),
    ("move", "mark", "app", "record", "activity"),
    ("reader",),  # These keys come first during a search, and otherwise pass on to whatever else they are bound to.
]
_YIELDING = (
    "inbox",
    "merge",
    "reject",
    "see_all",
    "views",
    "open_code",
    "comment",
    "assign",
    "tags",
    "sort",
    "defer",
    "table",
    "group",
    "fold_all",
    "unfold_all",
    "told",
    "unhelpful",
    "timeline",
)
"""The actions that got their keys after the first release. A user may have bound those keys already, and keeps them."""
_NAMED = "space|enter|tab|escape|backspace|delete|insert|home|end|pageup|pagedown|up|down|left|right|f[1-9]|f1[0-2]"
_KEY = re.compile(rf"\S|(?:ctrl\+|alt\+)[a-z0-9]|(?:ctrl\+|alt\+)?(?:shift\+)?(?:{_NAMED})")
_SHORT_NAMES = {
    "escape": "esc",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "pageup": "pgup",
    "pagedown": "pgdn",
}


class Keymap:
    """The actions with the user's keys. Creating one raises `BadInput` for an unknown action or key, or a conflict."""

    def __init__(self, overrides: Mapping[str, str]) -> None:
        """`overrides` maps action ids to keys, separated by spaces or commas. An empty text unbinds the action."""
        own = {name: _rebind(name, keys) for name, keys in overrides.items()}
        self.actions = ACTIONS | {name: _without_keys_of(ACTIONS[name], own.values()) for name in _YIELDING} | own
        self._by_key: dict[str, list[Action]] = {}
        for action in self.actions.values():
            for key in action.keys:
                _check_conflict(key, action, self.bound_to(key))
                self._by_key.setdefault(key, []).append(action)

    def bound_to(self, key: str) -> list[Action]:
        return self._by_key.get(key, [])

    def label(self, name: str, *, all_keys: bool = False) -> str:
        """Return an action's first key, or all its keys, as the key bar shows them."""
        keys = self.actions[name].keys
        return " ".join(map(self.short_name, keys if all_keys else keys[:1]))

    @staticmethod
    def short_name(key: str) -> str:
        return _SHORT_NAMES.get(key, key)

    def fill(self, sentence: str) -> str:
        """Replace each `{action}` in a sentence with that action's key. The sentence must hold no user text."""
        return sentence.format_map(self._bracketed)

    @cached_property
    def _bracketed(self) -> dict[str, str]:
        return {name: f"[{self.label(name) or name}]" for name in self.actions}


def check(keymap: Mapping[str, str]) -> None:
    """Raise `BadInput` if the `[keys]` settings are not valid."""
    Keymap(keymap)


def bindings(keymap: Mapping[str, str]) -> list[tuple[str, str, str]]:
    """Return the id, keys and description of each action, given the `[keys]` settings."""
    return [(action.id, " ".join(action.keys), action.description) for action in Keymap(keymap).actions.values()]


def _rebind(name: str, text: str) -> Action:
    if name not in ACTIONS:
        hint = did_you_mean(name, ACTIONS) or " `contextui config keys` lists them."
        raise BadInput(f"There is no action {quoted(name)} to bind a key to.{hint}")
    typed = [key for word in text.split() for key in (word.split(",") if word != "," else [word]) if key]
    keys = tuple(dict.fromkeys(key if len(key) == 1 else key.lower() for key in typed))
    for key in keys:
        if not _KEY.fullmatch(key):
            raise BadInput(f"{quoted(key)}, for {name}, is not a key. Write one such as x, X, ctrl+x, f2 or pagedown.")
    return ACTIONS[name]._replace(keys=keys)


def _without_keys_of(action: Action, others: Iterable[Action]) -> Action:
    taken = {key for other in others if _are_active_together(action, other) for key in other.keys}
    return action._replace(keys=tuple(key for key in action.keys if key not in taken))


def _are_active_together(action: Action, other: Action) -> bool:
    return any(action.area in areas and other.area in areas for areas in _ACTIVE_TOGETHER)


def _check_conflict(key: str, action: Action, others: list[Action]) -> None:
    for other in others:
        if _are_active_together(action, other):
            raise BadInput(f"The key {key} is bound to both {other.id} and {action.id}. Give one of them another.")
