"""Describes an operation in a line, such as `deferred issue “Retry”`.

The line is never stored, so that a purge leaves no title behind in the journal.
"""

from collections.abc import Callable

from contextui.core import loading, references
from contextui.core.workspace import Workspace
from contextui.model import vocabulary
from contextui.model.records import Fields
from contextui.store import claim_queries, history_queries, records
from contextui.store.history_queries import OperationRow
from contextui.store.operations import LOCAL
from contextui.text import counted, quoted

Quote = Callable[[str], str]
"""A function that puts a record's name in quotes, and may shorten it."""

_PAST_TENSES = {
    "abandon": "abandoned",
    "add": "added notes to",
    "archive": "archived",
    "arrive": "moved here",
    "claim": "claimed",
    "clone": "cloned",
    "close": "closed",
    "comment": "commented on",
    "confirm": "confirmed",
    "create": "created",
    "delete": "deleted",
    "dismiss": "decided to keep",
    "duplicate": "closed as a duplicate",
    "edit": "edited",
    "end": "ended",
    "handoff": "handed off",
    "import": "imported",
    "init": "saved",
    "leave": "moved away",
    "link": "linked",
    "merge": "merged",
    "move": "moved",
    "open": "opened",
    "pause": "paused",
    "prune": "pruned",
    "purge": "purged",
    "release": "released",
    "retag": "changed a tag on",
    "remove": "removed notes from",
    "resolve": "settled the conflict of",
    "restore": "restored",
    "resume": "switched to",
    "revert": "reverted",
    "review": "reviewed",
    "revise": "revised",
    "save": "saved",
    "split": "split off",
    "start": "started",
    "status": "changed the status of",
    "summarise": "kept the summary in",
    "supersede": "superseded",
    "tag": "tagged",
    "trace": "traced",
    "undelete": "undeleted",
    "undo": "took back a change to",
    "unite": "united",
    "unlink": "unlinked",
    "wrap-up": "wrapped up",
}
"""The past tense that the log shows for each verb. For a verb such as `issue.close`, the key is `close`."""
_STATUS_TENSES = {"closed": "closed", "deferred": "deferred", "in_progress": "started", "backlog": "shelved"}
_FIELD_TENSES = {"priority": "changed the priority of", "status": "changed the status of"}
_INCIDENTAL_FIELDS = {"updated_at", "touched_at", "closed_at", "close_reason", "deferred_until"}
_DELETING_VERBS = ("delete", "prune")
"""These also adjust what referred to the deleted records, which is not worth a mention."""
_SAMPLED_CHANGES = 20
"""How many of an edit's changes are read to name it. An edit of more records does the same to each."""


def summary(space: Workspace, operation: OperationRow, quote: Quote = quoted) -> str:
    """Return what an operation did, starting with a verb in the past tense."""
    opening = {"undo": "undid: ", "redo": "redid: "}.get(operation.verb, "")
    original = _original(space, operation)
    is_local = original.replica == LOCAL
    if is_local and original.sequence:
        return f"{opening}imported {counted(original.sequence, 'operation')}"
    if replacement := _replacement(space, original, quote):
        return opening + replacement
    if subjects := _changed_subjects(space, original, quote) or _claimed_subjects(space, original, quote):
        return f"{opening}{_past_tense(space, original)} {', '.join(subjects)}"
    if original.verb == "review":
        return f"{opening}reviewed {_reviewed_subject(space, original, quote)}"
    if original.verb == "purge":
        return "purged copies of a text"
    return opening + ("changed other projects" if is_local else "changed nothing that is shared")


def subjects(space: Workspace, operation: OperationRow) -> list[str]:
    """Return the uids of the records that an operation is about.

    That leaves out those that it only adjusted, such as the notes that a new one replaces.
    """
    store, original = space.store, _original(space, operation)
    changed = history_queries.changed_subjects(store, original.uid, only_deletions=original.verb in _DELETING_VERBS)
    claimed = [step.subject for step in claim_queries.steps(store, original.uid) if step.text is None]
    return (
        [uid for uid, is_replaced in changed if not is_replaced]
        or [uid for uid, _ in changed]
        or records.uids_with(store, "uid", claimed)
    )


