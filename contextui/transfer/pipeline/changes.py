"""Working out what an import changes in one project, and writing it.

This is a three-way merge of the source, the stored record, and the base, which is what earlier imports wrote. A field
changes only if the source differs from the base, so local edits survive.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from contextui.clock import MINUTE, SECOND
from contextui.core import checkpoint_storage, checkpoints, claims, constraints, deletion, history, issues
from contextui.core.differences import field_label
from contextui.core.origins import is_markdown
from contextui.core.workspace import Workspace
from contextui.model import comments
from contextui.model.records import Fields, StoredIssue, StoredNote, StoredRecord, merged
from contextui.model.vocabulary import ADR_TAG, HOLDS, MAX_TAGS, MAX_TITLE_LENGTH, NOT_IN_FORCE_TAG, Progress
from contextui.store import history_queries, merge, operations, record_queries, records, replay
from contextui.store.journal import Transaction
from contextui.store.merge import Entry
from contextui.text import counted, fold, lead, quoted
from contextui.transfer.pipeline import checkouts, links, origins, sections
from contextui.transfer.pipeline.batch import (
    OUTDATED,
    OVERWRITTEN,
    TEXT_OVERWRITTEN,
    Batch,
    Identity,
    Incoming,
    Step,
    tracked,
)
from contextui.transfer.pipeline.conversion import Cleaned
from contextui.transfer.sources import encodable

_SET_HERE = frozenset(("record", "handle", "position", "plan", origins.ORIGIN, origins.ALIAS))
"""Fields that an import adds by itself. Their absence from the source is not a change."""
_TIMES = frozenset(("created_at", "updated_at", "touched_at"))
"""Fields that get a default if the source has none. Their absence from the source is not a change."""
_CLOSING = ("closed_at", "close_reason", "touched_at")
_HOLDS = f"{HOLDS}:"


@dataclass(frozen=True)
class ChangeSet:
    """The planned changes to one project."""

    steps: list[Step]
    unchanged: int
    replanned: dict[str, str | None]
    """The new plan of each issue whose ancestor moves."""


def plan_changes(space: Workspace, batch: Batch, cleaned: Sequence[Cleaned]) -> ChangeSet:
    """Work out what importing these records would change in the workspace's project."""
    cleaned = _without_own_exports(space, batch, cleaned)
    cleaned, recognised, removals = sections.match(
        space, batch, cleaned, partial(uids_of, space, batch), partial(imported_changes, space)
    )
    identities = {one.source.identity for one in cleaned}
    derived = uids_of(space, batch, identities | {edge.target for one in cleaned for edge in one.source.edges})
    uids = derived | recognised
    stored = {record.uid: record for record in records.where(space.store, "uid", *uids.values())}
    imports = imported_changes(space, stored)
    steps = _steps(batch, cleaned, uids, stored, imports)
    _resolve_plans(batch, steps)
    _keep_held_notes(batch, steps)
    _merge_fields(batch, steps, imports)
    _resolve_keys(space, batch, steps, {step.uid for step in removals})
    links.resolve_note_links(space, batch, steps)
    names = {uid: identity[-1] for identity, uid in uids.items()}
    replanned = links.resolve_issue_links(space, batch, [step for step in steps if step.change], names)
    changing = [step for step in steps if step.change]
    _add_origins(changing, derived)
    _choose_handles(space, batch, changing)
    _report_copies(space, batch, changing)
    _choose_held_versions(changing, imports)
    for step in changing:
        if overwritten := step.overwritten + _missed_text(batch, step, imports.get(step.uid, [])):
            step.change |= (conflicts := merge.unseen(overwritten, space.store.new_uid()))
            labels = ", ".join(dict.fromkeys(field_label(step.source.record, name) for name in overwritten))
            batch.mapped.add(TEXT_OVERWRITTEN if conflicts else f"{OVERWRITTEN} for “{labels}”", step.source)
    return ChangeSet(changing + removals, len(steps) - len(changing), replanned)


def imported_before(space: Workspace, pattern: str) -> dict[str, Fields]:
    """Return what the source had at the last import of each record whose external id matches a glob, by uid."""
    uids = record_queries.with_external_id(space.store, space.project, pattern)
    histories = imported_changes(space, uids)
    bases = {uid: _without_default_times(histories.get(uid, ())) for uid in uids}
    return {uid: base for uid, base in bases.items() if base.get("external_id")}


def _without_default_times(imports: Iterable[Entry]) -> Fields:
    """Merge a record's imports, leaving out times that are the import's own. A source's real time may be earlier."""
    return merge.fold(
        [
            entry._replace(fields={k: v for k, v in entry.fields.items() if k not in _TIMES or v != entry.at})
            for entry in imports
        ]
    )


