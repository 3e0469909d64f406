"""Commands for the conversations that were read from agent clients' transcripts."""

import click

from contextui.actions import past
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, dim, handle, line, table
from contextui.cli.parsing import Group
from contextui.cli.views import past_pages, rows
from contextui.errors import ContextuiError
from contextui.model.past import PastConversation
from contextui.text import counted, quoted

_REF = options.Value("ref")

conversation = Group("conversation", "Read or forget this machine's past conversations with agents.")


@conversation.command("list")
@options.paged
def list_conversations(call: Call) -> None:
    """List the project's conversations, the last active first. It reads any new transcripts first.

    $ contextui conversation list --limit 5
    """
    found = past.list_conversations(
        call.space, limit=call.page_length(), offset=call.offset, progress=call.output.progress
    )
    lines = table((_row(call, one) for one in found.items), call.width)
    call.reply_page(found.items, found.total, lines, past.why_empty(call.space))


@conversation.command()
@click.argument("ref", type=_REF)
def show(call: Call, ref: str) -> None:
    """Print what was kept of a conversation. REF is its id, or the start or end of that.

    $ contextui conversation show 5d1c90ab
    """
    past_pages.reply_conversation(call, past.show_conversation(call.space, ref))


@conversation.command()
@click.argument("ref", type=_REF)
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation. Without a terminal, it never asks.")
def forget(call: Call, ref: str, yes: bool) -> None:
    """Erase a conversation for good, and never read it again.

    The client's own transcript stays, and so do the notes that were saved from it. This cannot be undone.

    $ contextui conversation forget 5d1c90ab
    """
    found = past.show_conversation(call.space, ref).conversation
    if call.interactive and not yes and not call.output.confirm(f"Erase {quoted(found.title)} for good?"):
        raise ContextuiError("Nothing was erased.")
    past.forget_conversation(call.space, found.id)
    call.reply({"id": found.id, "client": found.client}, [line("Forgot ", handle(found.short_id), ".")])


def _row(call: Call, one: PastConversation) -> list[Cell]:
    facts = [dim(one.client), Span(one.branch or "", "magenta"), dim(counted(one.prompts, "prompt"))]
    return [handle(one.short_id), rows.ago(call, one.ended_at), *facts, one.title]
