"""Reviews: which of the agents' notes and questions a person has yet to look at.

The state is read from the journal when it is asked for, so saving costs nothing. An agent's write opens a record, and a
person closes it by changing the record or by marking it as reviewed. A mark stays in this store: it adds one empty,
local operation to the journal however many records it covers, so that it can be undone.

A caller who goes by a plain name, as with `--actor alpha`, may be a person or a script. Others see its writes as an
agent's, but it can review too: its own writes, and those before them, are left out when it reads.

These count as reviewed: what a store held when it was upgraded, what a person imports, and what others wrote before the
project got its first remote here, unless they saved what a person had rejected.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import takewhile

from contextui.core import actors, history, origins
from contextui.core.actors import Actor
from contextui.core.authors import People
from contextui.core.workspace import Workspace
from contextui.errors import Conflict, StoreError
from contextui.model.fields import links
from contextui.model.records import MERGED_TEXTS, Fields, StoredRecord
from contextui.model.vocabulary import OVERRIDDEN_BY
from contextui.store import author_queries, merge, meta_keys, replay, review_queries
from contextui.store.database import Store
from contextui.store.journal import DEDUPLICATE_VERB
from contextui.store.repairs import CONFLICTS_WITH
from contextui.store.review_queries import Effect, Step

SAVED_AGAIN = "saved again after a person rejected it"
_BATCH = 500
"""How many operations are read in one transaction."""
LOCK_SECONDS = 0.2
"""How long a reader waits for the write lock, before it makes do with the state as it last was."""
_STAMPS = frozenset(("actor", "session", "branch", "commit", "created_at", "updated_at", "touched_at", "named_code"))
_STAMPS |= {"handle", "imported_from", "imported_as"}
_UNLISTED_KINDS = ("scratch", "trace")


def catch_up(space: Workspace) -> None:
    """Take the operations since the last call into account, unless the store is busy. It may run git."""
    if space.store.in_transaction:
        return
    with suppress(StoreError):
        while steps := review_queries.steps_after(space, start := review_queries.position(space), _BATCH):
            reader = _Reader(space, start, steps)
            with space.store.transaction(timeout=LOCK_SECONDS, durable=False):
                if review_queries.position(space) == start:  # Otherwise another process has read them meanwhile.
                    for step in steps:
                        reader.read(step)
                    review_queries.set_position(space, steps[-1])


def unreviewed(space: Workspace) -> set[str]:
    """Return the uids of the notes that an agent has written or changed since a person last dealt with them."""
    catch_up(space)
    return review_queries.unreviewed(space, space.reviewer)


def saved_again(space: Workspace, uids: Collection[str]) -> set[str]:
    """Return the unreviewed notes among these whose text a person had deleted or replaced before an agent saved it."""
    if not (found := _once_rejected(space, uids, People(space))):
        return found
    catch_up(space)
    return review_queries.unreviewed(space, "", found)


def _once_rejected(space: Workspace, uids: Collection[str], people: People) -> set[str]:
    """Return the notes whose text a person rejected, unless a rule file has come to say the same."""
    if not (found := {uid for uid, *actor in review_queries.rejecters(space.store, uids) if Actor(*actor) in people}):
        return found
    from contextui.core import look_alikes

    return found - look_alikes.quoting_rules(space, found)


def check_reviewer(space: Workspace) -> None:
    """Refuse a caller that is known to be an agent."""
    if not space.reviewer:
        raise Conflict(f"Only a person can review what agents wrote, and this is running as {space.actor.name}.")


def mark(space: Workspace, uids: Collection[str]) -> set[str]:
    """Mark records as reviewed, and return the uids of those that were not yet. Call `check_reviewer` first."""
    with space.action("review") as action:
        if settled := review_queries.settle(space.store, uids, action.uid, space.reviewer):
            action.make_undo_step()
            space.last_operation = action.uid
    return settled


def version_before(space: Workspace, uid: str) -> Fields | None:
    """Return a record's fields before its first unreviewed write, or None if it has none.

    A new record had no fields, unless someone else has created it too. Then it has those that they gave it.
    """
    store = space.store
    if (operation := review_queries.first_open_write(store, uid, space.reviewer)) is None:
        return None
    entries = replay.histories(store, [uid])[uid]
    if earlier := _before(store, uid, entries, operation):
        return merge.fold(earlier)
    others = [one for one in entries if not one.replaces and one.operation != operation]
    if others := [one for one in others if not history.latest_reversal(space, one.operation)[1]]:
        return merge.fold(others)
    for merger in (one.operation for one in entries if one.verb == DEDUPLICATE_VERB):
        for duplicate in (other for other, kept in _duplicates(store, merger) if kept == uid):
            theirs = merge.fold(_before(store, duplicate, replay.histories(store, [duplicate])[duplicate], merger))
            return theirs | {name: entries[0].fields[name] for name in ("handle", "created_at")}
    return {}


def _before(store: Store, uid: str, entries: list[merge.Entry], operation: str) -> list[merge.Entry]:
    """Return the part of a record's history that this store had when an operation arrived."""
    earlier = set(takewhile(operation.__ne__, review_queries.arrivals(store, uid)))
    return [entry for entry in entries if entry.operation in earlier]


