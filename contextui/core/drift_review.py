"""Reviewing drifted notes: what has changed under each, and confirming that one still holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from contextui.core import citations, cited_files, loading, references, scopes
from contextui.core.cited_files import Version
from contextui.core.drift import check, flagged
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace
from contextui.model.citations import Verdict, format_target
from contextui.model.items import SPREAD, Item, Note
from contextui.store import conditions, drift_queries, models, records
from contextui.store.models import Record

_MOST_LINES, _LONGEST_LINE = 200, 300


@dataclass(frozen=True)
class Change:
    """What has happened to one citation."""

    cited: str
    """Its path and lines when the note last accepted it."""
    now: str | None
    change: str
    """`changed`, `removed` for lines or `deleted` for their file."""
    diff: list[str]
    """The hunks of a unified diff, with the file's own line numbers."""
    remark: str | None
    """Why the diff is missing or partial."""

    @property
    def heading(self) -> str:
        if self.now is None:
            return f"{self.cited} was {self.change}"
        return f"{self.now} has changed" + (f" (it was {self.cited})" if self.now != self.cited else "")


@dataclass(frozen=True)
class Drifted:
    note: Note = field(metadata=SPREAD)
    drift: list[Change]


def listing(space: Workspace, *, thorough: bool = True) -> Listing[Note]:
    """The current notes that have drifted, newest first."""
    uids = {one.note for one in flagged(space, check(space, thorough=thorough))}
    return Listing.of(
        space, Note, conditions.is_current_note(space, scopes.hidden_rows(space)) & Record.uid.in_(models.each(uids))
    )


def show(space: Workspace, reference: str) -> Drifted:
    uid = references.resolve(space, reference, "note", fragment=True).uid
    check(space, [uid], thorough=True)
    return with_changes(space, [loading.load(space, Note, uid)])[0]


def with_changes(space: Workspace, notes: Sequence[Note]) -> list[Drifted]:
    found = changes(space, notes)
    return [Drifted(note, found.get(note.uid, [])) for note in notes]


def changes(space: Workspace, items: Sequence[Item]) -> dict[str, list[Change]]:
    """By uid, for those that are drifted notes."""
    uids = [item.uid for item in items if isinstance(item, Note) and item.drifted]
    values = {note.uid: note.members("cites") for note in records.where(space.store, "uid", *uids)}
    cases = [
        (verdict, known[0])
        for verdict in sorted(flagged(space, check(space, uids)), key=lambda verdict: verdict.place)
        if (known := cited_files.accepted_versions(values[verdict.note].get(verdict.citation)))
    ]
    old = cited_files.old_files(space, (version for _, version in cases))
    found: dict[str, list[Change]] = {}
    for verdict, version in cases:
        cited = format_target(version.path, version.first, version.last)
        now = verdict.place if verdict.change == "changed" else None
        diff, remark = _difference(space, verdict, version, old.get(version.blob))
        found.setdefault(verdict.note, []).append(Change(cited, now, verdict.change or "", diff, remark))
    return found


def confirm(space: Workspace, targets: Sequence[str]) -> list[Note]:
    """Accept the cited code as it is now. What was accepted before stays so, as other worktrees may still have it."""
    uids = [note.uid for note in references.resolve_all(space, targets, "note")]
    originals: cited_files.Originals = {}
    differing = [verdict for verdict in check(space, uids, thorough=True) if verdict.change]
    present = {
        (verdict.note, verdict.citation): citations.current_version(space, verdict, originals) for verdict in differing
    }
    with space.action("confirm") as action:
        drift_queries.save_originals(space.store, originals)
        for note in references.resolve_all(space, uids, "note"):
            change = {
                f"cites:{target}": _accepting(value, present[note.uid, target])
                for target, value in note.members("cites").items()
                if (note.uid, target) in present and isinstance(value, dict)
            }
            action.update(note.uid, change)
            if not change:
                space.notices.add(f"{references.mention(note)} cites nothing that has changed.")
    return loading.load_all(space, Note, uids)


def surviving_files(space: Workspace, note: Note) -> list[str]:
    """What a note that replaces this one should cite."""
    gone = {verdict.place for verdict in check(space, [note.uid]) if verdict.change in ("removed", "deleted")}
    return [cited for cited in note.files if cited not in gone]


def _accepting(value: dict[str, Any], version: Version | None) -> dict[str, Any]:
    if version is None:
        return value | {"absent": True}
    # Diffs are against the newest, so the others need no text.
    earlier = [{name: part for name, part in one.items() if name != "excerpt"} for one in value["versions"]]
    return value | {"versions": [version.stored(), *earlier]}


def _difference(
    space: Workspace, verdict: Verdict, version: Version, old: list[str] | None
) -> tuple[list[str], str | None]:
    if version.owner or cited_files.holds_secrets(space.root, verdict.path):
        return [], "The file is ignored by git or may hold secrets, so its text is not kept."
    content = cited_files.read(space.root, verdict.path) if verdict.change == "changed" else None
    if not version.blob or (content and not content.is_text):
        return [], "The file is binary, or too large to compare line by line."
    if old is None:
        return [], "Its earlier text is neither on this machine nor in this clone."
    old_start, new_start = (version.first or 1) - 1, (verdict.first or 1) - 1
    before = old[old_start : version.last]
    after = content.shown[new_start : verdict.last] if content else []
    diff = _hunks(before, after, old_start, new_start)
    if len(diff) > _MOST_LINES:
        return diff[:_MOST_LINES], f"The diff goes on for {len(diff) - _MOST_LINES:,} more lines."
    return diff, None if diff else "Only a masked secret differs."


def _hunks(before: list[str], after: list[str], old_start: int, new_start: int) -> list[str]:
    from difflib import SequenceMatcher

    diff = []
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes(3):
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = group[0], group[-1]
        sides = (old_start + old_from, old_to - old_from), (new_start + new_from, new_to - new_from)
        diff.append("@@ -{} +{} @@".format(*(f"{start + bool(count)},{count}" for start, count in sides)))
        for tag, a, b, c, d in group:
            diff += [("-" if tag != "equal" else " ") + line for line in before[a:b]]
            diff += ["+" + line for line in after[c:d] if tag != "equal"]
    return [line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "…" for line in diff]
