"""Importing and exporting devmcp-context's `ai-context/` folder.

Import and export both compare three fingerprints (hashes of the parts) of each entry: `there` is the entry in the
folder, `here` is its note in the store, and `base` is the entry as the store last saw it in the folder. An export is
refused if the folder has edits that were not imported.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from contextui.clock import NEVER
from contextui.core import deletion, usage
from contextui.core.cleaning import with_tags
from contextui.core.folders import refuse_symlink
from contextui.core.scopes import DEVMCP_CATEGORIES, devmcp_category
from contextui.core.secrets import mask_name
from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, NextStep
from contextui.model.records import Fields, StoredNote, StoredRecord
from contextui.model.vocabulary import MAX_TITLE_LENGTH, Progress
from contextui.store import conditions, history_queries, merge, note_queries, records, replay, validation
from contextui.store.journal import Transaction
from contextui.text import counted, fold, shorten, visible_line
from contextui.transfer import output, sources
from contextui.transfer.formats import devmcp_folder
from contextui.transfer.formats.devmcp_folder import (
    FOLDER,
    Baseline,
    Checkout,
    Entry,
    Fingerprint,
    Page,
    fingerprint,
    hashed,
)
from contextui.transfer.output import WouldOverwrite
from contextui.transfer.pipeline import changes, conversion, origins
from contextui.transfer.pipeline.batch import OVERWRITTEN, Batch, Place, Report, tracked
from contextui.transfer.pipeline.links import stored_chains
from contextui.transfer.sources import Source


def discover(root: Path, home: Path) -> list[Path]:
    return [root / FOLDER] if any((root / FOLDER / f"{name}.md").is_file() for name in DEVMCP_CATEGORIES) else []


_STORED_AS = {"value": "body", "updated": "touched_at", "category": "kind"}
"""The note's field for each part of an entry, where the two names differ."""


@dataclass
class _Plan:
    """The changes that an import of the folder would make."""

    matches: "list[_Match]"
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
        plan = _plan(space, batch, Baseline(space, folder.path), checkout, pages, progress)
    else:
        with space.action(history_queries.IMPORT_VERB) as action:
            baseline = Baseline(space, folder.path)
            plan = _plan(space, batch, baseline, checkout, pages, progress)
            _write(space, action, plan, progress)
            usage.import_periods(space, sessions)
            left_out = {*plan.left_out, *(match.entry for match in plan.matches if match.is_outdated)}
            seen = dict.fromkeys(plan.removed) | {m.uid: m.there for m in plan.matches if m.entry not in left_out}
            baseline.imported(action.uid if action.changed else None, seen)
    unchanged = sum(bool(match.here) and match.uid not in plan.changes for match in plan.matches)
    findings = batch.skipped.commonest_first(), batch.mapped.commonest_first()
    report = Report(batch.format, folder.name, dry_run, 0, 0, unchanged, *findings)
    matches = {match.uid: match for match in plan.matches}
    for uid in plan.changes:
        report.count("note", matches[uid].entry.name, is_new=matches[uid].is_new)
    for name in plan.deleted.values():
        report.count("note", f"{name} (deleted)", is_new=False)
    return report


def _plan(
    space: Workspace,
    batch: Batch,
    baseline: Baseline,
    checkout: Checkout,
    pages: dict[str, Page],
    progress: Progress | None = None,
) -> _Plan:
    """Match the entries to notes, and work out the change to each."""
    listed = [entry for page in pages.values() for entry in page.entries]
    plan = _Plan(_match_entries(space, batch, baseline, checkout, listed))
    for match in tracked(plan.matches, "Checking", progress):
        _refuse_truncated(match, pages[match.entry.category])
        if match.is_outdated:
            batch.skipped.add("older than what was imported or exported before", match.entry)
        elif match.is_new or (match.here and match.edited):
            if (change := _change(space, batch, match)) is None:
                plan.left_out.append(match.entry)
            else:
                plan.changes[match.uid] = change | ({origins.ORIGIN: baseline.origin} if match.is_new else {})
        elif not match.here:
            batch.skipped.add("deleted here; it stays deleted", match.entry)
            if match.base and match.edited:
                plan.left_out.append(match.entry)
    _plan_removals(space, batch, baseline, checkout, pages, plan)
    _resolve_keys(space, batch, plan)
    _resolve_successors(space, batch, plan)
    _drop_unchanged_fields(plan)
    return plan


def _drop_unchanged_fields(plan: _Plan) -> None:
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