def _duplicates(store: Store, merger: str) -> Iterator[tuple[str, str]]:
    """Yield each note that a merge of identical saves deleted, with the note that it kept."""
    for uid, *_, fields in review_queries.changes(store, merger):
        yield from ((uid, kept) for kept in links(fields, CONFLICTS_WITH) if fields.get("deleted_at"))


class _Reader:
    """Applies operations to the `review` table. Create it outside the write lock, since it asks git."""

    def __init__(self, space: Workspace, start: int, steps: list[Step]) -> None:
        self._space, self._store = space, space.store
        self._people = People(space).preloaded()
        self._joined_at = int(space.store.get_meta(meta_keys.JOINED + space.project) or 0)
        earlier = [step.uid for step in steps if step.verb == "save" and self._is_before_joining(step)]
        self._saved_again = _once_rejected(space, review_queries.changed_by(space.store, earlier), self._people)
        imports = review_queries.imports_after(space, start)
        self._imported = [numbers for numbers, *actor in imports if Actor(*actor).may_be_person]

    def read(self, step: Step) -> None:
        withdrawn = review_queries.reverse(self._store, step) if step.reverts else set()
        if step.verb == DEDUPLICATE_VERB:
            for duplicate, kept in _duplicates(self._store, step.uid):
                review_queries.settle_creation(self._store, kept, duplicate, step.uid)
        if step.actor == actors.SYSTEM.name or any(step.n in numbers for numbers in self._imported):
            return
        if Actor(step.actor, step.instance) in self._people:
            if not step.reverts:
                review_queries.settle(self._store, self._dealt_with(step), step.uid)
        elif step.verb != "prune" and (self._saved_again or not self._is_before_joining(step)):
            effects = {uid: effect for uid, effect in self._effects(step) if effect and uid not in withdrawn}
            if self._is_before_joining(step):
                effects = {uid: effects[uid] for uid in effects.keys() & self._saved_again}
            review_queries.add(self._space, step, effects)

    def _is_before_joining(self, step: Step) -> bool:
        return step.is_foreign and step.at <= self._joined_at

    def _dealt_with(self, step: Step) -> Iterator[str]:
        """Yield the records that a person changed. Tags are changed in bulk and unread, so they do not count.

        Someone who creates a record a second time has seen its first version, but no later one. Someone who
        supersedes a note has also judged its successor.
        """
        for *_, fields in review_queries.changes(self._store, step.uid) if step.verb == "supersede" else ():
            overriding = [uid for uid, mark in links(fields, OVERRIDDEN_BY).items() if mark]
            yield from filter(None, [fields.get("superseded_by"), *overriding])
        for uid, *_, fields in review_queries.changes(self._store, step.uid, only_waiting=True):
            if "record" in fields and any(one.replaces for one in replay.histories(self._store, [uid])[uid]):
                continue
            if any(not name.startswith("tag:") for name in fields.keys() - _STAMPS):
                yield uid

    def _effects(self, step: Step) -> Iterator[tuple[str, int]]:
        for uid, record, kind, is_new, fields in review_queries.changes(self._store, step.uid):
            if record == "thread":
                is_asked = fields.get("status") == "open" or any(name.startswith("comment:") for name in fields)
                is_repeat = "record" in fields and not is_new
                yield uid, Effect.ASKED if kind == "open" and is_asked and not is_repeat else 0
            elif not is_new:
                yield uid, self._effect_of_change(step, uid, kind, fields)
            elif fields.get("pinned"):
                yield uid, Effect.CREATED | Effect.PINNED
            elif kind not in _UNLISTED_KINDS:
                yield uid, Effect.ROUTINE if kind == "progress" else Effect.CREATED

    def _effect_of_change(self, step: Step, uid: str, kind: str, fields: Fields) -> int:
        if fields.keys() <= _STAMPS:
            return 0
        entries = replay.histories(self._store, [uid])[uid]
        earlier = _before(self._store, uid, entries, step.uid)
        before, operations = merge.fold(earlier), {entry.operation for entry in earlier}
        if "record" in fields:  # A second creation counts only for what the merge takes from it.
            after = merge.fold([one for one in entries if one.operation in operations or one.operation == step.uid])
            fields = {name: after.get(name) for name in fields}
        fields = {name: value for name, value in fields.items() if value != before.get(name)}
        if not (names := {name.removeprefix(merge.APPENDED) for name in fields.keys() - _STAMPS}):
            return 0
        writers = (
            one for one in author_queries.writes(self._store, [uid], MERGED_TEXTS) if one.operation in operations
        )
        writer = next((Actor(one.actor, one.instance) for one in writers if not one.reverts), None)
        is_rule = origins.is_written_rule(StoredRecord.unsaved(before))
        signs = {
            Effect.REWROTE: not names.isdisjoint(MERGED_TEXTS),
            Effect.REPLACED: fields.get("superseded_by"),
            Effect.OVERRODE: any(links(fields, OVERRIDDEN_BY).values()) or (fields.get("superseded_by") and is_rule),
            Effect.DELETED: fields.get("deleted_at"),
            Effect.PINNED: fields.get("pinned"),
            Effect.OF_PERSON: writer and writer in self._people,
            Effect.OF_PINNED: before.get("pinned"),
        }
        effects = Effect.CHANGED | sum(effect for effect, holds in signs.items() if holds)
        is_routine = {kind, before.get("kind")} <= {"progress", *_UNLISTED_KINDS}
        return 0 if is_routine and effects < Effect.PINNED else effects
