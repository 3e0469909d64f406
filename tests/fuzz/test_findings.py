"""Regression tests for bugs found by fuzzing. The long inputs once took minutes."""

import json

import pytest

from contextui import BadInput, Conflict, StoreError, clock
from contextui.actions import transfer
from contextui.setup.config_files import UnusableFile
from contextui.setup.jsonc import Document
from contextui.store import ingest, operations, records
from contextui.sync import remotes
from contextui.transfer.formats import backlog, markdown_export, markdown_text
from contextui.transfer.pipeline.links import Chains
from tests.fuzz import seeds
from tests.fuzz.mutations import Raw
from tests.fuzz.oracle import check_import, scratch, tables
from tests.fuzz.sources import write_files, write_rows, write_tables
from tests.importing.rows import bead, counts
from tests.importing.stores import reasons, run_import
from tests.support import purge

LONG = 300_000


@pytest.fixture
def there(tmp_path):
    with scratch(tmp_path) as memory:
        yield memory


def test_an_edit_that_leaves_the_sources_time_alone_is_imported_once(there):
    for text in ("Five", "Six"):
        folder = write_files(there.root / "notes", {"retry.md": f"---\nmodified: 2026-01-02\n---\n{text}"})
        report = check_import(there, "markdown", folder)
    assert counts(report) == (0, 1, 0)


@pytest.mark.parametrize("change", [{"branch": "x" * 2000}, {"hours": float("inf")}, {"id": "\udcff"}])
def test_an_import_stores_nothing_that_another_store_would_refuse(there, change):
    source = {
        "sessions": [{"id": "s", "name": "Pay"} | change],
        "context_items": [{"session_id": "s", "key": "k", "value": "v"}],
    }
    assert check_import(there, "savecontext", write_tables(there.root, source)).created == 2


@pytest.mark.parametrize("path", ["", "/a\0b"])
def test_a_project_without_a_folder_or_records_is_not_made_again_by_each_import(there, path):
    source = seeds.TABLES["savecontext"] | {"projects": [{"name": "Empty", "project_path": path}]}
    assert check_import(there, "savecontext", write_tables(there.root, source)).created == 11


def test_deep_metadata_is_refused_in_a_save_and_cut_in_an_import(there):
    deep = "[" * 400 + "]" * 400
    with pytest.raises(BadInput, match="nested over 50 deep"):
        there.save("Deep", metadata={"a": json.loads(deep)})
    report = check_import(there, "beads", write_rows(there.root, [bead("s-1", extra=Raw(deep))]))
    assert (report.created, reasons(report.mapped)) == (1, {"value nested over 50 deep → null": 1})


def test_an_entitys_own_field_of_relations_is_kept_beside_its_relations(there):
    check_import(there, "mcp-memory", write_rows(there.root, seeds.ROWS["mcp-memory"]))
    assert there.notes("key:retry")[0].metadata["relations"] == [1, {"type": "supersedes", "to": "Delay"}]


@pytest.mark.parametrize(
    ("written", "read"),
    [('"\\U99999999"', ['"\\U99999999"']), ("[&a x, *a, *a]", ["x"]), ("[" * 2000, ["[" * 2000])],
    ids=["no character", "aliases", "brackets"],
)
def test_front_matter_that_yaml_stumbles_over(written, read):
    assert markdown_text.split_front_matter(f"---\ntags: {written}\n---\n")[0] == {"tags": read}


@pytest.mark.parametrize(
    ("format", "name", "opening", "piece"),
    [
        ("markdown", "a.md", "[[", "a"),
        ("backlog", "tasks/task-1 - A.md", "---\nid: task-1\n---\n## a", " "),
        ("devmcp", "_session_log.md", "|", " "),
    ],
)
def test_a_long_run_in_a_line(there, format, name, opening, piece):
    files = seeds.FILES[format] | {name: opening + piece * LONG + "!\n"}
    assert run_import(there, format, write_files(there.root / "source", files)).created > 1