def _refuse_truncated(match: "_Match", page: Page) -> None:
    """Refuse a file that ends in the middle of a note. Importing it would shorten the note and delete later notes."""
    entry, body = match.entry, match.state and match.state.body.strip()
    is_at_the_end = entry is page.entries[-1] and not page.ends_with_newline
    is_shortened = body and body != entry.value and body.startswith(entry.value)
    if is_at_the_end and is_shortened and "value" in match.edited:
        problem = "The file stops in the middle of this note. Copy it again or, if you shortened it, end the line."
        raise Source(f"{entry.category}.md", None).error(entry.line, problem)


def _change(space: Workspace, batch: Batch, match: "_Match") -> Fields | None:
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
    return _merge_edits(space, batch, match, StoredNote.of(state), wanted)


def _merge_edits(space: Workspace, batch: Batch, match: "_Match", note: StoredNote, wanted: Fields) -> Fields:
    """Return the fields that were edited in the folder. Where the note was edited too, the folder wins."""
    edited = match.edited - {"superseded_by"} - ({"updated"} - match.there.keys())
    change: dict[str, Any] = {(name := _STORED_AS.get(part, part)): wanted.get(name) for part in edited - {"tags"}}
    if both := [part for part in edited - {"updated"} if match.here.get(part) != match.base.get(part)]:
        batch.mapped.add(OVERWRITTEN, match.entry)
        names = (_STORED_AS.get(part, part) for part in both)
        differing = (name for name in names if note.fields.get(name) != wanted.get(name))
        change |= merge.unseen(differing, space.store.new_uid())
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
    space: Workspace, batch: Batch, baseline: Baseline, checkout: Checkout, pages: dict[str, Page], plan: _Plan
) -> None:
    """Plan to delete the notes whose entries were removed.

    Notes are deleted only if this store has exported to the folder. A missing file deletes nothing, and neither does an
    entry that this git checkout never had.
    """
    present = {match.uid for match in plan.matches}
    missing = [uid for uid, one in baseline.fingerprints.items() if uid not in present and one["category"] in pages]
    plan.removed = [uid for uid in missing if not checkout.is_behind(baseline.fingerprints[uid])]
    notes = [note for note in StoredNote.among(records.where(space.store, "uid", *missing)) if note.live]
    for uid, entry in devmcp_folder.from_notes(space, notes).items() if baseline.was_exported else ():
        if checkout.is_behind(baseline.fingerprints[uid]):
            batch.skipped.add("never committed in this checkout; the note stays", entry)
        elif fingerprint(devmcp_folder.round_trip(entry))["value"] != baseline.fingerprints[uid].get("value"):
            batch.skipped.add("removed there but rewritten here; the note stays", entry)
        else:
            plan.deleted[uid] = entry.name
            batch.mapped.add("removed from the folder → deleted", entry)


def _resolve_keys(space: Workspace, batch: Batch, plan: _Plan) -> None:
    """Prefix each imported key that is already in use in its category. The existing note keeps its key."""
    moving = [match for match in plan.matches if plan.changes.get(match.uid, {}).keys() & {"key", "kind"}]
    leaving = {match.uid for match in moving} | plan.deleted.keys()
    staying = [note for note in _project_notes(space) if note.uid not in leaving] if moving else []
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


def _resolve_successors(space: Workspace, batch: Batch, plan: _Plan) -> None:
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


def _write(space: Workspace, action: Transaction, plan: _Plan, progress: Progress | None) -> None:
    for match in tracked([match for match in plan.matches if match.uid in plan.changes], "Writing", progress):
        if match.state:
            action.update(match.uid, plan.changes[match.uid])
        else:
            handle = records.new_handle(space.store, match.uid)
            action.create(match.uid, {"record": "note", "handle": handle, **plan.changes[match.uid]})
    if plan.deleted:
        deletion.soft_delete(space, action, list(plan.deleted))


T = TypeVar("T")

_MATCH_BY = (
    ("category", "key", "created"),
    ("category", "key"),
    ("created", "updated", "value"),
    ("created", "updated"),
)
"""The sets of parts by which an entry is matched to a note, most reliable first.

Times match a renamed or moved entry.
"""


@dataclass
class _Match:
    """An entry and its note, with their fingerprints in the folder, in the baseline and in the store."""

    entry: Entry
    uid: str
    state: StoredRecord | None
    there: Fingerprint
    base: Fingerprint
    here: Fingerprint
    is_outdated: bool = False
    """Whether the entry is an older version than the one that the store last saw in the folder."""

    @property
    def is_new(self) -> bool:
        """Whether the note does not exist, or its import was undone. A note whose save was undone counts as deleted."""
        return self.state is None or (self.state.gone == "unmade" and self.state.actor == "devmcp")

    @property
    def edited(self) -> set[str]:
        """The names of the parts that were changed in the folder and now differ from the note."""
        parts = (self.there.keys() | self.base.keys()) - {"created"}
        return {part for part in parts if self.there.get(part) not in (self.base.get(part), self.here.get(part))}


