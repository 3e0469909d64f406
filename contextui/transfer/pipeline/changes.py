"""Working out what an import changes in one project, and writing it.

This is a three-way merge of the source, the stored record, and the base, which is what earlier imports wrote. A field
changes only if the source differs from the base, so local edits survive.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from contextui.clock import SECOND
from contextui.core import checkpoint_contents, checkpoints, claims, history, integrity, issues
from contextui.core.workspace import Workspace
from contextui.model import vocabulary
from contextui.model.records import Fields, StoredRecord, merged
from contextui.model.vocabulary import HOLDS, MAX_TAGS, MAX_TITLE_LENGTH, Progress
from contextui.store import handles, merge, operations, records, replay, transfer_queries
from contextui.store.journal import Transaction
from contextui.store.merge import Entry
from contextui.text import fold, quoted
from contextui.transfer.pipeline import links, origins
from contextui.transfer.pipeline.batch import OVERWRITTEN, Batch, Identity, Incoming, Step
from contextui.transfer.pipeline.conversion import Cleaned
from contextui.transfer.report import tracked

_SET_HERE = frozenset(("record", "handle", "position", "plan", origins.ORIGIN, origins.ALIAS))
"""Fields that an import adds by itself. Their absence from the source is not a change."""
_TIMES = frozenset(("created_at", "updated_at", "touched_at"))
"""Fields that get a default if the source has none. Their absence from the source is not a change."""
_CLOSING = ("closed_at", "close_reason", "touched_at")
_HOLDS = f"{vocabulary.HOLDS}:"


@dataclass(frozen=True)
class ChangeSet:
    """The planned changes to one project."""

    steps: list[Step]
    unchanged: int
    replanned: dict[str, str | None]
    """The new plan of each issue whose ancestor moves."""


def plan_changes(space: Workspace, batch: Batch, cleaned: Sequence[Cleaned]) -> ChangeSet:
    exported = {one.source.identity for one in cleaned if find_original(space, one.source)}
    cleaned = [one for one in cleaned if one.source.identity not in exported]
    for identity in exported:
        batch.skipped.add("exported from a record that is here", batch.records[identity])
    arriving = {one.source.identity for one in cleaned}
    plain = uids_of(space, batch, arriving | {edge.target for one in cleaned for edge in one.source.edges})
    uids = plain | origins.Recognizer(space, partial(uids_of, space, batch)).uids(cleaned)
    states = {state.uid: state for state in records.where(space.store, "uid", *uids.values())}
    targets = {
        identity: uid
        for identity, uid in uids.items()
        if identity in arriving or (uid in states and states[uid].get("gone") != "unmade")
    }
    imports = _imported_changes(space, states)
    steps = []
    for source, fields in cleaned:
        state = states.get(uid := uids[source.identity])
        if state and state.get("gone") == "purged":
            batch.skipped.add("purged here; it stays purged", source)
        elif state and not state.live and not state.get("gone"):
            batch.skipped.add("deleted here; it stays deleted", source)
        else:
            wanted = fields | links.wanted_links(batch, source, targets)
            steps.append(Step(source, uid, state, merge.fold(imports.get(uid, ())), wanted))
    _resolve_plans(batch, steps)
    _keep_held_notes(batch, steps)
    file_is_older = any(step.age < 0 for step in steps)
    commits: dict[str, str | None] = transfer_queries.import_operations(space.store, space.project)
    for step in steps:
        step.change = _differences(step.base, step)
        earlier = imports.get(step.uid, [])
        is_behind = bool(earlier) and origins.is_behind(batch, step.source, commits[earlier[-1].operation])
        if step.change and not step.is_new and _is_outdated(step, earlier, file_is_older or is_behind):
            batch.skipped.add("older than what was imported before", step.source)
            step.change = {}
        if step.change:
            _fit_to_record(batch, step)
    _resolve_keys(space, batch, steps)
    links.resolve_note_links(space, batch, steps)
    names = {uid: identity[-1] for identity, uid in uids.items()}
    replanned = links.resolve_issue_links(space, batch, [step for step in steps if step.change], names)
    changing = [step for step in steps if step.change]
    for step in changing:
        if step.source.origin:
            step.change[origins.ORIGIN] = step.source.origin
        if step.uid != plain[step.source.identity]:
            step.change[origins.ALIAS] = origins.alias(step.source)
    _choose_handles(space, batch, changing)
    _report_copies(space, batch, changing)
    _choose_held_versions(changing, {uid: entries[-1].operation for uid, entries in imports.items() if entries})
    for step in changing:
        if overwritten := step.overwritten:
            batch.mapped.add(OVERWRITTEN, step.source)
            step.change |= merge.unseen(overwritten, space.store.new_uid())
    return ChangeSet(changing, len(steps) - len(changing), replanned)


def find_original(space: Workspace, record: Incoming) -> StoredRecord | None:
    """The project's own record that this was exported from, even if it has been deleted since."""
    if record.original:
        for state in records.where(space.store, "uid", record.original.uid, without=HOLDS):
            if (
                state.project == space.project
                and state.get("created_at") // SECOND == record.original.created_at // SECOND
            ):
                return state
    return None