def find_original(space: Workspace, incoming: Incoming) -> StoredRecord | None:
    """Return the project's record that a row was exported from, even if it has been deleted since."""
    if original := incoming.original:
        for record in records.where(space.store, "uid", original.uid, without=HOLDS):
            if record.project == space.project and record.created_at // SECOND == original.created_at // SECOND:
                return record
    return None


def uids_of(space: Workspace, batch: Batch, identities: Iterable[Identity]) -> dict[Identity, str]:
    """Return the uid for each identity. Uids are derived from identities, so they are the same in every clone.

    If another project of this store has imported the same source, its records already have those uids, so this
    project's aliases for them are returned instead.
    """
    store, project = space.store, space.project
    shared = {identity: derived_uid(batch, identity) for identity in identities}
    needed = operations.needed_aliases(store, project, shared.values())
    # Store format 1 gave such a record a separate uid instead of an alias.
    separate = {uid: derived_uid(batch, identity, project) for identity, uid in shared.items() if uid in needed}
    present = set(records.uids_with(store, "uid", list(separate.values())))
    separate = {uid: own for uid, own in separate.items() if own in present}
    if store.in_transaction:
        operations.add_aliases(store, project, {uid: alias for uid, alias in needed.items() if uid not in separate})
    local = needed | operations.project_aliases(store, project) | separate
    return {identity: local.get(uid, uid) for identity, uid in shared.items()}


def derived_uid(batch: Batch, identity: Identity, *salt: str) -> str:
    """Return the hash of a record's format and identity."""
    return records.derived_uid(batch.format, *map(encodable, identity), *salt)


def _without_own_exports(space: Workspace, batch: Batch, cleaned: Sequence[Cleaned]) -> list[Cleaned]:
    """Skip the rows that were exported from this project's records, and return the others."""
    others = []
    for one in cleaned:
        if find_original(space, one.source):
            batch.skipped.add("exported from a record that is here", one.source)
        else:
            others.append(one)
    return others


def _steps(
    batch: Batch,
    cleaned: Sequence[Cleaned],
    uids: Mapping[Identity, str],
    stored: Mapping[str, StoredRecord],
    imports: Mapping[str, list[Entry]],
) -> list[Step]:
    """Return a step with no change yet for each record, except those that were deleted or purged here."""
    identities = {one.source.identity for one in cleaned}
    targets = {
        identity: uid
        for identity, uid in uids.items()
        if identity in identities or (uid in stored and stored[uid].gone != "unmade")
    }
    steps = []
    for source, fields in cleaned:
        state = stored.get(uid := uids[source.identity])
        base = (_without_default_times if source.record == "issue" else merge.fold)(imports.get(uid, ()))
        if state and state.gone == "purged":
            batch.skipped.add("purged here; it stays purged", source)
        elif state and not state.gone and state.deleted_at not in (None, base.get("deleted_at")):
            batch.skipped.add("deleted here; it stays deleted", source)
        else:
            wanted = fields | links.wanted_links(batch, source, targets)
            steps.append(Step(source, uid, state, base, wanted))
    return steps


def _merge_fields(batch: Batch, steps: Sequence[Step], imports: Mapping[str, list[Entry]]) -> None:
    """Set each step's change to the fields that the source changed since the last import.

    Outdated rows get no change.
    """
    file_is_older = any(step.age < 0 for step in steps)
    for step in steps:
        step.change = _differences(step.base, step)
        earlier = imports.get(step.uid, [])
        if step.change and earlier and _is_outdated(batch, step, earlier, file_is_older):
            batch.skipped.add(OUTDATED, step.source)
            step.change = {}
        if step.change:
            _fit_to_record(batch, step)


def _add_origins(steps: Iterable[Step], derived: Mapping[Identity, str]) -> None:
    """Add the fields by which the next import recognises each record."""
    for step in steps:
        if step.source.origin:
            step.change[origins.ORIGIN] = step.source.origin
        if step.uid != derived[step.source.identity]:
            step.change[origins.ALIAS] = origins.alias(step.source)


def imported_changes(space: Workspace, uids: Iterable[str]) -> dict[str, list[Entry]]:
    """Return the changes that imports have made to each record, leaving out imports that were undone."""
    in_force = {
        uid
        for uid in history_queries.import_operations(space.store, space.project)
        if not history.latest_reversal(space, uid)[1]
    }
    histories = replay.histories(space.store, uids)
    return {uid: [entry for entry in history if entry.operation in in_force] for uid, history in histories.items()}