def test_many_comments_or_headings_that_never_end():
    text = "created: today\n---\nx\n" * (LONG // 10) + "!"
    assert backlog._take_comments(text) == (text, [])
    assert markdown_export.demote_headings("# a\n" * LONG, 1) == "## a\n" * LONG
    for piece in ("/* ", '\\"'):
        with pytest.raises(UnusableFile):
            Document(piece * LONG)


def test_a_long_chain_is_walked_once_and_a_stored_cycle_ends():
    chains = Chains()
    assert all(chains.join(number + 1, number) for number in range(1, LONG // 3))
    assert not chains.join(1, LONG // 3)
    assert Chains(["new"], {"a": "b", "b": "a"}.get).join("new", "a")


def test_a_filter_too_large_for_sql_is_refused_by_name(there):
    with pytest.raises(BadInput, match="at most 2,000 values"):
        there.notes("tag:" + ",".join(map(str, range(40_000))))


@pytest.mark.parametrize(
    ("record", "change", "complaint"),
    [
        ("note", {"record": "poem"}, "not a type of record"),
        ("note", {"kind": "poem"}, "no note's kind"),
        ("note", {"body": None}, "no body"),
        ("issue", {"record": "note"}, "no body"),
        ("issue", {"status": None}, "no status"),
        ("issue", {"key": "retry"}, "no issue has key"),
        ("issue", {"parent": "note"}, "of the type note, not issue"),
        ("checkpoint", {"drafted_decisions": [["issue", ""]]}, "of the type issue, not note"),
    ],
)
def test_a_change_that_does_not_suit_its_record_is_refused(memory, there, record, change, complaint):
    uids = {"note": memory.save("Five").uid, "issue": memory.create_issue("Form").uid}
    uids["checkpoint"] = memory.create_checkpoint("start").uid
    rows = [json.loads(line) for line in transfer.export_text(memory.space, "contextui").splitlines()]
    (fields,) = (one["fields"] for row in rows[1:] for one in row["changes"] if one["record"] == uids[record])
    fields |= change
    if "parent" in change:
        fields["parent"] = uids["note"]
    if "drafted_decisions" in change:
        fields["drafted_decisions"] = [[uids["issue"], ""]]
    before = tables(there)
    with pytest.raises(Conflict, match=complaint):
        run_import(there, "contextui", write_rows(there.root, rows))
    assert tables(there) == before


def test_redoing_an_import_does_not_bring_back_a_parent_that_never_arrived(memory, there):
    child = memory.create_issue("Card", parent=memory.create_issue("Form").id)
    rows = [json.loads(line) for line in transfer.export_text(memory.space, "contextui").splitlines()]
    rows[2]["changes"] = []
    run_import(there, "contextui", write_rows(there.root, rows))
    there.undo()
    there.redo()
    assert records.get(there.store, child.uid).parent is None


def test_a_list_of_remotes_with_a_wrong_type_is_named(there):
    (there.store.home / "remotes.json").write_text('{"project": [{"name": "origin", "url": 1}]}')
    with pytest.raises(StoreError, match=r"remotes\.json"):
        remotes.listing(there.space)


def test_a_tiny_lifetime_is_read_back_and_a_long_mistake_is_not_echoed():
    assert clock.exact_lifetime(clock.parse_lifetime("0.00001s")) == "0.00001s"
    with pytest.raises(BadInput) as refusal:
        clock.parse_duration("9" * LONG)
    assert len(str(refusal.value)) < 200


def test_a_tree_too_deep_to_walk_is_refused(memory, there):
    memory.create_issue("Top")
    *earlier, last = operations.read(memory.store, operations.all_numbers(memory.store, memory.project))
    (making,) = last["changes"]
    last["changes"] = [
        making | {"record": f"{n:032x}", "fields": making["fields"] | {"handle": f"S-{n}", "parent": f"{n + 1:032x}"}}
        for n in range(1200)
    ]
    with pytest.raises(Conflict, match="over 100 deep"):
        ingest.apply_operations(there.store, memory.project, [*earlier, last])


def test_a_purged_record_is_purged_before_its_purge_arrives(memory, there):
    purge(memory, memory.save("Secret").id)
    *earlier, last = operations.read(memory.store, operations.all_numbers(memory.store, memory.project))
    there.space.attach(memory.project)
    for batch in (earlier, [last]):
        ingest.apply_operations(there.store, memory.project, batch)
        assert not there.notes() and there.status().notes.live == 0
