"""The command that shows what agents were told."""

from collections.abc import Iterator

import click

from contextui.actions.told import Conversation, ToldRecord, list_conversations
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Line, Span, bold, clipped, dim, handle, joined, line, spaced
from contextui.cli.parsing import command
from contextui.cli.views import rows
from contextui.clock import ago
from contextui.text import counted


@command()
@click.option("--all", is_flag=True, help="Also list the records in briefings, and those that agents asked for.")
@options.paged
def told(call: Call, all: bool) -> None:
    """List agents' conversations, newest first, with what each was told and when.

    To have a note come up less often, run `contextui tag ID --add unhelpful`.

    $ contextui told --limit 3
    """
    found = list_conversations(call.space, limit=call.page_length(), offset=call.offset)
    lines = spaced((clipped(one, call.width) for one in _lines(call, each, all)) for each in found.items)
    empty = "No agent has been told anything here yet. `contextui init` installs the hooks that tell them."
    call.reply_page(found.items, found.total, lines, empty)


def _lines(call: Call, conversation: Conversation, all: bool, *, is_subagent: bool = False) -> Iterator[Line]:
    names = (
        [bold("Subagent")] if is_subagent else [bold(conversation.actor), Span(conversation.branch or "", "magenta")]
    )
    facts = ago(conversation.active_at, call.space.now()), counted(conversation.tokens, "token"), conversation.id
    yield joined([*names, dim(" · ".join(facts))], "  ")
    for telling in conversation.tellings:
        is_listed = all or telling.is_unasked
        count = counted(len(telling.records), "record") if telling.records and not is_listed else None
        size = joined([dim(count), dim(counted(telling.tokens, "token") if telling.tokens else None)], dim(", "))
        yield line("  ", joined([rows.ago(call, telling.at), telling.label, size, telling.cue], "  "))
        for record in telling.records if is_listed else ():
            yield line("         ", handle(record.id), "  ", _described(record))
    for subagent in conversation.subagents:
        yield from (line("  ", one) for one in _lines(call, subagent, all, is_subagent=True))


def _described(record: ToldRecord) -> Cell:
    state = "edited since" if record.state == "edited" else record.state
    marks = (Span(f"({mark})", "yellow") for mark in (record.unhelpful and "unhelpful", state) if mark)
    return joined([*marks, record.title])
