"""Settings. These commands never open the store."""

import json
from typing import Any

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, bold, dim, handle, joined, table
from contextui.cli.parsing import Group
from contextui.settings import KEYS, SETTINGS, Settings, default_home

_SETTING = options.Value("name", "settings")

config = Group("config", "Settings and key bindings.")


@config.command("list")
@options.paged_with("all")
def list_settings(call: Call) -> None:
    """List every setting. A star marks those that you have set."""
    settings = Settings(default_home())
    entries = [_entry(settings, name) for name in {**SETTINGS, **settings.chosen}]
    shown = call.page(entries, len(entries))
    call.reply_page(shown, len(entries), table(map(_row, shown), call.width), "")


@config.command()
@click.argument("name", type=_SETTING)
def get(call: Call, name: str) -> None:
    """Print a setting's value."""
    entry = _entry(Settings(default_home()), name)
    call.reply(entry, [_as_typed(entry["value"])])


@config.command("set")
@click.argument("name", type=_SETTING)
@click.argument("value", type=options.Value("value"))
def set_setting(call: Call, name: str, value: str) -> None:
    """Change a setting. For a key binding, NAME is keys.ACTION."""
    settings = Settings(default_home())
    if name == "theme":
        from contextui.tui import themes

        themes.check(value)
    elif name.startswith(KEYS):
        from contextui.tui import keymap

        keymap.check(settings.keymap | {name.removeprefix(KEYS): value})
    settings.set(name, value)
    _reply(call, _entry(settings, name))


@config.command()
@click.argument("name", type=_SETTING)
def unset(call: Call, name: str) -> None:
    """Put a setting back to its default."""
    settings = Settings(default_home())
    settings.unset(name)
    _reply(call, _entry(settings, name))


@config.command()
@options.paged_with("all")
def keys(call: Call) -> None:
    """List the app's actions and their keys."""
    from contextui.tui import keymap

    found = keymap.bindings(Settings(default_home()).keymap)
    shown = call.page(found, len(found))
    values = [{"action": action, "keys": bound, "help": text} for action, bound, text in shown]
    lines = table(([handle(action), bold(bound), text] for action, bound, text in shown), call.width)
    call.reply_page(values, len(found), lines, "", "`contextui config set keys.ACTION KEYS` changes one.")


@config.command()
def path(call: Call) -> None:
    """Print where config.toml is. The store lies beside it."""
    where = str(Settings(default_home()).path)
    call.reply({"path": where}, [where])


def _entry(settings: Settings, name: str) -> dict[str, Any]:
    value, chosen = settings[name], name in settings.chosen
    default, explanation = SETTINGS[name][:2] if name in SETTINGS else ("", "A key binding.")
    return {"name": name, "value": value, "default": default, "set": chosen, "help": explanation}


def _row(entry: dict[str, Any]) -> list[Cell]:
    return ["*" if entry["set"] else None, handle(entry["name"]), bold(_as_typed(entry["value"])), dim(entry["help"])]


def _reply(call: Call, entry: dict[str, Any]) -> None:
    note = None if entry["set"] else dim("(the default)")
    call.reply(entry, [joined([handle(entry["name"]), "=", _as_typed(entry["value"]), note])])


def _as_typed(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
