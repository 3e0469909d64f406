"""Importing the edits, new entries and removals in devmcp-context's `ai-context/` folder."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from contextui.clock import NEVER
from contextui.core import deletion, live_folder, usage
from contextui.core.cleaning import with_tags
from contextui.core.scopes import DEVMCP_CATEGORIES, DEVMCP_FOLDER, devmcp_category
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.records import Fields, StoredNote
from contextui.model.vocabulary import MAX_TITLE_LENGTH, Progress
from contextui.store import conditions, history_queries, merge, records, validation
from contextui.store.journal import Transaction
from contextui.text import fold, shorten
from contextui.transfer.formats import devmcp_folder
from contextui.transfer.formats.devmcp_baseline import Baseline, Checkout, as_written
from contextui.transfer.formats.devmcp_folder import (
    Entry,
    Page,
)
from contextui.transfer.formats.devmcp_matching import Match, match_entries, project_notes
from contextui.transfer.pipeline import conversion, origins
from contextui.transfer.pipeline.batch import OVERWRITTEN, TEXT_OVERWRITTEN, Batch, Place, Report, tracked
from contextui.transfer.pipeline.links import stored_chains
from contextui.transfer.sources import Source


def discover(root: Path, home: Path) -> list[Path]:
    folder = root / DEVMCP_FOLDER
    return [folder] if any((folder / f"{name}.md").is_file() for name in DEVMCP_CATEGORIES) else []


_STORED_AS = {"value": "body", "updated": "touched_at", "category": "kind"}
"""The note's field for each part of an entry, where the two names differ."""


@dataclass
class Plan:
    """The changes that an import of the folder would make."""

    matches: list[Match]
    changes: dict[str, Fields] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    """The uids of the entries that were removed from the folder."""
    deleted: dict[str, str] = field(default_factory=dict)
    """The names of the removed entries whose notes will be deleted, by uid."""
    left_out: list[Entry] = field(default_factory=list)
    """The entries whose text is not imported."""


def run(space: Workspace, source: Source, *, dry_run: bool, progress: Progress | None) -> Report:
    """Import the edits, new entries and removals in a folder."""
    folder, batch = devmcp_folder.folder_of(source), Batch("devmcp")
    assert folder.path
    if not (pages := devmcp_folder.read_pages(folder)):
        raise BadInput(f"{folder.name} holds none of devmcp's files, such as project.md. Name its ai-context folder.")
    _report_non_entries(batch, folder, pages)
    sessions = devmcp_folder.read_session_log(folder, batch)
    checkout = Checkout(folder.path, Baseline(space, folder.path), pages)
    if dry_run or not (space.project or any(page.entries for page in pages.values())):
        plan = plan_import(space, batch, Baseline(space, folder.path), checkout, pages, progress)
    else:
        with space.action(history_queries.IMPORT_VERB) as action:
            baseline = Baseline(space, folder.path)
            plan = plan_import(space, batch, baseline, checkout, pages, progress)
            carry_out(space, action, baseline, plan, progress)
            usage.import_periods(space, sessions)
            live_folder.enrol(space, folder.path, action.uid if action.changed else None)
    unchanged = sum(bool(match.here) and match.uid not in plan.changes for match in plan.matches)
    findings = batch.skipped.commonest_first(), batch.mapped.commonest_first()
    report = Report(batch.format, folder.name, dry_run, 0, 0, unchanged, *findings)
    matches = {match.uid: match for match in plan.matches}
    for uid in plan.changes:
        report.count("create" if matches[uid].is_new else "update", "note", matches[uid].entry.name)
    for name in plan.deleted.values():
        report.count("delete", "note", name)
    changing = [matches[uid].entry for uid in plan.changes]
    removed = [Place(0, name) for name in plan.deleted.values()]
    report.newly_mapped = batch.mapped.about_changes((match.entry for match in plan.matches), [*changing, *removed])
    return report


def plan_import(
    space: Workspace,
    batch: Batch,
    baseline: Baseline,
    checkout: Checkout,
    pages: dict[str, Page],
    progress: Progress | None = None,
) -> Plan:
    """Match the entries to notes, and work out the change to each."""
    listed = [entry for page in pages.values() for entry in page.entries]
    plan = Plan(match_entries(space, batch, baseline, checkout, listed))
    for match in tracked(plan.matches, "Checking", progress):
        _refuse_truncated(match, pages[match.entry.category])
        if match.is_outdated:
            batch.skipped.add("older than what was imported or exported before", match.entry)
        elif match.is_new or match.is_restored or (match.here and match.edited):
            if (change := _change(space, batch, match)) is None:
                plan.left_out.append(match.entry)
            else:
                plan.changes[match.uid] = change | ({origins.ORIGIN: baseline.origin} if match.is_new else {})
        elif not match.here:
            batch.skipped.add("deleted here; it stays deleted", match.entry)
            if match.base and match.edited and not baseline.is_live:
                plan.left_out.append(match.entry)
    _plan_removals(space, batch, baseline, checkout, pages, plan)
    _resolve_keys(space, batch, plan)
    _resolve_successors(space, batch, plan)
    _drop_unchanged_fields(plan)
    return plan


