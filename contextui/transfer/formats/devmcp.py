"""devmcp-context's `ai-context/` folder, which is both imported and exported."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from contextui.clock import NEVER
from contextui.core import deletion, usage
from contextui.core.cleaning import with_tags
from contextui.core.devmcp_categories import CATEGORIES, category_of
from contextui.core.folders import refuse_symlink
from contextui.core.secrets import mask_name
from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, NextStep
from contextui.model.records import Fields, StoredNote, StoredRecord
from contextui.model.vocabulary import MAX_TITLE_LENGTH, Progress
from contextui.store import conditions, handles, merge, records, replay, transfer_queries, validation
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
from contextui.transfer.pipeline.batch import OVERWRITTEN, Batch
from contextui.transfer.pipeline.links import stored_chains
from contextui.transfer.report import Place, Report, tracked
from contextui.transfer.sources import Source


def discover(root: Path, home: Path) -> list[Path]:
    return [root / FOLDER] if any((root / FOLDER / f"{name}.md").is_file() for name in CATEGORIES) else []


_STORED_AS = {"value": "body", "updated": "touched_at", "category": "kind"}


@dataclass
class _Plan:
    matches: "list[_Match]"
    changes: dict[str, Fields] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    """Uids that the folder had and has no more."""
    deleted: dict[str, str] = field(default_factory=dict)
    """Those of them whose notes go, with their names."""
    left_out: list[Entry] = field(default_factory=list)
    """Entries whose text no note gets."""


def run(space: Workspace, source: Source, *, dry_run: bool, progress: Progress | None) -> Report:
    folder, batch = devmcp_folder.folder_of(source), Batch("devmcp")
    assert folder.path
    if not (found := devmcp_folder.read_pages(folder)):
        raise BadInput(f"{folder.name} holds none of devmcp's files, such as project.md. Name its ai-context folder.")
    _report_non_entries(batch, folder, found)
    sessions = devmcp_folder.read_session_log(folder, batch)
    checkout = Checkout(folder.path, Baseline(space, folder.path), found)
    if dry_run or not (space.project or any(page.entries for page in found.values())):
        done = _plan(space, batch, Baseline(space, folder.path), checkout, found, progress)
    else:
        with space.action(transfer_queries.IMPORT_VERB) as action:
            baseline = Baseline(space, folder.path)
            done = _plan(space, batch, baseline, checkout, found, progress)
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


def _plan(
    space: Workspace,
    batch: Batch,
    baseline: Baseline,
    checkout: Checkout,
    found: dict[str, Page],
    progress: Progress | None = None,
) -> _Plan:
    listed = [entry for page in found.values() for entry in page.entries]
    done = _Plan(_match_entries(space, batch, baseline, checkout, listed))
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
    _resolve_keys(space, batch, done)
    _resolve_successors(space, batch, done)
    for match in done.matches:
        if match.state and not match.is_new and match.uid in done.changes:
            change = done.changes.pop(match.uid)
            if change := {name: value for name, value in change.items() if match.state.get(name) != value}:
                done.changes[match.uid] = change
    return done


def _report_non_entries(batch: Batch, folder: Source, found: dict[str, Page]) -> None:
    assert folder.path
    for category, page in found.items():
        if line := page.loose_line:
            batch.skipped.add("text above the first entry; give it a `### key` heading", Place(line, f"{category}.md"))
        for entry in () if page.is_ours else page.entries:
            if "\n### " in entry.value:
                batch.mapped.add("heading without a meta comment → part of the entry above", entry)
    for path in sorted(folder.path.glob("*.md")):
        if path.name != devmcp_folder.SESSION_LOG and path.stem.lower() not in (*CATEGORIES, "_meta"):
            batch.skipped.add("file that is no category", Place(0, path.name))


def _refuse_cut(match: "_Match", page: Page) -> None:
    """A file that stops in the middle of a note would shorten that, and delete those that followed."""
    entry, body = match.entry, match.state and match.state.get("body", "").strip()
    is_at_the_end = entry is page.entries[-1] and not page.ends_its_line
    is_shortened = body and body != entry.value and body.startswith(entry.value)
    if is_at_the_end and is_shortened and "value" in match.edited:
        problem = "The file stops in the middle of this note. Copy it again or, if you shortened it, end the line."
        raise Source(f"{entry.category}.md", None).error(entry.line, problem)


def _change(space: Workspace, batch: Batch, match: "_Match") -> Fields | None:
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
    space: Workspace, batch: Batch, baseline: Baseline, checkout: Checkout, found: dict[str, Page], done: _Plan
) -> None:
    """Only from a folder that we keep, and from a file that is there: a lost file is no wish to forget.

    Nor is an entry that this checkout never had.
    """
    present = {match.uid for match in done.matches}
    missing = [uid for uid, one in baseline.prints.items() if uid not in present and one["category"] in found]
    done.removed = [uid for uid in missing if not checkout.is_behind(baseline.prints[uid])]
    notes = [note for note in records.where(space.store, "uid", *missing) if note.live]
    for uid, entry in devmcp_folder.from_notes(space, notes).items() if baseline.was_exported else ():
        if checkout.is_behind(baseline.prints[uid]):
            batch.skipped.add("never committed in this checkout; the note stays", entry)
        elif fingerprint(devmcp_folder.round_trip(entry))["value"] != baseline.prints[uid].get("value"):
            batch.skipped.add("removed there but rewritten here; the note stays", entry)
        else:
            done.deleted[uid] = entry.name
            batch.mapped.add("removed from the folder → deleted", entry)


def _resolve_keys(space: Workspace, batch: Batch, done: _Plan) -> None:
    """Within a category, a note that is here keeps its key."""
    moving = [match for match in done.matches if done.changes.get(match.uid, {}).keys() & {"key", "kind"}]
    leaving = {match.uid for match in moving} | done.deleted.keys()
    staying = [note for note in _project_notes(space) if note.uid not in leaving] if moving else []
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


def _resolve_successors(space: Workspace, batch: Batch, done: _Plan) -> None:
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


def _write(space: Workspace, action: Transaction, done: _Plan, progress: Progress | None) -> None:
    for match in tracked([match for match in done.matches if match.uid in done.changes], "Writing", progress):
        if match.state:
            action.update(match.uid, done.changes[match.uid])
        else:
            handle = handles.new_handle(space.store, match.uid)
            action.create(match.uid, {"record": "note", "handle": handle, **done.changes[match.uid]})
    if done.deleted:
        deletion.soft_delete(space, action, list(done.deleted))


T = TypeVar("T")

_MATCH_BY = (
    ("category", "key", "created"),
    ("category", "key"),
    ("created", "updated", "value"),
    ("created", "updated"),
)
"""Surest first. The times find an entry that was renamed or moved to another file."""


@dataclass
class _Match:
    entry: Entry
    uid: str
    state: StoredRecord | None
    there: Fingerprint
    base: Fingerprint
    here: Fingerprint
    is_outdated: bool = False
    """The entry is an older version than the one that the store last saw in the folder."""

    @property
    def is_new(self) -> bool:
        """Also if its import was undone. A note whose save was undone is as good as deleted."""
        return self.state is None or (self.state.get("gone") == "unmade" and self.state.get("actor") == "devmcp")

    @property
    def edited(self) -> set[str]:
        """The parts that changed in the folder, and that the note does not have so already."""
        parts = (self.there.keys() | self.base.keys()) - {"created"}
        return {part for part in parts if self.there.get(part) not in (self.base.get(part), self.here.get(part))}


def _project_notes(space: Workspace) -> list[StoredNote]:
    """Return the notes that belong in the folder. Those of a session or a context branch do not."""
    return StoredNote.among(records.where(space.store, "uid", *transfer_queries.project_wide_notes(space)))


def _match_entries(
    space: Workspace, batch: Batch, baseline: Baseline, checkout: Checkout, found: list[Entry]
) -> list[_Match]:
    there = {entry: fingerprint(entry) for entry in found}
    ours = devmcp_folder.from_notes(space, _project_notes(space))
    here = {uid: fingerprint(devmcp_folder.round_trip(entry)) for uid, entry in ours.items()}
    uids: dict[Entry, str] = {}
    for signs in _MATCH_BY:
        _pair(uids, there, baseline.prints, signs)
    # In a folder that is new to this store, only the time of its making tells our note from a namesake.
    for signs in (_MATCH_BY[0], _MATCH_BY[2], ("category", "key", "value"), _MATCH_BY[3]):
        _pair(uids, there, {uid: one for uid, one in here.items() if uid not in baseline.prints}, signs)
    derived_uids = changes.uids_of(space, batch, [(entry.category, entry.key) for entry in found])
    taken = set(uids.values())
    for entry in found:
        if entry not in uids:
            uid = derived_uids[entry.category, entry.key]
            while uid in taken or _belongs_to_another(space, baseline, uid, entry):
                uid = handles.derived_uid(uid, "again")  # The key has been another note's.
            uids[entry] = derived_uids[entry.category, entry.key] = uid
            taken.add(uids[entry])
    states = {state.uid: state for state in records.where(space.store, "uid", *uids.values())}
    matches = []
    for entry in found:
        uid = uids[entry]
        one = _Match(entry, uid, states.get(uid), there[entry], baseline.prints.get(uid, {}), here.get(uid, {}))
        if one.state and one.here and one.there != one.base:
            _allow_for_age(space, checkout, one, one.state)
        matches.append(one)
    return matches


def _allow_for_age(space: Workspace, checkout: Checkout, one: _Match, note: StoredRecord) -> None:
    """An entry of an older checkout or copy has only the edits that set it apart from the note as it was then."""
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
        seen, one.base = one.base, _when_written(space, note, history, one.there, one.here)
        one.is_outdated = bool(seen) and not one.edited


def _belongs_to_another(space: Workspace, baseline: Baseline, uid: str, entry: Entry) -> bool:
    """Whether the uid that an unmatched entry's key gives belongs to another entry, of this folder or another."""
    if (note := records.get(space.store, uid)) is None or note.get("gone") == "unmade":
        return False
    if baseline.was_exported or note.get(origins.ORIGIN, baseline.origin) != baseline.origin:
        return note.live or baseline.was_exported
    created = sources.parse_moment(entry.meta.get("created"))
    return origins.ORIGIN not in note.fields and note.live and created not in (None, note.get("created_at"))


