"""Queries that show a person what agents' conversations were told. The hooks' own are in `conversation_queries`."""

import json
from collections.abc import Collection
from functools import reduce
from operator import or_
from typing import NamedTuple

from peewee import JOIN, fn

from contextui.model.records import SEARCHED_TEXTS
from contextui.store.database import Store
from contextui.store.merge import APPENDED
from contextui.store.models import Change, Conversation, Operation, Telling, each


class Participant(NamedTuple):
    """A conversation or one of its subagents."""

    n: int
    name: str
    subagent: str
    actor: str
    branch: str | None
    started_at: int
    active_at: int
    """The time of its last prompt or telling."""


class TellingRow(NamedTuple):
    n: int
    conversation: int
    at: int
    occasion: str
    cue: str
    tokens: int
    is_in_context: bool
    ids: list[str]


def participants(store: Store, project: str) -> list[Participant]:
    """Return a project's conversations and subagents, the last active first."""
    one = Conversation
    active_at = fn.max(one.seen_at, fn.coalesce(fn.max(Telling.at), 0))
    query = (
        one.select(one.n, one.name, one.subagent, one.actor, one.branch, one.started_at, active_at)
        .join(Telling, JOIN.LEFT_OUTER, on=Telling.conversation == one.n)
        .where(one.project == project)
        .group_by(one.n)
        .order_by(active_at.desc(), one.n.desc())
    )
    return list(map(Participant._make, store.run(query)))


def tellings(store: Store, conversations: Collection[int]) -> list[TellingRow]:
    """Return what the participants with these numbers were told, newest first."""
    one = Telling
    query = (
        one.select(one.n, one.conversation, one.at, one.occasion, one.cue, one.tokens, one.is_in_context, one.records)
        .where(one.conversation.in_(each(conversations)))
        .order_by(one.at.desc(), one.n.desc())
    )
    return [TellingRow._make([*row, list(json.loads(records))]) for *row, records in store.run(query)]


def last_edits(store: Store, uids: Collection[str]) -> dict[str, int]:
    """Return when a text of each record was last changed, by uid. A record that is as it was created is left out."""
    paths = [f'$."{prefix}{name}"' for name in ("title", *SEARCHED_TEXTS) for prefix in ("", APPENDED)]
    sets_text = reduce(or_, (fn.json_type(Change.fields, path).is_null(False) for path in paths))
    query = (
        Change.select(Change.record, fn.max(Operation.at))
        .join(Operation, JOIN.CROSS)
        .where(Change.record.in_(each(uids)), Change.replaces != "", sets_text, Operation.uid == Change.operation)
        .group_by(Change.record)
    )
    return dict(store.run(query))