def uids_of(space: Workspace, batch: Batch, identities: Iterable[Identity]) -> dict[Identity, str]:
    """The same in every clone. Where another project of this store has imported the same source, they are aliases."""
    store, project = space.store, space.project
    shared = {identity: derived_uid(batch, identity) for identity in identities}
    needed = operations.needed_aliases(store, project, shared.values())
    # Format 1 gave such a record a uid of its own.
    separate = {uid: derived_uid(batch, identity, project) for identity, uid in shared.items() if uid in needed}
    present = set(records.uids_with(store, "uid", list(separate.values())))
    separate = {uid: own for uid, own in separate.items() if own in present}
    if store.in_transaction:
        operations.add_aliases(store, project, {uid: alias for uid, alias in needed.items() if uid not in separate})
    local = needed | operations.project_aliases(store, project) | separate
    return {identity: local.get(uid, uid) for identity, uid in shared.items()}


def derived_uid(batch: Batch, identity: Identity, *salt: str) -> str:
    return handles.derived_uid(batch.format, *(part.encode(errors="replace").decode() for part in identity), *salt)


def _imported_changes(space: Workspace, uids: Iterable[str]) -> dict[str, list[Entry]]:
    """Each record's changes by imports that are not undone."""
    in_force = {
        uid
        for uid in transfer_queries.import_operations(space.store, space.project)
        if not history.latest_reversal(space, uid)[1]
    }
    histories = replay.histories(space.store, uids)
    return {uid: [entry for entry in history if entry.operation in in_force] for uid, history in histories.items()}


def _resolve_plans(batch: Batch, steps: Sequence[Step]) -> None:
    """Where the source has plans, it also says which issues are in none."""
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
    wanted = step.wanted
    if not base:
        return dict(wanted)
    dropped = {name for name in base.keys() - wanted.keys() - _SET_HERE - _TIMES if not name.startswith(merge.UNSEEN)}
    differing = {name: value for name, value in wanted.items() if base.get(name) != value}
    if step.source.record == "note" and "updated_at" not in differing:
        differing.pop("touched_at", None)  # An edit that left the source's time alone was given the import's.
    return differing | dict.fromkeys(dropped)


def _is_outdated(step: Step, imports: list[Entry], file_is_older: bool) -> bool:
    """Some rows have no time, and some edits leave it alone. Then the rest of the file and the past decide."""
    if step.age:
        return step.age < 0
    earlier = (merge.fold(imports[:count]) for count in range(1, len(imports)))
    return file_is_older or any(not _differences(base, step) for base in earlier)


def _fit_to_record(batch: Batch, step: Step) -> None:
    """Keep the record whole where the source's changes meet local ones."""
    state, change = step.state, step.change
    if state is None:
        return
    if step.is_new:  # Its import was undone, and what that left must not shine through.
        step.change = _differences(state.fields, step) | step.wanted
        step.change |= {"parent": step.wanted.get("parent"), "plan": step.wanted.get("plan"), "position": None}
        return
    if state.record == "issue" and "status" in change:
        change |= {name: step.wanted.get(name) for name in _CLOSING if name in step.wanted or name not in _TIMES}
        if "deferred_until" in state.fields or "deferred_until" in step.wanted:
            change["deferred_until"] = step.wanted.get("deferred_until")
    elif state.record == "issue" and (state.get("status") == "closed") != (step.wanted.get("status") == "closed"):
        for name in _CLOSING:
            change.pop(name, None)
    if sum(name.startswith("tag:") for name in merged(state.fields, change)) > MAX_TAGS:
        step.change = {name: value for name, value in change.items() if not (name.startswith("tag:") and value)}
        batch.skipped.add(f"new tags that would make more than {MAX_TAGS}", step.source)


