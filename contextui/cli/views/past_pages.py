"""A past conversation or commit in full."""

from collections.abc import Iterator
from itertools import groupby

from contextui.actions import past
from contextui.actions.past import ConversationText
from contextui.cli.call import Call
from contextui.cli.layout import Cell, bold, dim, handle, joined, spaced, wrapped
from contextui.cli.views import pages
from contextui.clock import local_time
from contextui.model.items import to_json
from contextui.model.passages import TURN_LABELS
from contextui.model.past import PastCommit, PastConversation, commit_source
from contextui.text import block_quote, counted


def reply(call: Call, ref: str) -> None:
    """Print the conversation or commit that a note's source, or a search's result, names."""
    if ref.startswith(commit_source("")):
        _reply_commit(call, past.show_commit(call.space, ref))
    else:
        reply_conversation(call, past.show_conversation(call.space, ref))


def reply_conversation(call: Call, found: ConversationText) -> None:
    value = to_json(found.conversation) | {"turns": found.turns, "files": found.files}
    call.reply(value, spaced([_heading(call, found.conversation), *_turn_blocks(call, found)]))


def _reply_commit(call: Call, commit: PastCommit) -> None:
    facts = " · ".join([commit.author, local_time(commit.authored_at), *commit.caveats])
    message = pages.section(call, None, block_quote(f"{commit.subject}\n\n{commit.body}"))
    paths = pages.section(call, "Changed", block_quote("\n".join(commit.paths))) if commit.paths else ()
    call.reply(commit, spaced([[handle(commit.commit), dim(facts)], message, paths]))


def _heading(call: Call, one: PastConversation) -> Iterator[Cell]:
    yield joined([handle(one.id), bold(one.client)], "  ")
    skipped = f"{counted(one.skipped_lines, 'unknown line')} skipped" if one.skipped_lines else None
    facts = [f"{local_time(one.started_at)} to {local_time(one.ended_at)}", one.branch, one.folder, skipped]
    yield from map(dim, wrapped(" · ".join(filter(None, facts)), call.width))


def _turn_blocks(call: Call, found: ConversationText) -> Iterator[Iterator[Cell]]:
    for kind, run in groupby(found.turns, lambda turn: turn.kind):
        texts = [turn.text for turn in run]
        text = "\n".join(dict.fromkeys(texts)) if kind == "edit" else "\n\n".join(texts)
        yield pages.section(call, TURN_LABELS[kind], block_quote(text))
