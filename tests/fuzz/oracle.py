"""What must hold whatever a parser is given."""

import json
import shutil
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from random import Random

from contextui.actions import status
from contextui.core import (
    checkpoint_restore,
    checkpoint_resume,
    checkpoints,
    conflicts,
    history,
    issue_trees,
    issues,
    loading,
    notes,
    threads,
    undo,
)
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, Conflict, NotFound
from contextui.model import documents
from contextui.model.items import Item, to_json
from contextui.recall import briefing, causes, search
from contextui.store import ingest, operations, validation
from contextui.store.database import Store
from contextui.transfer import exporter, importer
from contextui.transfer.sources import open_source
from tests.support import FakeClock

REFUSALS = (BadInput, Conflict, NotFound)
"""A `StoreError` is none: on a sound disk it is bad SQL."""


@contextmanager
def scratch(parent):
    """A folder outside git, with a store beside it."""
    folder = Path(tempfile.mkdtemp(dir=parent), "shop")
    folder.mkdir()
    (folder / "README").write_text("A project.\nWith two lines.\n")
    with closing(Store(folder.with_name("store"), clock=FakeClock(), random=Random(2))) as store:
        store.run("PRAGMA synchronous = OFF")
        yield Workspace(store, folder, actor="developer")
    shutil.rmtree(folder.parent)


def tables(space):
    return [space.store.run(f"SELECT * FROM {table}") for table in ("operation", "change", "record", "link", "folder")]


def attempt(space, work):
    """The result; or None, if it was refused in printable words and changed nothing."""
    before = tables(space)
    try:
        result = work()
    except REFUSALS as refusal:
        assert len(str(refusal)) < 2000
        assert tables(space) == before
        return None
    return result


def printed(value):
    return json.dumps(to_json(value), ensure_ascii=False, allow_nan=False).encode()


def check_import(space, format, path):
    """Returns the report, or None for a refusal."""

    def run(**options):
        return importer.run(space, format, open_source(str(path)), **options)

    before = tables(space)
    preview = attempt(space, lambda: run(dry_run=True))
    assert tables(space) == before
    report = attempt(space, run)
    assert (preview and (preview.created, preview.updated)) == (report and (report.created, report.updated))
    if report:
        printed(report)
        before, again = tables(space), run()
        assert (again.created, again.updated) == (0, 0), again
        assert tables(space) == before, tables(space)[1][len(before[1]) :]
        check_usable(space)
        if (report.created or report.updated) and attempt(space, lambda: undo.undo(space)):
            run()
            check_usable(space)
    return report


def check_usable(space):
    """All that is there can be read, exported, accepted by another store, and taken back."""
    for project in space.store.column("SELECT DISTINCT project FROM operation"):
        sent = operations.read(space.store, operations.all_numbers(space.store, project))
        with scratch(space.root) as other:
            ingest.apply_operations(other.store, project, [validation.checked(operation) for operation in sent])
        _read_everything(space if project == space.project else space.for_project(project))
    if space.project:
        for format in exporter.FORMATS:
            attempt(space, lambda: exporter.write(space, format, force=True))  # noqa: B023
    if attempt(space, lambda: undo.undo(space)):
        printed(briefing.brief(space))
        attempt(space, lambda: undo.redo(space))


def _read_everything(space):
    uids = space.store.column("SELECT uid FROM record WHERE project = ? AND gone IS NULL", [space.project])
    items = loading.load_all(space, Item, uids)
    printed([items, [documents.markdown(item) for item in items], issue_trees.roots(space), status.status(space)])
    printed([notes.listing(space), threads.listing(space), issues.ready(space), issues.board(space)])
    printed([briefing.brief(space), search.search(space, "five form pay").hits, conflicts.listing(space)])
    for operation in history.log(space):
        printed([operation, history.changes(space, operation)])
    for item in items:
        with suppress(*REFUSALS):
            if item.record == "checkpoint":
                printed([checkpoint_resume.resume(space, item.uid), checkpoints.diff(space, item.uid)])
                printed(checkpoint_restore.restore(space, item.uid, dry_run=True))
            elif item.record == "note" and item.caused_by:
                printed(causes.chain(space, item))
