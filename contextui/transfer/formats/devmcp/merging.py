"""Importing a folder. Unlike other sources it may hold our own notes, so edits and removals land on those."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from contextui.clock import NEVER
from contextui.core import deletion, usage
from contextui.core.cleaning import with_tags
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.records import Fields, StoredRecord
from contextui.model.vocabulary import MAX_TITLE_LENGTH
from contextui.store import conditions, handles, merge, records, validation
from contextui.store.journal import Transaction
from contextui.text import fold, shorten
from contextui.transfer.formats.devmcp import entries, matching, pages, session_log
from contextui.transfer.formats.devmcp.baseline import Baseline, print_of
from contextui.transfer.formats.devmcp.checkout import Checkout
from contextui.transfer.formats.devmcp.matching import Match
from contextui.transfer.formats.devmcp.pages import Entry, Page
from contextui.transfer.formats.devmcp_categories import CATEGORIES, category_of
from contextui.transfer.intake import cleaning, origins, planning
from contextui.transfer.intake.incoming import Batch
from contextui.transfer.intake.note_links import stored_chains
from contextui.transfer.intake.steps import OVERWRITTEN
from contextui.transfer.reading import Source
from contextui.transfer.report import Place, Progress, Report, tracked

_STORED_AS = {"value": "body", "updated": "touched_at", "category": "kind"}


@dataclass
class Plan:
    matches: list[Match]
    changes: dict[str, Fields] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    """Uids that the folder had and has no more."""
    deleted: dict[str, str] = field(default_factory=dict)
    """Those of them whose notes go, with their names."""
    left_out: list[Entry] = field(default_factory=list)
    """Entries whose text no note gets."""


def run(space: Workspace, source: Source, *, dry_run: bool, progress: Progress | None) -> Report:
    folder, batch = pages.folder_of(source), Batch("devmcp")
    assert folder.path
    if not (found := pages.read_all(folder)):
        raise BadInput(f"{folder.name} holds none of devmcp's files, such as project.md. Name its ai-context folder.")
    _report_what_is_no_entry(batch, folder, found)
    sessions = session_log.read(folder, batch)
    checkout = Checkout(folder.path, Baseline(space, folder.path), found)
    if dry_run or not (space.project or any(page.entries for page in found.values())):
        done = plan(space, batch, Baseline(space, folder.path), checkout, found, progress)
    else:
        with space.action(planning.VERB) as action:
            baseline = Baseline(space, folder.path)
            done = plan(space, batch, baseline, checkout, found, progress)
            _write(space, action, done, progress)
            usage.import_periods(space, sessions)
            left_out = {*done.left_out, *(match.entry for match in done.matches if match.is_outdated)}
            seen = dict.fromkeys(done.removed) | {m.uid: m.there for m in done.matches if m.entry not in left_out}
            baseline.imported(action.uid if action.changed else None, seen)
    created = sum(match.is_new and match.uid in done.changes for match in done.matches)
    unchanged = sum(bool(match.here) and match.uid not in done.changes for match in done.matches)
    updated = len(done.changes) - created + len(done.deleted)
    findings = batch.skipped.commonest_first(), batch.mapped.commonest_first()
    return Report(batch.format, folder.name, dry_run, created, updated, unchanged, *findings)


def plan(
    space: Workspace,
    batch: Batch,
    baseline: Baseline,
    checkout: Checkout,
    found: dict[str, Page],
    progress: Progress | None = None,
) -> Plan:
    listed = [entry for page in found.values() for entry in page.entries]
    done = Plan(matching.match(space, batch, baseline, checkout, listed))
    for match in tracked(done.matches, "Checking", progress):
        _refuse_cut(match, found[match.entry.category])
        if match.is_outdated:
            batch.skipped.add("older than what was imported or exported before", match.entry)
        elif match.is_new or (match.here and match.edited):
            if (change := _change(space, batch, match)) is None:
                done.left_out.append(match.entry)
            else:
                done.changes[match.uid] = change | ({origins.ORIGIN: baseline.origin} if match.is_new else {})
        elif not match.here:
            batch.skipped.add("deleted here; it stays deleted", match.entry)
            if match.base and match.edited:
                done.left_out.append(match.entry)
    _plan_removals(space, batch, baseline, checkout, found, done)
    _settle_keys(space, batch, done)
    _settle_successors(space, batch, done)
    for match in done.matches:
        if match.state and not match.is_new and match.uid in done.changes:
            change = done.changes.pop(match.uid)
            if change := {name: value for name, value in change.items() if match.state.get(name) != value}:
                done.changes[match.uid] = change
    return done


def _report_what_is_no_entry(batch: Batch, folder: Source, found: dict[str, Page]) -> None:
    assert folder.path
    for category, page in found.items():
        if line := page.loose_line:
            batch.skipped.add("text above the first entry; give it a `### key` heading", Place(line, f"{category}.md"))
        for entry in () if page.is_ours else page.entries:
            if "\n### " in entry.value:
                batch.mapped.add("heading without a meta comment → part of the entry above", entry)
    for path in sorted(folder.path.glob("*.md")):
        if path.name != session_log.NAME and path.stem.lower() not in (*CATEGORIES, "_meta"):
            batch.skipped.add("file that is no category", Place(0, path.name))


def _refuse_cut(match: Match, page: Page) -> None:
    """A file that stops in the middle of a note would shorten that, and delete those that followed."""
    entry, body = match.entry, match.state and match.state.get("body", "").strip()
    is_at_the_end = entry is page.entries[-1] and not page.ends_its_line
    is_shortened = body and body != entry.value and body.startswith(entry.value)
    if is_at_the_end and is_shortened and "value" in match.edited:
        problem = "The file stops in the middle of this note. Copy it again or, if you shortened it, end the line."
        raise Source(f"{entry.category}.md", None).error(entry.line, problem)


def _change(space: Workspace, batch: Batch, match: Match) -> Fields | None:
    entry, state = match.entry, match.state
    if not entry.value:
        batch.skipped.add("entry without text", entry)
        return None
    if not (cleaned := cleaning.clean(space, batch, entries.incoming(batch, entry))):
        return None
    wanted = cleaned.fields
    if state is None or match.is_new:
        if wanted.get("ttl") == conditions.lifetimes(space)[wanted["kind"]]:
            del wanted["ttl"]
        left = dict.fromkeys(state.fields.keys() - validation.NEVER_REMOVED) if state else {}
        return left | {"touched_at": space.now()} | wanted
    edited = match.edited - {"superseded_by"} - ({"updated"} - match.there.keys())
    change: dict[str, Any] = {(name := _STORED_AS.get(part, part)): wanted.get(name) for part in edited - {"tags"}}
    if both := [part for part in edited - {"updated"} if match.here.get(part) != match.base.get(part)]:
        batch.mapped.add(OVERWRITTEN, entry)
        names = (_STORED_AS.get(part, part) for part in both)
        change |= merge.unseen((name for name in names if state.get(name) != wanted.get(name)), space.store.new_uid())
    if "tags" in edited:
        change |= with_tags(state, [tag for name, tag in wanted.items() if name.startswith("tag:")])
    if "updated" not in edited and _restarts_lifetime(space, state, change):
        change["touched_at"] = space.now()
    return change


def _restarts_lifetime(space: Workspace, note: StoredRecord, change: Fields) -> bool:
    """A new text does, as any save. So does a new lifetime, or an old note would expire on being given one."""
    after = note.changed(change)
    old, new = (one.get("ttl", conditions.lifetimes(space)[one.get("kind")]) for one in (note, after))
    return bool(after.get("body") != note.get("body") or new not in (old, NEVER))


def _plan_removals(
    space: Workspace, batch: Batch, baseline: Baseline, checkout: Checkout, found: dict[str, Page], done: Plan
) -> None:
    """Only from a folder that we keep, and from a file that is there: a lost file is no wish to forget.

    Nor is an entry that this checkout never had.
    """
    present = {match.uid for match in done.matches}
    missing = [uid for uid, one in baseline.prints.items() if uid not in present and one["category"] in found]
    done.removed = [uid for uid in missing if not checkout.is_behind(baseline.prints[uid])]
    notes = [note for note in records.where(space.store, "uid", *missing) if note.live]
    for uid, entry in entries.of_notes(space, notes).items() if baseline.was_exported else ():
        if checkout.is_behind(baseline.prints[uid]):
            batch.skipped.add("never committed in this checkout; the note stays", entry)
        elif print_of(entries.as_read(entry))["value"] != baseline.prints[uid].get("value"):
            batch.skipped.add("removed there but rewritten here; the note stays", entry)
        else:
            done.deleted[uid] = entry.name
            batch.mapped.add("removed from the folder → deleted", entry)


def _settle_keys(space: Workspace, batch: Batch, done: Plan) -> None:
    """Within a category, a note that is here keeps its key."""
    moving = [match for match in done.matches if done.changes.get(match.uid, {}).keys() & {"key", "kind"}]
    leaving = {match.uid for match in moving} | done.deleted.keys()
    staying = [note for note in matching.project_notes(space) if note.uid not in leaving] if moving else []
    taken = {(category_of(note.get("kind")), fold(note.get("key", ""))) for note in staying}
    tries: Counter[str] = Counter()
    for match in moving:
        change, category = done.changes[match.uid], match.entry.category
        if not (wish := change.get("key", match.state and match.state.get("key"))):
            continue
        key = wish
        while (category, fold(key)) in taken:
            tries[stem := shorten(wish, MAX_TITLE_LENGTH - 20)] += 1
            key = f"devmcp/{stem}{f'-{tries[stem]}' * (tries[stem] > 1)}"
        if key != wish:
            batch.mapped.add("key in use here → devmcp/KEY", match.entry)
        taken.add((category, fold(key)))
        change |= {"key": key, "namespace": CATEGORIES[category].name}


def _settle_successors(space: Workspace, batch: Batch, done: Plan) -> None:
    notes = [match for match in done.matches if match.here or match.uid in done.changes]
    uids = {f"{match.entry.category}/{match.entry.key}": match.uid for match in notes}
    asking = [m for m in notes if m.uid in done.changes and (m.is_new or "superseded_by" in m.edited)]
    chains = stored_chains(space, "superseded_by", (match.uid for match in asking))
    for match in asking:
        said = match.entry.meta.get("superseded_by", "")
        successor = uids.get(f"{match.entry.category}/{said}") or uids.get(said) if said else None
        if said and not (successor and chains.join(match.uid, successor)):
            problem, successor = "would make a cycle" if successor else "is missing", None
            batch.skipped.add(f"link to a successor that {problem}", match.entry, said)
        done.changes[match.uid]["superseded_by"] = successor


def _write(space: Workspace, action: Transaction, done: Plan, progress: Progress | None) -> None:
    for match in tracked([match for match in done.matches if match.uid in done.changes], "Writing", progress):
        if match.state:
            action.update(match.uid, done.changes[match.uid])
        else:
            handle = handles.new_handle(space.store, match.uid)
            action.create(match.uid, {"record": "note", "handle": handle, **done.changes[match.uid]})
    if done.deleted:
        deletion.soft_delete(space, action, list(done.deleted))