def _resolve_plans(batch: Batch, steps: Sequence[Step]) -> None:
    """Set the plan of each root issue. In a source that has plans, an issue without one leaves its plan."""
    if not any(record.record == "plan" for record in batch.records.values()):
        return
    plans = {step.uid for step in steps if step.source.record == "plan"}
    for step in steps:
        if step.source.record != "issue" or "parent" in step.wanted:
            continue
        if step.wanted.setdefault("plan", None) not in (None, *plans):
            step.wanted["plan"] = step.base.get("plan") if not step.is_new else None
            batch.skipped.add("link to a plan that was deleted here", step.source)


def _differences(base: Fields, step: Step) -> Fields:
    """Return the change that turns `base` into what the source has now."""
    wanted = step.wanted
    if not base:
        return dict(wanted)
    dropped = {name for name in base.keys() - wanted.keys() - _SET_HERE - _TIMES if not name.startswith(merge.UNSEEN)}
    dropped -= _comments_to_keep(base, wanted, step.source)
    differing = {name: value for name, value in wanted.items() if base.get(name) != value}
    if step.source.record == "note" and "updated_at" not in differing:
        differing.pop("touched_at", None)  # An edit that left the source's time alone was given the import's.
    return differing | dict.fromkeys(dropped)


def _comments_to_keep(base: Fields, wanted: Fields, source: Incoming) -> set[str]:
    """Return the fields of the imported comments that stay even if the source lacks them, as some exports do.

    That is all of them, except any that the source has withdrawn, or now has under another name, which would then be
    there twice.
    """
    if not (imported := [one for one in comments.read(base) if (one.actor, one.at) not in source.hidden_comments]):
        return set()
    present = {(one.actor, one.body) for one in comments.read(wanted)}
    return {one.name for one in imported if (one.actor, one.body) not in present}


def _is_outdated(batch: Batch, step: Step, imports: list[Entry], file_is_older: bool) -> bool:
    """Return whether a row is an older version than the one that was last imported.

    If the row's update time does not settle it, the row is outdated when its file is older, or when it equals a version
    from an earlier import. A row that its reader has matched may return to one, as an unticked task does, provided that
    this checkout has had the last version.
    """
    source, checkout = step.source, batch.checkout
    if step.age and not step.is_new:
        return step.age < 0
    if not step.is_new and (file_is_older or checkout.is_behind(source.origin, source.name, imports)):
        return True
    versions = [merge.fold(imports[:count]) for count in range(1, len(imports))]
    is_equal = [not _differences(version, step) for version in versions]
    # Of two stores' first imports, the one that lost comes first, but it need not be the older.
    if not (step.is_new or source.uid) and any(is_equal[sum(not entry.replaces for entry in imports) - 1 :]):
        return True
    said = checkouts.content(step.wanted)
    goes_back = any(is_equal) or checkouts.content(step.base) != said in map(checkouts.content, versions)
    is_removed = source.identity[0] == "removed"
    return (goes_back or is_removed) and checkout.has_missed(source.origin, imports, step.wanted, step.base)


def _missed_text(batch: Batch, step: Step, imports: list[Entry]) -> list[str]:
    """Return `body` if a Markdown note was edited in a checkout that lacks the last import's change to it."""
    origin = step.source.origin or ""
    if step.is_new or "body" not in step.change or step.source.record != "note" or not is_markdown(origin):
        return []
    last = max((index for index, entry in enumerate(imports) if entry.replaces and entry.sets("body")), default=0)
    before = merge.fold(imports[:last])
    is_missed = last and batch.checkout.has_missed(origin, imports[: last + 1], before, step.base)
    return ["body"] if is_missed and checkouts.differ_in_words(before, step.base) else []


def _fit_to_record(batch: Batch, step: Step) -> None:
    """Adjust a change so that the record stays consistent when it is combined with local edits."""
    state = step.state
    if state is None:
        return
    if step.is_new and not state.gone:  # It is back in the source. Its key may have been taken meanwhile.
        step.change |= step.wanted
        return
    if step.is_new:  # Its import was undone, so the fields that it left must be cleared.
        step.change = _differences(state.fields, step) | step.wanted
        step.change |= {"parent": step.wanted.get("parent"), "plan": step.wanted.get("plan"), "position": None}
        return
    if isinstance(state, StoredIssue):
        _fit_to_status(step, state)
    elif _is_reworded_since_superseded(step, state):
        step.change["superseded_by"] = None
        batch.mapped.add("replaced by a note, but since reworded in its file → in force again", step.source)
    if sum(name.startswith("tag:") for name in merged(state.fields, step.change)) > MAX_TAGS:
        step.change = {name: value for name, value in step.change.items() if not (name.startswith("tag:") and value)}
        batch.skipped.add(f"new tags that would make more than {MAX_TAGS}", step.source)


