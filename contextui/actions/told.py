"""What agents' conversations were told, and when. The hooks record it; see `core.conversations`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import field
from datetime import datetime

from contextui.actions.arguments import Page, page
from contextui.clock import to_datetime
from contextui.core import loading
from contextui.core.workspace import Workspace
from contextui.model.items import INTERNAL, Frozen, Item, Note
from contextui.model.vocabulary import HOLDS, UNHELPFUL_TAG
from contextui.store import records, told_queries
from contextui.store.told_queries import Participant, TellingRow

_LABELS = {
    "briefing": "Briefing",
    "changes": "Changes on resuming",
    "prompt": "Prompt",
    "failure": "Failed command",
    "edit": "Before editing",
    "news": "Answers and comments",
    "reminder": "Reminder to save",
    "request": "Asked for",
}
_UNASKED = ("prompt", "failure", "edit", "news")


class ToldRecord(Frozen):
    """A record that a conversation was told of, as it is now."""

    id: str
    record: str | None
    """Its type. This and `title` are None if it is purged or missing."""
    title: str | None
    state: str | None
    """`purged`, `missing`, `deleted` or `superseded`, or else `edited` if its text has changed since it was told."""
    unhelpful: bool
    item: Item | None = field(repr=False, metadata=INTERNAL)


class Telling(Frozen):
    """One thing that a conversation was told."""

    at: datetime
    occasion: str
    """`briefing`, `changes`, `prompt`, `failure`, `edit`, `news`, `reminder` or `request`."""
    label: str
    """The occasion in plain words."""
    cue: str | None
    """The start of the prompt, command or path that brought it up. Any purge erases it."""
    tokens: int
    in_context: bool
    """False if the conversation has since been compacted or cleared."""
    records: list[ToldRecord]
    number: int = field(repr=False, metadata=INTERNAL)

    @property
    def is_unasked(self) -> bool:
        """Whether its records came up in the course of the work, rather than in a briefing or on request."""
        return self.occasion in _UNASKED


class Conversation(Frozen):
    """An agent's conversation, or one of its subagents, with what it was told."""

    id: str
    """The id that the client gave it."""
    actor: str
    branch: str | None
    started_at: datetime
    """When it started, or was last resumed."""
    active_at: datetime
    prompt: str | None
    """The first prompt at which a note came up. Other prompts are not kept."""
    tokens: int
    """The size of all its tellings, with those of its subagents."""
    tellings: list[Telling]
    """Newest first."""
    subagents: list["Conversation"]

    @property
    def unasked_count(self) -> int:
        """How many records came up unasked, in it and in its subagents."""
        own = sum(len(telling.records) for telling in self.tellings if telling.is_unasked)
        return own + sum(subagent.unasked_count for subagent in self.subagents)


def list_conversations(space: Workspace, *, limit: int | None = None, offset: int = 0) -> Page[Conversation]:
    """Return the project's conversations, the last active first. This does not count as reading their records."""
    families: dict[str, list[Participant]] = defaultdict(list)
    for one in told_queries.participants(space.store, space.project):
        families[one.name].append(one)
    shown = page(list(families.values()), limit, offset)
    tellings = _tellings(space, [one.n for family in shown for one in family])
    return Page([_with_subagents(family, tellings) for family in shown], len(families))


def _with_subagents(family: Sequence[Participant], tellings: dict[int, list[Telling]]) -> Conversation:
    """Return the conversation of these participants. If only its subagents are known, the earliest describes it."""
    subagents = [_conversation(one, tellings[one.n], []) for one in family if one.subagent]
    root = next((one for one in family if not one.subagent), family[-1])
    own = [] if root.subagent else tellings[root.n]
    return _conversation(root._replace(subagent="", active_at=family[0].active_at), own, subagents)


def _conversation(one: Participant, tellings: list[Telling], subagents: list[Conversation]) -> Conversation:
    return Conversation(
        id=one.subagent or one.name,
        actor=one.actor,
        branch=one.branch,
        started_at=to_datetime(one.started_at),
        active_at=to_datetime(one.active_at),
        prompt=next((telling.cue for telling in reversed(tellings) if telling.occasion == "prompt"), None),
        tokens=sum(telling.tokens for telling in tellings) + sum(subagent.tokens for subagent in subagents),
        tellings=tellings,
        subagents=subagents,
    )


def _tellings(space: Workspace, participants: Collection[int]) -> dict[int, list[Telling]]:
    """Return the tellings of each of these participants, by its number."""
    rows = told_queries.tellings(space.store, participants)
    stored = records.where(space.store, "handle", *{id for row in rows for id in row.ids}, without=HOLDS)
    stored.sort(key=lambda one: one.project == space.project)  # If two projects have one id, this project's wins.
    purged = {one.handle for one in stored if one.gone == "purged"}
    items = {item.id: item for item in loading.describe(space, Item, stored) if item.id not in purged}
    edits = told_queries.last_edits(space.store, [item.uid for item in items.values()])

    def record(id: str, row: TellingRow) -> ToldRecord:
        if (item := items.get(id)) is None:
            return ToldRecord(id, None, None, "purged" if id in purged else "missing", False, None)
        state = _state(item, is_edited=edits.get(item.uid, 0) > row.at)
        return ToldRecord(id, item.record, item.title, state, is_unhelpful(item), item)

    found: dict[int, list[Telling]] = defaultdict(list)
    for row in rows:
        found[row.conversation].append(
            Telling(
                at=to_datetime(row.at),
                occasion=row.occasion,
                label=_LABELS[row.occasion],
                cue=row.cue.strip() or None,
                tokens=row.tokens,
                in_context=bool(row.is_in_context),
                records=[record(id, row) for id in row.ids],
                number=row.n,
            )
        )
    return found


def is_unhelpful(item: Item) -> bool:
    return isinstance(item, Note) and UNHELPFUL_TAG in item.tags


def _state(item: Item, *, is_edited: bool) -> str | None:
    if item.deleted:
        return "deleted"
    if isinstance(item, Note) and item.superseded_by:
        return "superseded"
    return "edited" if is_edited else None