def _pair(
    uids: dict[Entry, str], there: dict[Entry, Fingerprint], known: dict[str, Fingerprint], signs: tuple[str, ...]
) -> None:
    """Pair those that are alone in having the same signs."""

    def sign(one: Fingerprint) -> tuple[str, ...] | None:
        return tuple(one[name] for name in signs) if all(name in one for name in signs) else None

    taken = set(uids.values())
    candidates = _unique_by((uid for uid in known if uid not in taken), lambda uid: sign(known[uid]))
    for said, entry in _unique_by(
        (entry for entry in there if entry not in uids), lambda entry: sign(there[entry])
    ).items():
        if said and said in candidates:
            uids[entry] = candidates[said]


def _unique_by(things: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, T]:
    groups: dict[Hashable, list[T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return {said: group[0] for said, group in groups.items() if len(group) == 1}


def _when_written(
    space: Workspace, note: StoredRecord, history: list[merge.Entry], there: Fingerprint, here: Fingerprint
) -> Fingerprint:
    """The version of the note that the entry is most like, the newest of equals."""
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
    """Returns the files that changed."""
    source, paths = Source(str(folder), folder), devmcp_folder.category_paths(folder)
    for path in (*paths.values(), folder / "_meta.md"):
        refuse_symlink(space.root, path)
    try:
        before = devmcp_folder.read_pages(source)
    except BadInput as error:
        if not force:
            raise WouldOverwrite(str(error)) from None
        before = {}
    checkout = Checkout(folder, Baseline(space, folder), before)
    with output.snapshot(space):
        baseline, masked = Baseline(space, folder), space.notices.masked_secrets
        try:
            pending = _plan(space, Batch("devmcp"), baseline, checkout, before)
        except BadInput as error:
            if not force:
                raise WouldOverwrite(str(error)) from None
            pending = _Plan([])
        ours = devmcp_folder.from_notes(space, _project_notes(space))
        space.notices.masked_secrets = masked
    if not force:
        _refuse_to_discard(folder, pending)
    places = {match.uid: place for place, match in enumerate(pending.matches)}
    ordered = sorted(ours, key=lambda uid: places.get(uid, len(places)))
    files: dict[Path, str] = {}
    prints: dict[str, Fingerprint] = {}
    for category, path in paths.items():
        uids = [uid for uid in ordered if ours[uid].category == category]
        text = devmcp_folder.render_page(category, [_masked(space, ours[uid]) for uid in uids], before.get(category))
        prints |= dict(
            zip(uids, map(fingerprint, devmcp_folder.parse_page(source, category, text).entries), strict=True)
        )
        files[path] = text.replace("\n", "\r\n") if b"\r\n" in output.existing_content(path) else text
    if not (folder / "_meta.md").exists():
        files[folder / "_meta.md"] = _GUIDE
    changed = {path: data for path, text in files.items() if (data := text.encode()) != output.existing_content(path)}
    output.write_files(changed)
    baseline.exported(prints)
    return list(changed)


def _refuse_to_discard(folder: Path, pending: _Plan) -> None:
    edited = [match.entry.name for match in pending.matches if match.uid in pending.changes]
    if names := [*edited, *pending.deleted.values()]:
        problem = f"{counted(len(names), 'edit')} not yet imported"
        step = NextStep("Run {} on it first.", Action("import", "devmcp"))
    elif names := [entry.name for entry in pending.left_out]:
        problem = "entries that are empty, or were edited after their notes were deleted"
        step = NextStep("Mend or remove them.")
    else:
        return
    listed = visible_line("; ".join(names[:3])) + "; …" * (len(names) > 3)
    raise WouldOverwrite(f"{folder} has {problem} ({listed}).", step)


def _masked(space: Workspace, entry: Entry) -> Entry:
    return replace(
        entry,
        key=output.masked(space, entry.key, mask_name),
        value=output.masked(space, entry.value),
        meta={name: output.masked(space, said) for name, said in entry.meta.items()},
        tags=[output.masked(space, tag, mask_name) for tag in entry.tags],
    )