def _drop_unchanged_fields(plan: Plan) -> None:
    for match in plan.matches:
        if match.state and not match.is_new and match.uid in plan.changes:
            change = plan.changes.pop(match.uid)
            if change := {name: value for name, value in change.items() if match.state.fields.get(name) != value}:
                plan.changes[match.uid] = change


def _report_non_entries(batch: Batch, folder: Source, pages: dict[str, Page]) -> None:
    """Report the text and files in the folder that are not imported as entries."""
    assert folder.path
    for category, page in pages.items():
        if line := page.stray_line:
            batch.skipped.add("text above the first entry; give it a `### key` heading", Place(line, f"{category}.md"))
        for entry in () if page.is_ours else page.entries:
            if "\n### " in entry.value:
                batch.mapped.add("heading without a meta comment → part of the entry above", entry)
    for path in sorted(folder.path.glob("*.md")):
        if path.name != devmcp_folder.SESSION_LOG and path.stem.lower() not in (*DEVMCP_CATEGORIES, "_meta"):
            batch.skipped.add("file that is no category", Place(0, path.name))


def _refuse_truncated(match: Match, page: Page) -> None:
    """Refuse a file that ends in the middle of a note. Importing it would shorten the note and delete later notes."""
    entry, body = match.entry, match.state and match.state.body.strip()
    is_at_the_end = entry is page.entries[-1] and not page.ends_with_newline
    is_shortened = body and body != entry.value and body.startswith(entry.value)
    if is_at_the_end and is_shortened and "value" in match.edited:
        problem = "The file stops in the middle of this note. Copy it again or, if you shortened it, end the line."
        raise Source(f"{entry.category}.md", None).error(entry.line, problem)


def _change(space: Workspace, batch: Batch, match: Match) -> Fields | None:
    """Return the change that a new or edited entry makes to its note, or None if the entry is skipped."""
    entry, state = match.entry, match.state
    if not entry.value:
        batch.skipped.add("entry without text", entry)
        return None
    if not (cleaned := conversion.clean(space, batch, devmcp_folder.to_incoming(batch, entry))):
        return None
    wanted = cleaned.fields
    if state is None or match.is_new:
        if wanted.get("ttl") == conditions.lifetimes(space)[wanted["kind"]]:
            del wanted["ttl"]
        left = dict.fromkeys(state.fields.keys() - validation.NEVER_REMOVED) if state else {}
        return left | {"touched_at": space.now()} | wanted
    restoring = {"deleted_at": None, "gone": None, "key": StoredNote.of(state).key} if match.is_restored else {}
    return restoring | _merge_edits(space, batch, match, StoredNote.of(state), wanted)


def _merge_edits(space: Workspace, batch: Batch, match: Match, note: StoredNote, wanted: Fields) -> Fields:
    """Return the fields that were edited in the folder. Where the note was edited too, the folder wins."""
    edited = match.edited - {"superseded_by"} - ({"updated"} - match.there.keys())
    change: dict[str, Any] = {(name := _STORED_AS.get(part, part)): wanted.get(name) for part in edited - {"tags"}}
    if both := [part for part in edited - {"updated"} if match.here.get(part) != match.base.get(part)]:
        names = (_STORED_AS.get(part, part) for part in both)
        differing = (name for name in names if note.fields.get(name) != wanted.get(name))
        change |= (conflicts := merge.unseen(differing, space.store.new_uid()))
        batch.mapped.add(TEXT_OVERWRITTEN if conflicts else OVERWRITTEN, match.entry)
    if "tags" in edited:
        change |= with_tags(note, [tag for name, tag in wanted.items() if name.startswith("tag:")])
    if "updated" not in edited and _restarts_lifetime(space, note, change):
        change["touched_at"] = space.now()
    return change


def _restarts_lifetime(space: Workspace, note: StoredNote, change: Fields) -> bool:
    """Return whether a change should restart the note's lifetime, because it sets a new text or a new finite lifetime.

    Without the restart, an old note could expire as soon as it was edited.
    """
    after = note.changed(change)
    old, new = (conditions.lifetimes(space)[one.kind] if one.ttl is None else one.ttl for one in (note, after))
    return after.body != note.body or new not in (old, NEVER)


