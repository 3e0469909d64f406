"""Resuming: from a checkpoint in its pane, or from a file on a page of its own."""

from collections.abc import Callable

from contextui.core import documents
from contextui.core.checkpoint_resume import Resumption
from contextui.errors import NotFound
from contextui.model.items import Item
from contextui.transfer.formats.checkpoints import resuming
from contextui.tui.screens.reading import AccountScreen
from contextui.tui.shell import Shell, Unavailable


def resume(app: Shell, read: Callable[[Item], object]) -> None:
    space = app.space.fresh()
    try:
        found = resuming.resume(space)
    except NotFound:
        raise Unavailable("There is no checkpoint to do that to. {checkpoint} makes one.") from None
    notices = space.take_notices()
    if found.file:
        app.push_screen(AccountScreen("Resume", lambda: _markdown(found, notices)))
    else:
        read(found.checkpoint)
        app.say(" ".join(notices), "warning")


def _markdown(found: Resumption, notices: list[str]) -> str:
    checkpoint = found.checkpoint
    work = [f"- {item.text}{f' ({item.outcome} since)' * (item.outcome != 'open')}" for item in found.remaining]
    blocks = [f"## {checkpoint.name}", " · ".join(documents.facts(checkpoint))]
    blocks += [f"> {warning}" for warning in found.warnings]
    blocks += ["### Remaining Work", "\n".join(work)] if work else []
    blocks += [f"### {title}\n\n{text}" for title, text in documents.sections(checkpoint) if title != "Remaining Work"]
    return "\n\n".join([*blocks, "---", *notices])
