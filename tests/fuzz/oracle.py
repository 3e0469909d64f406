"""Checks that must pass whatever input a parser is given."""

import json
import shutil
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from random import Random

from contextui import BadInput, Conflict, Item, NotFound, to_json
from contextui.actions import history, issues, plans, records
from contextui.actions.transfer import EXPORT_FORMATS
from contextui.model import documents
from contextui.store import ingest, operations, validation
from contextui.store.database import Store
from tests.support import FakeClock, Memory, skipping_git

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
        with skipping_git(folder):
            yield Memory(store, folder, actor="developer")
    shutil.rmtree(folder.parent)


def tables(memory):
    return [memory.store.run(f"SELECT * FROM {table}") for table in ("operation", "change", "record", "link", "folder")]


def attempt(memory, work):
    """Return the result, or None after checking that a refusal is printable and changed nothing."""
    before = tables(memory)
    try:
        result = work()
    except REFUSALS as refusal:
        assert len(str(refusal)) < 2000
        assert tables(memory) == before
        return None
    return result


def printed(value):
    return json.dumps(to_json(value), ensure_ascii=False, allow_nan=False).encode()


def check_import(memory, format, path):
    """Returns the report, or None for a refusal."""

    def run(**options):
        return memory.import_data(format, path, **options)

    before = tables(memory)
    preview = attempt(memory, lambda: run(dry_run=True))
    assert tables(memory) == before
    report = attempt(memory, run)
    assert (preview and (preview.created, preview.updated)) == (report and (report.created, report.updated))
    if report:
        printed(report)
        before, again = tables(memory), run()
        assert (again.created, again.updated) == (0, 0), again
        assert tables(memory) == before, tables(memory)[1][len(before[1]) :]
        check_usable(memory)
        if (report.created or report.updated) and attempt(memory, lambda: memory.undo()):
            run()
            check_usable(memory)
    return report


def check_usable(memory):
    """Check that every record can be read, exported, accepted by another store, and undone."""
    for project in memory.store.column("SELECT DISTINCT project FROM operation"):
        sent = operations.read(memory.store, operations.all_numbers(memory.store, project))
        with scratch(memory.root) as other:
            ingest.apply_operations(other.store, project, [validation.checked(operation) for operation in sent])
        _read_everything(memory if project == memory.project else Memory.of(memory.space.for_project(project)))
    if memory.project:
        for format in EXPORT_FORMATS:
            attempt(memory, lambda: memory.export(format, force=True))  # noqa: B023
    if attempt(memory, lambda: memory.undo()):
        printed(memory.brief())
        attempt(memory, lambda: memory.redo())


def _read_everything(memory):
    uids = memory.store.column("SELECT uid FROM record WHERE project = ? AND gone IS NULL", [memory.project])
    items = records.load_all(memory.space, Item, uids)
    printed([items, [documents.markdown(item) for item in items], plans.roots(memory.space), memory.status()])
    printed([memory.notes(), memory.threads(), memory.ready(), issues.board(memory.space)])
    printed([memory.brief(), memory.search("five form pay"), memory.conflicts()])
    for operation in memory.log():
        printed([operation, history.changes(memory.space, operation)])
    for item in items:
        with suppress(*REFUSALS):
            if item.record == "checkpoint":
                printed([memory.resume(item.uid), memory.diff(item.uid)])
                printed(memory.restore(item.uid, dry_run=True))
            elif item.record == "note" and item.caused_by:
                printed(memory.chain(item))