def _project_notes(space: Workspace) -> list[StoredNote]:
    """Return the notes that belong in the folder. Those of a session or a context branch do not."""
    return StoredNote.among(records.where(space.store, "uid", *note_queries.project_wide_notes(space)))


def _match_entries(
    space: Workspace, batch: Batch, baseline: Baseline, checkout: Checkout, entries: list[Entry]
) -> list[_Match]:
    """Find the note for each entry, or give the entry a new uid."""
    there = {entry: fingerprint(entry) for entry in entries}
    ours = devmcp_folder.from_notes(space, _project_notes(space))
    here = {uid: fingerprint(devmcp_folder.round_trip(entry)) for uid, entry in ours.items()}
    uids: dict[Entry, str] = {}
    for parts in _MATCH_BY:
        _pair(uids, there, baseline.fingerprints, parts)
    # For a note that was never seen in this folder, the key is not enough: another note may have the same one.
    unseen = {uid: one for uid, one in here.items() if uid not in baseline.fingerprints}
    for parts in (_MATCH_BY[0], _MATCH_BY[2], ("category", "key", "value"), _MATCH_BY[3]):
        _pair(uids, there, unseen, parts)
    _add_derived_uids(space, batch, baseline, entries, uids)
    states = {state.uid: state for state in records.where(space.store, "uid", *uids.values())}
    matches = []
    for entry in entries:
        uid = uids[entry]
        one = _Match(entry, uid, states.get(uid), there[entry], baseline.fingerprints.get(uid, {}), here.get(uid, {}))
        if one.state and one.here and one.there != one.base:
            _adjust_for_old_checkout(space, checkout, one, StoredNote.of(one.state))
        matches.append(one)
    return matches


def _add_derived_uids(
    space: Workspace, batch: Batch, baseline: Baseline, entries: list[Entry], uids: dict[Entry, str]
) -> None:
    """Give each entry that is not in `uids` a uid that is derived from its category and key."""
    derived = changes.uids_of(space, batch, [(entry.category, entry.key) for entry in entries])
    taken = set(uids.values())
    for entry in entries:
        if entry not in uids:
            uid = derived[entry.category, entry.key]
            while uid in taken or _belongs_to_another(space, baseline, uid, entry):
                uid = records.derived_uid(uid, "again")  # Another note has had this key.
            uids[entry] = derived[entry.category, entry.key] = uid
            taken.add(uid)


def _adjust_for_old_checkout(space: Workspace, checkout: Checkout, one: _Match, note: StoredNote) -> None:
    """Adjust a match whose entry may come from an older git checkout or copy of the folder.

    Either mark the match as outdated, or set its base to the past version of the note that is most like the entry.
    """
    if one.there == one.here:
        one.base = one.base or one.here
        return
    history = replay.histories(space.store, [note.uid])[note.uid]
    written = sources.parse_moment(one.entry.meta.get("updated"))
    saves = (entry.fields["touched_at"] for entry in history if "touched_at" in entry.fields)
    is_earlier = any(written and written < time and hashed(time) == one.base.get("updated") for time in saves)
    if checkout.is_older(one.there, one.base) or (is_earlier and checkout.is_committed(one.there)):
        one.is_outdated = True
    elif not one.base or is_earlier or checkout.is_behind(one.base):
        seen, one.base = one.base, _closest_version(space, note, history, one.there, one.here)
        one.is_outdated = bool(seen) and not one.edited


def _belongs_to_another(space: Workspace, baseline: Baseline, uid: str, entry: Entry) -> bool:
    """Return whether `uid`, which was derived from the entry's key, already belongs to another entry's note."""
    if (note := records.get(space.store, uid)) is None or note.gone == "unmade":
        return False
    if baseline.was_exported or note.imported_from not in (None, baseline.origin):
        return note.live or baseline.was_exported
    created = sources.parse_moment(entry.meta.get("created"))
    return note.imported_from is None and note.live and created not in (None, note.created_at)


def _pair(
    uids: dict[Entry, str], there: dict[Entry, Fingerprint], known: dict[str, Fingerprint], parts: tuple[str, ...]
) -> None:
    """Match the entries that are not in `uids` to the `known` notes by comparing `parts`, and add matches to `uids`.

    A match counts only if exactly one entry and one note have those values.
    """

    def values_of(one: Fingerprint) -> tuple[str, ...] | None:
        return tuple(one[name] for name in parts) if all(name in one for name in parts) else None

    taken = set(uids.values())
    candidates = _unique_by((uid for uid in known if uid not in taken), lambda uid: values_of(known[uid]))
    for written, entry in _unique_by(
        (entry for entry in there if entry not in uids), lambda entry: values_of(there[entry])
    ).items():
        if written and written in candidates:
            uids[entry] = candidates[written]


