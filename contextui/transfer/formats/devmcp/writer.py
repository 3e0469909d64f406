"""Exporting a project's notes into a folder that people edit."""

from dataclasses import replace
from pathlib import Path

from contextui.core.folders import refuse_symlink
from contextui.core.secrets import mask_name
from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, NextStep
from contextui.text import counted, visible_line
from contextui.transfer import outgoing
from contextui.transfer.formats.devmcp import entries, matching, merging, pages
from contextui.transfer.formats.devmcp.baseline import Baseline, Print, print_of
from contextui.transfer.formats.devmcp.checkout import Checkout
from contextui.transfer.formats.devmcp.pages import Entry
from contextui.transfer.intake.incoming import Batch
from contextui.transfer.outgoing import WouldOverwrite
from contextui.transfer.reading import Source

_GUIDE = """# _meta

> This folder is the project's memory, a file for each category. contextui writes it.

- To change a note, edit the text under its `### key` heading, or the comment there.
- To add one, write a new `### key` heading and text. The comment is optional.
- To delete one, remove its heading, comment and text.

`contextui import devmcp` takes your edits in. `contextui export --format devmcp` brings the folder up to date.
"""


def write(space: Workspace, folder: Path, *, force: bool) -> list[Path]:
    """Returns the files that changed."""
    source, paths = Source(str(folder), folder), pages.paths(folder)
    for path in (*paths.values(), folder / "_meta.md"):
        refuse_symlink(space.root, path)
    try:
        before = pages.read_all(source)
    except BadInput as error:
        if not force:
            raise WouldOverwrite(str(error)) from None
        before = {}
    checkout = Checkout(folder, Baseline(space, folder), before)
    with outgoing.one_state(space):
        baseline, masked = Baseline(space, folder), space.notices.masked_secrets
        try:
            pending = merging.plan(space, Batch("devmcp"), baseline, checkout, before)
        except BadInput as error:
            if not force:
                raise WouldOverwrite(str(error)) from None
            pending = merging.Plan([])
        ours = entries.of_notes(space, matching.project_notes(space))
        space.notices.masked_secrets = masked
    if not force:
        _refuse_to_discard(folder, pending)
    places = {match.uid: place for place, match in enumerate(pending.matches)}
    ordered = sorted(ours, key=lambda uid: places.get(uid, len(places)))
    files: dict[Path, str] = {}
    prints: dict[str, Print] = {}
    for category, path in paths.items():
        uids = [uid for uid in ordered if ours[uid].category == category]
        text = pages.render(category, [_masked(space, ours[uid]) for uid in uids], before.get(category))
        prints |= dict(zip(uids, map(print_of, pages.parse(source, category, text).entries), strict=True))
        files[path] = text.replace("\n", "\r\n") if b"\r\n" in outgoing.content(path) else text
    if not (folder / "_meta.md").exists():
        files[folder / "_meta.md"] = _GUIDE
    changed = {path: data for path, text in files.items() if (data := text.encode()) != outgoing.content(path)}
    outgoing.write_files(changed)
    baseline.exported(prints)
    return list(changed)


def _refuse_to_discard(folder: Path, pending: merging.Plan) -> None:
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
        key=outgoing.masked(space, entry.key, mask_name),
        value=outgoing.masked(space, entry.value),
        meta={name: outgoing.masked(space, said) for name, said in entry.meta.items()},
        tags=[outgoing.masked(space, tag, mask_name) for tag in entry.tags],
    )