def _is_reworded_since_superseded(step: Step, state: StoredRecord) -> bool:
    """Return whether a Markdown note that was superseded here has new words or, as an ADR, a new decision."""
    is_superseded_here = state.fields.get("superseded_by") and "superseded_by" not in step.base | step.wanted
    if not (is_superseded_here and is_markdown(step.source.origin or "") and "body" in step.change):
        return False
    if ADR_TAG in step.source.tags:
        return NOT_IN_FORCE_TAG not in step.source.tags and lead(step.wanted["body"]) != lead(state.body)
    return checkouts.differ_in_words(step.base, step.wanted)


def _fit_to_status(step: Step, issue: StoredIssue) -> None:
    """Keep an issue's closing and deferral fields consistent with its status.

    If the import changes the status, those fields come from the source, though an issue that was closed here too keeps
    those that the source lacks. If the two disagree about whether it is closed, the stored closing fields stay.
    """
    change, wanted = step.change, step.wanted
    if "status" in change:
        kept = _CLOSING if issue.status == change["status"] else _TIMES
        change |= {name: wanted.get(name) for name in _CLOSING if name in wanted or name not in kept}
        if issue.deferred_until is not None or "deferred_until" in wanted:
            change["deferred_until"] = wanted.get("deferred_until")
    elif (issue.status == "closed") != (wanted.get("status") == "closed"):
        for name in _CLOSING:
            change.pop(name, None)


def _resolve_keys(space: Workspace, batch: Batch, steps: Iterable[Step], leaving: Collection[str]) -> None:
    """Prefix or drop each imported key that is already in use. A note that was saved here keeps its key."""
    given: set[tuple[str | None, ...]] = set()

    def slot(key: str, step: Step) -> tuple[str | None, ...]:
        return fold(key), step.wanted.get("scope"), step.wanted.get("namespace")

    def is_free(key: str, step: Step) -> bool:
        note = StoredNote.unsaved(step.wanted | {"record": "note", "key": key}, step.uid, space.project)
        holder = constraints.key_rival(space.store, note)
        return (
            (holder is None or holder.uid in leaving) and slot(key, step) not in given and len(key) <= MAX_TITLE_LENGTH
        )

    for step in steps:
        if not (key := step.change.get("key")):
            continue
        prefixed = f"{batch.format}/{key}"
        chosen = prefixed if step.base.get("key") == prefixed else None
        chosen = step.change["key"] = chosen or next((k for k in (key, prefixed) if is_free(k, step)), None)
        given.add(slot(chosen or "", step))
        if chosen != key:
            batch.mapped.add(f"key in use here → {f'{batch.format}/KEY' if chosen else 'no key'}", step.source)
        if chosen == step.base.get("key") and not step.is_new:
            del step.change["key"]


def _report_copies(space: Workspace, batch: Batch, steps: Iterable[Step]) -> None:
    """Report the new records that an earlier import put in another project.

    This happens when a source had one project at the earlier import, and has several now. Unrelated sources use the
    same names and ids too, so a record with another text and creation time is no copy.
    """
    copies = {uid: s for s in steps if s.is_new and (uid := derived_uid(batch, s.source.identity)) != s.uid}
    earlier = [
        state
        for state in records.where(space.store, "uid", *copies, without=HOLDS)
        if state.live and state.project != space.project and _is_copy(copies[state.uid].wanted, state)
    ]
    projects = records.where(space.store, "uid", *{state.project for state in earlier})
    names = {project.uid: quoted(project.title) for project in projects}
    for state in earlier:
        reason = f"imported into the project {names[state.project]} before → a second copy"
        batch.mapped.add(reason, copies[state.uid].source)


def _is_copy(fields: Fields, state: StoredRecord) -> bool:
    has_same_time = fields.get("created_at") == state.created_at and bool(state.created_at % MINUTE)
    return has_same_time or all(fields.get(name) == state.fields.get(name) for name in ("title", "body"))


def _choose_handles(space: Workspace, batch: Batch, steps: Iterable[Step]) -> None:
    """Give each new record the id that it has in the source, unless that id is taken.

    The remaining records get generated ids when they are written.
    """
    preferred = [(step, handle) for step in steps if not step.state and (handle := step.preferred_handle)]
    in_use = record_queries.handles_in_use(space.store, space.project, [handle for _, handle in preferred])
    taken = {handle.lower() for handle in in_use}
    for step, handle in preferred:
        if handle.lower() in taken:
            kept = "; the old one is the external id" if step.source.handle is None else ""
            batch.mapped.add(f"id in use here → a new id{kept}", step.source)
        else:
            step.change["handle"] = handle
            taken.add(handle.lower())


