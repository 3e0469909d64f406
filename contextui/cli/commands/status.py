"""The project at a glance."""

from contextui.actions.status import status
from contextui.cli.call import Call
from contextui.cli.parsing import command
from contextui.cli.views import checkpoints as views


@command("status")
def show_status(call: Call) -> None:
    """Count what is remembered, and say whether compacting is due."""
    found = status(call.space)
    call.reply(found, views.account(call, found.text))
