"""Agents' conversations, and what each has been told. None of this is journaled, synced or exported.

It keeps an agent from being told the same thing twice, and shows a person what it was told. A telling lists the ids
of records, and holds none of their text.
"""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

from contextui.core import secrets
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.model.records import StoredRecord
from contextui.model.vocabulary import BYTES_PER_TOKEN
from contextui.store import conversation_queries
from contextui.store.conversation_queries import ConversationRow
from contextui.text import shorten

Occasion = Literal["briefing", "changes", "prompt", "failure", "edit", "news", "reminder", "request"]
"""Why a conversation was told something. `changes` is a resumed one's briefing, and `request` is `brief` or `show`."""

_LOCK_TIMEOUT_SECONDS = 0.2
"""A short wait, since the agent is waiting too. If the store is busy for longer, something may be told twice."""
_COLUMNS_SET_BY = {
    "briefing": "briefed_at",
    "changes": "briefed_at",
    "news": "news_position",
    "reminder": "is_reminded",
}
_MAX_NAME_LENGTH = 200
_CUE_LENGTH, _MASKED_LENGTH = 120, 5_000


class Conversation:
    """A conversation, or one of its subagents. Changes to `state` are stored by `record` and `save`."""

    def __init__(self, space: Workspace, name: str, subagent: str = "") -> None:
        """`name` is the id that the client gave. If it gave none, the agent's run counts as one conversation."""
        self.space = space
        key = space.project, (name or space.actor.instance)[:_MAX_NAME_LENGTH], subagent[:_MAX_NAME_LENGTH]
        here, now = space.location, space.now()
        self._stored = conversation_queries.find(space.store, *key)
        self.is_new = self._stored is None
        self.state = self._stored or ConversationRow(*key, *space.actor, here.branch, here.commit, now, now)

    @classmethod
    def of_caller(cls, space: Workspace) -> "Conversation | None":
        """Return the latest conversation of the agent that is calling. A name alone could stand for several agents."""
        actor = space.actor
        row = actor.instance != actor.name and conversation_queries.latest_of(
            space.store, space.project, actor.instance
        )
        return cls(space, row.name) if row else None

    def knows(self, record: StoredRecord) -> bool:
        """Return whether the conversation was told of a record since its text last changed, or wrote that text."""
        return record.handle in self.written or self.told.get(record.handle, -1) >= record.touched_at

    @cached_property
    def told(self) -> dict[str, int]:
        """When each record that is still in the conversation's context was last told, by id."""
        return conversation_queries.told(self.space.store, self.state) if self._stored else {}

    @cached_property
    def written(self) -> set[str]:
        """The ids of the records that the agent has written since it was last briefed."""
        state = self.state
        if state.instance == state.actor or state.subagent:
            return set()
        since = state.briefed_at or state.started_at
        return set(conversation_queries.written_by(self.space.store, state.project, state.instance, since))

    def update(self, **changes: Any) -> None:
        self.state = self.state._replace(**changes)

    def restart(self) -> None:
        """Begin a new run of the conversation, which the caller is the agent of."""
        space, here = self.space, self.space.location
        self.update(actor=space.actor.name, instance=space.actor.instance, branch=here.branch, commit=here.commit)
        self.update(started_at=space.now(), edits=0, released_claims=0)

    def inherit(self, parent: str, idle_since: int) -> None:
        """Take over what another conversation was told: the named one, or else the client's last before a time."""
        store, state = self.space.store, self.state
        parent = parent or conversation_queries.last_seen_before(store, state.project, state.actor, idle_since)
        if self.is_new and (origin := conversation_queries.find(store, state.project, parent, "")):
            self.update(briefed_at=origin.briefed_at, news_position=origin.news_position)
            self.update(summary_digest=origin.summary_digest)
            with suppress(StoreError), store.transaction(_LOCK_TIMEOUT_SECONDS, durable=False):
                self._put()
                conversation_queries.copy_tellings(store, origin, self.state)

    def record(
        self,
        occasion: Occasion,
        text: str,
        ids: Iterable[str] | Mapping[str, float] = (),
        cue: str = "",
        *,
        only_once: bool = False,
        clears_context: bool = False,
    ) -> bool:
        """Record that the conversation is told a text about these records, which may come with their scores.

        `cue` is the prompt or command that brought it up. With `only_once`, return False and record nothing if another
        hook has just told it the same. `clears_context` says that all earlier tellings are gone from its context.
        """
        store, scores = self.space.store, dict(ids) if isinstance(ids, Mapping) else dict.fromkeys(ids, 0.0)
        # Masking comes before the cut, which could leave half of a secret that is no longer recognised.
        cue = shorten(" ".join(secrets.mask(cue[:_MASKED_LENGTH])[0].split()), _CUE_LENGTH)
        tokens, known = math.ceil(len(text.encode()) / BYTES_PER_TOKEN), self.told if only_once else {}
        with suppress(StoreError), store.transaction(_LOCK_TIMEOUT_SECONDS, durable=False):
            if only_once and self._was_overtaken(occasion, scores, known):
                return False
            self._put()
            if clears_context:
                conversation_queries.clear_context(store, self.state)
            conversation_queries.add_telling(store, self.state, self.space.now(), occasion, cue, tokens, scores)
        vars(self).pop("told", None)
        return True

    def save(self) -> None:
        if self.state != self._stored:
            with suppress(StoreError), self.space.store.transaction(_LOCK_TIMEOUT_SECONDS, durable=False):
                self._put()

    def _was_overtaken(self, occasion: Occasion, ids: Iterable[str], known: Mapping[str, int]) -> bool:
        store = self.space.store
        if column := _COLUMNS_SET_BY.get(occasion):
            stored = conversation_queries.find(store, *self.state[:3])
            return getattr(stored, column, None) != getattr(self._stored, column, None)
        told = conversation_queries.told(store, self.state)
        return any(told.get(id) != known.get(id) for id in ids)

    def _put(self) -> None:
        if self.state != self._stored:
            conversation_queries.put(self.space.store, self.state)
            if self._stored is None:
                conversation_queries.prune(self.space.store, self.state.project)
            self._stored = self.state


def record_request(space: Workspace, text: str, ids: Iterable[str], cue: str) -> None:
    """Record what an agent asked for, so that no hook tells its conversation the same again."""
    if space.project and (conversation := Conversation.of_caller(space)):
        conversation.record("request", text, ids, cue)