def _keep_held_notes(batch: Batch, steps: Sequence[Step]) -> None:
    """Keep the notes that a checkpoint already holds, and do not add any that were deleted here."""
    notes = {step.uid for step in steps if step.source.record == "note"}
    for step in steps:
        if step.source.record != "checkpoint":
            continue
        for name in [name for name in step.wanted if name.startswith(_HOLDS)]:
            if name.removeprefix(_HOLDS) not in notes and name not in step.base:
                batch.skipped.add("a checkpoint's note that was deleted here", step.source)
                del step.wanted[name]
        step.wanted |= {name: value for name, value in step.base.items() if name.startswith((_HOLDS, "drafted_"))}


def _choose_held_versions(changing: Sequence[Step], imports: Mapping[str, list[Entry]]) -> None:
    """Set `held` for each checkpoint that gains notes. For each added note, it holds the last imported version."""
    written = {step.uid for step in changing}
    for step in changing:
        if any(name.startswith(_HOLDS) and value is True for name, value in step.change.items()):
            for name, version in step.wanted.items():
                if name.startswith(_HOLDS):
                    uid = name.removeprefix(_HOLDS)
                    newest = imports[uid][-1].operation if uid not in written and imports.get(uid) else None
                    step.held[uid] = newest if version is True else version


def _held_fields(space: Workspace, step: Step) -> Fields:
    """Return the fields in which a checkpoint stores its notes. Call this after those notes are written."""
    earlier = {uid: version for uid, version in step.held.items() if version}
    present = records.where(space.store, "uid", *step.held.keys() - earlier.keys())
    versions = {_HOLDS + uid: version for uid, version in earlier.items()}
    held = checkpoints.content_fields(present + checkpoint_storage.records_at(space.store, space.project, earlier))
    held.pop("drafted_summary", None)  # It would pass for a description that the source never had.
    return versions | held


def _replaced_by(space: Workspace, removed: list[str]) -> Iterator[str]:
    """Yield the notes saved here that deleting these would make current again, though a person replaced them."""
    level = [one.uid for one in records.where(space.store, "uid", *removed) if not one.fields.get("superseded_by")]
    while level:
        replaced = constraints.pointing_to(space.store, "superseded_by", *level)
        level = [old.uid for old in replaced if not old.imported_from]
        yield from level


def write(space: Workspace, action: Transaction, plan: ChangeSet, progress: Progress | None) -> None:
    """Write the planned changes."""
    # Records that keep their id go first, so that no generated id can take it.
    # Checkpoints go last, since they refer to the versions of notes that this import writes.
    steps = [step for step in plan.steps if not step.is_removal]
    steps.sort(key=lambda step: (bool(step.held), "handle" not in step.change))
    if removed := [step.uid for step in plan.steps if step.is_removal]:
        if replaced := list(_replaced_by(space, removed)):
            space.notices.add(f"Also deleted {counted(len(replaced), 'note')} that the removed text had replaced.")
        deletion.soft_delete(space, action, [*removed, *replaced])
    for step in tracked(steps, "Writing", progress):
        if step.held:
            step.change |= _held_fields(space, step)
        if step.source.written_at:
            step.change |= dict.fromkeys(("updated_at", "touched_at"), step.source.written_at)
        if step.state:
            _update(space, action, step, step.state)
        else:
            _create(space, action, step)
    for state in records.where(space.store, "uid", *plan.replanned):
        action.update(state.uid, {"plan": plan.replanned[state.uid], "updated_at": state.updated_at})


def _create(space: Workspace, action: Transaction, step: Step) -> None:
    """Create a record. It does not get the caller's session, branch or commit, since it was made elsewhere."""
    fields = {"record": step.source.record, "touched_at": action.now, **step.change}
    if "handle" not in fields:
        is_issue = step.source.record == "issue"
        fields["handle"] = issues.new_id(space, step.uid) if is_issue else records.new_handle(space.store, step.uid)
    action.create(step.uid, fields)


def _update(space: Workspace, action: Transaction, step: Step, state: StoredRecord) -> None:
    # The next import reads the row's last update time from this change, so that time must be the source's.
    change = step.change | {name: step.wanted[name] for name in ("updated_at",) if name in step.wanted}
    if state.record == "note":
        change.setdefault("touched_at", action.now)
    action.affirm(step.uid, change)  # The next import needs even the values that the record has already, for its base.
    if change.get("status") == "closed":
        claims.end(space, step.uid, force=True)