def _plan_removals(
    space: Workspace, batch: Batch, baseline: Baseline, checkout: Checkout, pages: dict[str, Page], plan: Plan
) -> None:
    """Plan to delete the notes whose entries were removed.

    Notes are deleted only if the folder is a mirror of them. A missing file deletes nothing, and neither does an entry
    that this git checkout, or this copy of the file, never had.
    """
    present, seen = {match.uid for match in plan.matches}, baseline.fingerprints
    missing = [uid for uid, one in seen.items() if uid not in present and one["category"] in pages]
    never_had: set[str] = set()
    for category in {seen[uid]["category"] for uid in missing}:
        if not baseline.is_current(category, version := pages[category].version):
            never_had |= baseline.added_since(category, version)
            never_had |= {uid for uid in missing if seen[uid]["category"] == category and checkout.is_behind(seen[uid])}
    if baseline.is_live:  # Taking out what was typed but never committed is a removal, though it looks like a reset.
        never_had -= {uid for uid in missing if "created" not in seen[uid] and not checkout.is_committed(seen[uid])}
    plan.removed = [uid for uid in missing if uid not in never_had]
    notes = [note for note in StoredNote.among(records.where(space.store, "uid", *missing)) if note.live]
    masked = space.notices.masked_secrets
    for uid, entry in devmcp_folder.from_notes(space, notes).items() if baseline.is_mirror else ():
        texts = [as_written(one).get("value") for one in (entry, devmcp_folder.masked(space, entry))]
        if uid in never_had:
            batch.skipped.add("never in this checkout or copy; the note stays", entry)
        elif seen[uid].get("value") not in texts:
            batch.skipped.add("removed there but rewritten here; the note stays", entry)
        else:
            plan.deleted[uid] = entry.name
            batch.mapped.add("removed from the folder → deleted", entry)
    space.notices.masked_secrets = masked


def _resolve_keys(space: Workspace, batch: Batch, plan: Plan) -> None:
    """Prefix each imported key that is already in use in its category. The existing note keeps its key."""
    moving = [match for match in plan.matches if plan.changes.get(match.uid, {}).keys() & {"key", "kind"}]
    leaving = {match.uid for match in moving} | plan.deleted.keys()
    staying = [note for note in project_notes(space) if note.uid not in leaving] if moving else []
    taken = {(devmcp_category(note.kind), fold(note.key or "")) for note in staying}
    tries: Counter[str] = Counter()
    for match in moving:
        change, category = plan.changes[match.uid], match.entry.category
        if not (wanted := change.get("key", match.state and StoredNote.of(match.state).key)):
            continue
        key = wanted
        while (category, fold(key)) in taken:
            tries[stem := shorten(wanted, MAX_TITLE_LENGTH - 20)] += 1
            key = f"devmcp/{stem}" if tries[stem] == 1 else f"devmcp/{stem}-{tries[stem]}"
        if key != wanted:
            batch.mapped.add("key in use here → devmcp/KEY", match.entry)
        taken.add((category, fold(key)))
        change |= {"key": key, "namespace": DEVMCP_CATEGORIES[category].name}


def _resolve_successors(space: Workspace, batch: Batch, plan: Plan) -> None:
    """Turn each `superseded_by` key into a link, unless its target is missing or it would make a cycle."""
    notes = [match for match in plan.matches if match.here or match.uid in plan.changes]
    uids = {f"{match.entry.category}/{match.entry.key}": match.uid for match in notes}
    linking = [m for m in notes if m.uid in plan.changes and (m.is_new or "superseded_by" in m.edited)]
    chains = stored_chains(space, "superseded_by", (match.uid for match in linking))
    for match in linking:
        written = match.entry.meta.get("superseded_by", "")
        successor = uids.get(f"{match.entry.category}/{written}") or uids.get(written) if written else None
        if written and not (successor and chains.join(match.uid, successor)):
            problem, successor = "would make a cycle" if successor else "is missing", None
            batch.skipped.add(f"link to a successor that {problem}", match.entry, written)
        plan.changes[match.uid]["superseded_by"] = successor


def carry_out(
    space: Workspace, action: Transaction, baseline: Baseline, plan: Plan, progress: Progress | None = None
) -> None:
    """Make a plan's changes, and record that the store has seen the folder's entries."""
    for match in tracked([match for match in plan.matches if match.uid in plan.changes], "Writing", progress):
        if match.state:
            action.update(match.uid, plan.changes[match.uid])
        else:
            handle = records.new_handle(space.store, match.uid)
            action.create(match.uid, {"record": "note", "handle": handle, **plan.changes[match.uid]})
    if plan.deleted:
        deletion.soft_delete(space, action, list(plan.deleted))
    left_out = {*plan.left_out, *(match.entry for match in plan.matches if match.is_outdated)}
    seen = dict.fromkeys(plan.removed) | {m.uid: m.there for m in plan.matches if m.entry not in left_out}
    # Undoing an edit of a live folder must change the files, where undoing an import leaves them to be imported again.
    baseline.imported(action.uid if action.changed and not baseline.is_live else None, seen)