def _original(space: Workspace, operation: OperationRow) -> OperationRow:
    """Follow undos and redos back to the operation that they began with, or as far as this store has them."""
    while operation.reverts:
        earlier = history_queries.get(space.store, operation.reverts)
        if earlier is None or earlier.clock >= operation.clock:
            break
        operation = earlier
    return operation


def _past_tense(space: Workspace, operation: OperationRow) -> str:
    """Return the operation's verb or, for an edit that does the same one thing to every record, a more exact one."""
    verb = operation.verb.rpartition(".")[2]
    if verb in ("edit", "status", "supersede"):
        exact = set(map(_exact_tense, history_queries.changed_fields(space.store, operation.uid, _SAMPLED_CHANGES)))
        if len(exact) == 1 and (tense := exact.pop()):
            return tense
    if verb == "import":
        changes = history_queries.changed_fields(space.store, operation.uid, _SAMPLED_CHANGES)
        if all(change.get("deleted_at") for change in changes):
            return "imported the removal of"
    return _PAST_TENSES.get(verb, verb)


def _exact_tense(change: Fields) -> str | None:
    """Return the verb for a change to just one field, if that field has a verb."""
    match {name: value for name, value in change.items() if name not in _INCIDENTAL_FIELDS}:
        case fields if len(fields) > 1:
            return None
        case {"status": status} if status in _STATUS_TENSES:
            return _STATUS_TENSES[status]
        case {"status": _} if "closed_at" in change:
            return "reopened"
        case {"pinned": pinned}:
            return "pinned" if pinned else "unpinned"
        case {"assignee": assignee}:
            return "assigned" if assignee else "unassigned"
        case {"superseded_by": None}:
            return "reinstated"
        case fields if fields:
            return _FIELD_TENSES.get(next(iter(fields)))
    return "deferred" if change.get("deferred_until") else None


def _replacement(space: Workspace, operation: OperationRow, quote: Quote) -> str | None:
    """Describe an operation that does nothing but replace some notes with one other. Return None for any other."""
    if operation.verb not in ("save", "supersede"):
        return None
    by_successor = history_queries.changes_by_successor(space.store, operation.uid)
    others = by_successor.pop(None, None)
    if len(by_successor) != 1:
        return None
    ((successor, (count, first, is_whole)),) = by_successor.items()
    if operation.verb == "save" and others and others[:2] != (1, successor):
        return None
    # The two may have had the same key, so they are named by their first lines.
    names = {one.uid: quote(loading.label(one)) for one in records.where(space.store, "uid", first, successor)}
    replaced = f"note {names[first]}" if count == 1 else counted(count, "note")
    verb = "replaced" if is_whole else "replaced part of"
    return f"{verb} {replaced} with {names[successor]}" if successor in names else None


def _changed_subjects(space: Workspace, operation: OperationRow, quote: Quote) -> list[str]:
    """Return a phrase for each type of record that an operation changed, such as `note “Retry”` or `3 issues`."""
    only_deletions = operation.verb in _DELETING_VERBS
    phrases = []
    for record, count, uid in history_queries.changes_by_type(
        space.store, operation.uid, only_deletions=only_deletions
    ):
        if count == 1:
            (state,) = records.where(space.store, "uid", uid, without=vocabulary.HOLDS)
            phrases.append(f"{record} {quote(references.name_of(state))}")
        else:
            phrases.append(counted(count, record))
    return phrases


def _reviewed_subject(space: Workspace, mark: OperationRow, quote: Quote) -> str:
    from contextui.store import review_queries

    chain = [mark.uid]
    while later := history_queries.reverted_by(space.store, chain[-1]):
        chain.append(later)
    uids = review_queries.marked_by(space.store, chain)
    if len(uids) == 1 and (state := records.get(space.store, uids[0])):
        return f"{state.record} {quote(references.name_of(state))}"
    return counted(len(uids), "record") if uids else "what agents wrote"


def _claimed_subjects(space: Workspace, operation: OperationRow, quote: Quote) -> list[str]:
    phrases = []
    for step in claim_queries.steps(space.store, operation.uid):
        issue = None if step.text else records.get(space.store, step.subject)
        phrases.append(f"issue {quote(loading.label(issue))}" if issue else quote(step.text or ""))
    return phrases