def _unique_by(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, T]:
    """Return the items by key, leaving out any key that several items have."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return {written: group[0] for written, group in groups.items() if len(group) == 1}


def _closest_version(
    space: Workspace, note: StoredNote, history: list[merge.Entry], there: Fingerprint, here: Fingerprint
) -> Fingerprint:
    """Return the fingerprint of the note's version that is most like the entry. The newest wins a tie."""
    versions = [note._replace(fields=merge.fold(history[:end])) for end in range(len(history), 0, -1)]
    past = [
        fingerprint(devmcp_folder.round_trip(e))
        for one in versions
        for e in devmcp_folder.from_notes(space, [one]).values()
    ]
    return max([here, *past], key=lambda one: sum(one.get(part) == there.get(part) for part in here | there))


_GUIDE = """# _meta

> This folder is the project's memory, a file for each category. contextui writes it.

- To change a note, edit the text under its `### key` heading, or the comment there.
- To add one, write a new `### key` heading and text. The comment is optional.
- To delete one, remove its heading, comment and text.

`contextui import devmcp` takes your edits in. `contextui export --format devmcp` brings the folder up to date.
"""


def export(space: Workspace, folder: Path, *, force: bool) -> list[Path]:
    """Write the project's notes into a folder, and return the files that changed."""
    source, paths = Source(str(folder), folder), devmcp_folder.category_paths(folder)
    for path in (*paths.values(), folder / "_meta.md"):
        refuse_symlink(space.root, path)
    try:
        before = devmcp_folder.read_pages(source)
    except BadInput as error:
        if not force:
            raise WouldOverwrite(error.message) from None
        before = {}
    checkout = Checkout(folder, Baseline(space, folder), before)
    with space.store.snapshot():
        baseline, masked = Baseline(space, folder), space.notices.masked_secrets
        try:
            pending = _plan(space, Batch("devmcp"), baseline, checkout, before)
        except BadInput as error:
            if not force:
                raise WouldOverwrite(error.message) from None
            pending = _Plan([])
        ours = devmcp_folder.from_notes(space, _project_notes(space))
        space.notices.masked_secrets = masked
    if not force:
        _refuse_to_discard(folder, pending)
    places = {match.uid: place for place, match in enumerate(pending.matches)}
    ordered = sorted(ours, key=lambda uid: places.get(uid, len(places)))  # Entries keep their order in the files.
    files: dict[Path, str] = {}
    fingerprints: dict[str, Fingerprint] = {}
    for category, path in paths.items():
        uids = [uid for uid in ordered if ours[uid].category == category]
        text = devmcp_folder.render_page(category, [_masked(space, ours[uid]) for uid in uids], before.get(category))
        fingerprints |= dict(
            zip(uids, map(fingerprint, devmcp_folder.parse_page(source, category, text).entries), strict=True)
        )
        files[path] = text.replace("\n", "\r\n") if b"\r\n" in output.existing_content(path) else text
    if not (folder / "_meta.md").exists():
        files[folder / "_meta.md"] = _GUIDE
    changed = {path: data for path, text in files.items() if (data := text.encode()) != output.existing_content(path)}
    output.write_files(changed)
    baseline.exported(fingerprints)
    return list(changed)


def _refuse_to_discard(folder: Path, pending: _Plan) -> None:
    """Raise `WouldOverwrite` if the folder has edits that an export would lose."""
    edited = [match.entry.name for match in pending.matches if match.uid in pending.changes]
    if names := [*edited, *pending.deleted.values()]:
        problem = f"{counted(len(names), 'edit')} not yet imported"
        step = NextStep("Run {} on it first.", Action("import", "devmcp"))
    elif names := [entry.name for entry in pending.left_out]:
        problem = "entries that are empty, or were edited after their notes were deleted"
        step = NextStep("Fix or remove them.")
    else:
        return
    listed = visible_line("; ".join(names if len(names) <= 3 else [*names[:3], "…"]))

    raise WouldOverwrite(f"{folder} has {problem} ({listed}).", step)


def _masked(space: Workspace, entry: Entry) -> Entry:
    return replace(
        entry,
        key=output.masked(space, entry.key, mask_name),
        value=output.masked(space, entry.value),
        meta={name: output.masked(space, written) for name, written in entry.meta.items()},
        tags=[output.masked(space, tag, mask_name) for tag in entry.tags],
    )