def _resolve_keys(space: Workspace, batch: Batch, steps: Iterable[Step]) -> None:
    """A note that was saved here keeps its key."""
    given: set[tuple[str | None, ...]] = set()

    def slot(key: str, step: Step) -> tuple[str | None, ...]:
        return fold(key), step.wanted.get("scope"), step.wanted.get("namespace")

    def is_free(key: str, step: Step) -> bool:
        holder = integrity.key_rival(
            space.store, StoredRecord(None, step.uid, space.project, "", step.wanted | {"key": key})
        )
        return holder is None and slot(key, step) not in given and len(key) <= MAX_TITLE_LENGTH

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
    """A source that has gained projects since may now send a record to another one than it did."""
    copies = {uid: s.source for s in steps if s.is_new and (uid := derived_uid(batch, s.source.identity)) != s.uid}
    earlier = [
        state
        for state in records.where(space.store, "uid", *copies, without=HOLDS)
        if state.live and state.project != space.project
    ]
    projects = records.where(space.store, "uid", *{state.project for state in earlier})
    names = {project.uid: quoted(project.get("title", "")) for project in projects}
    for state in earlier:
        batch.mapped.add(f"imported into the project {names[state.project]} before → a second copy", copies[state.uid])


def _choose_handles(space: Workspace, batch: Batch, steps: Iterable[Step]) -> None:
    """The source's id where it is free. The others get one when they are written."""
    preferred = [(step, handle) for step in steps if not step.state and (handle := step.preferred_handle)]
    in_use = transfer_queries.handles_in_use(space.store, space.project, [handle for _, handle in preferred])
    taken = {handle.lower() for handle in in_use}
    for step, handle in preferred:
        if handle.lower() in taken:
            kept = "; the old one is the external id" * (step.source.handle is None)
            batch.mapped.add(f"id in use here → a new id{kept}", step.source)
        else:
            step.change["handle"] = handle
            taken.add(handle.lower())


def _keep_held_notes(batch: Batch, steps: Sequence[Step]) -> None:
    """What a checkpoint holds already stays, whatever has become of those notes in the source."""
    notes = {step.uid for step in steps if step.source.record == "note"}
    for step in steps:
        if step.source.record != "checkpoint":
            continue
        for name in [name for name in step.wanted if name.startswith(_HOLDS)]:
            if name.removeprefix(_HOLDS) not in notes and name not in step.base:
                batch.skipped.add("a checkpoint's note that was deleted here", step.source)
                del step.wanted[name]
        step.wanted |= {name: value for name, value in step.base.items() if name.startswith((_HOLDS, "drafted_"))}


def _choose_held_versions(changing: Sequence[Step], last_imported: Mapping[str, str]) -> None:
    written = {step.uid for step in changing}
    for step in changing:
        if any(name.startswith(_HOLDS) and value is True for name, value in step.change.items()):
            for name, version in step.wanted.items():
                if name.startswith(_HOLDS):
                    uid = name.removeprefix(_HOLDS)
                    newest = None if uid in written else last_imported.get(uid)
                    step.held[uid] = newest if version is True else version


def _held_fields(space: Workspace, step: Step) -> Fields:
    """Once the notes are written."""
    earlier = {uid: version for uid, version in step.held.items() if version}
    present = records.where(space.store, "uid", *step.held.keys() - earlier.keys())
    versions = {_HOLDS + uid: version for uid, version in earlier.items()}
    held = checkpoints.content_fields(present + checkpoint_contents.records_at(space.store, space.project, earlier))
    held.pop("drafted_summary", None)  # It would pass for a description that the source never had.
    return versions | held


def write(space: Workspace, action: Transaction, plan: ChangeSet, progress: Progress | None) -> None:
    # Those that keep their id go first, so that no id made here can be one of theirs.
    # Checkpoints go last, since they freeze what is written before them.
    steps = sorted(plan.steps, key=lambda step: (bool(step.held), "handle" not in step.change))
    for step in tracked(steps, "Writing", progress):
        if step.held:
            step.change |= _held_fields(space, step)
        if step.state:
            _update(space, action, step, step.state)
        else:
            _create(space, action, step)
    for state in records.where(space.store, "uid", *plan.replanned):
        action.update(state.uid, {"plan": plan.replanned[state.uid], "updated_at": state.get("updated_at")})


def _create(space: Workspace, action: Transaction, step: Step) -> None:
    """Without the caller's session, branch and commit, which are not where the record was made."""
    fields = {"record": step.source.record, "touched_at": action.now, **step.change}
    if "handle" not in fields:
        is_issue = step.source.record == "issue"
        fields["handle"] = issues.new_id(space, step.uid) if is_issue else handles.new_handle(space.store, step.uid)
    action.create(step.uid, fields)


def _update(space: Workspace, action: Transaction, step: Step, state: StoredRecord) -> None:
    # The next import reads the row's time from this one's change, so it must be the source's.
    change = step.change | {name: step.wanted[name] for name in ("updated_at",) if name in step.wanted}
    if state.record == "note":
        change.setdefault("touched_at", action.now)
    action.affirm(step.uid, change)  # The next import needs even the values that the record has already, for its base.
    if change.get("status") == "closed":
        claims.end(space, step.uid, force=True)
