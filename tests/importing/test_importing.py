"""The rules that every format shares, on a first import."""

import pytest

from contextui import BadInput, to_json
from contextui.actions import issues
from contextui.core import constraints
from contextui.store import records
from contextui.store.database import Store
from tests.importing.rows import bead, counts, ids_by_reason, memory_row, shown
from tests.support import Memory, make_repository

TOKEN = "ghp_" + "a1B2" * 9


def test_a_dry_run_reports_the_same_and_writes_nothing(memory, run_import, repo):
    rows = [bead("x-1", ("blocks", "x-2")), bead("x-2", ("blocks", "x-1"), status="hooked"), memory_row("k", "v")]
    preview = to_json(run_import(*rows, dry_run=True))

    assert memory.store.value("SELECT count(*) FROM operation") == 0
    assert (memory.project, (repo / ".git" / "contextui-id").exists()) == ("", False)
    assert to_json(run_import(*rows)) == preview | {"dry_run": False}


def test_an_import_is_one_undo_step(memory, run_import):
    run_import(bead("x-1"), bead("x-1.1", ("blocks", "x-2")), bead("x-2"), memory_row("k", "v"))
    memory.undo()
    assert (len(memory.issues()), len(memory.notes())) == (0, 0)


def test_progress_runs_to_the_end_of_each_stage(run_import):
    calls = []
    run_import(bead("x-1"), bead("x-2"), progress=lambda *call: calls.append(call))
    assert calls == [(stage, done, 2) for stage in ("Reading", "Checking", "Writing") for done in (0, 2)]


def test_an_interruption_leaves_nothing(memory, run_import):
    def interrupt(stage, done, total):
        if (stage, done) == ("Writing", total):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_import(bead("x-1"), progress=interrupt)
    assert memory.store.value("SELECT count(*) FROM record") == 0


def test_an_unknown_format_is_refused(memory, write):
    with pytest.raises(BadInput, match="Did you mean beads"):
        memory.import_data("bead", write(bead("x-1")))


def test_clones_agree_on_identity_and_projects_of_one_store_stay_apart(memory, run_import, tmp_path):
    clone = Memory(Store(tmp_path / "other-store"), make_repository(tmp_path / "clone"))
    neighbour = Memory(memory.store, make_repository(tmp_path / "neighbour"))
    for into in (memory, clone, neighbour):
        assert counts(run_import(bead("x-1"), bead("x-1.1"), into=into)) == (2, 0, 0)

    assert shown(clone, "x-1").uid == shown(memory, "x-1").uid != shown(neighbour, "x-1").uid
    assert shown(neighbour, "x-1.1").parent == "x-1"
    assert counts(run_import(bead("x-1"), bead("x-1.1"), into=neighbour)) == (0, 0, 2)
    clone.store.close()


def test_an_id_or_key_in_use_stays_with_its_holder(memory, run_import):
    local = memory.create_issue("Made here")
    memory.save("Saved here", key="deploys")
    rows = [bead(local.id.lower()), memory_row("Deploys", "From beads")]
    report = run_import(*rows)

    (imported,) = (issue for issue in memory.issues() if issue.external_id)
    assert imported.external_id == local.id.lower() != imported.id.lower()
    assert (shown(memory, "deploys").body, shown(memory, "beads/deploys").body) == ("Saved here", "From beads")
    assert len(report.mapped) == 2
    assert counts(run_import(*rows)) == (0, 0, 2)


def test_links_that_break_a_rule_are_dropped_and_reported(memory, run_import):
    rows = [
        bead("b-1", ("blocks", "b-2"), ("related", "b-1")),
        bead("b-2", ("blocks", "b-3")),
        bead("b-3", ("blocks", "b-1")),
        bead("p-1", ("parent-child", "p-2"), ("parent-child", "b-1")),
        bead("p-2", ("parent-child", "p-1")),
        bead("d-1"),
        *(bead(f"d-{depth}", ("parent-child", f"d-{depth - 1}")) for depth in range(2, 53)),
    ]
    report = run_import(*rows)

    assert ids_by_reason(report.skipped) == {
        "link to itself": ["b-1"],
        "blocker that would make a cycle": ["b-3 → b-1"],
        "parent link that would make a cycle": ["p-2 → p-1"],
        "parent link that would make a tree over 50 deep": ["d-51 → d-50"],
    }
    assert ids_by_reason(report.mapped) == {"second parent → related": ["p-1 → b-1"]}
    for state in records.where(memory.store, "uid", *issues.listing(memory.space).uids):
        constraints.check(memory.store, state)
    assert counts(run_import(*rows)) == (0, 0, len(rows))


def test_rows_over_the_limits_are_fitted(memory, run_import):
    title, labels = "long " * 150 + "end", [f"tag{number}" for number in range(103)]
    rows = [
        bead("x-1", title=title, labels=labels),
        bead("x-2", description="é " * 400_000, blob="x" * 1_000_001, owner="kept"),
        bead("x-3", title="Half \ud83d a pair"),
        bead("x" * 501),
    ]
    report = run_import(*rows)

    first, second, third = (shown(memory, id) for id in ("x-1", "x-2", "x-3"))
    assert (len(first.title), len(first.tags)) == (500, 100)
    assert first.metadata == {"full_title": title, "more_tags": labels[100:]}
    assert (second.description.endswith("when imported.]"), second.metadata) == (True, {"owner": "kept"})
    assert third.title == "Half \ufffd a pair"
    assert sorted(line for finding in report.skipped for line in finding.lines) == [2, 2, 4]
    assert counts(run_import(*rows)) == (0, 0, 3)


def test_secrets_never_reach_the_store(memory, run_import, home):
    everywhere = dict.fromkeys(("description", "design", "created_by", "owner"), TOKEN)
    long_title = "x" * 480 + f" {TOKEN} " + "y" * 50
    run_import(
        bead("x-1", title=long_title, labels=[TOKEN], comments=[{"text": TOKEN}], **everywhere), memory_row("k", TOKEN)
    )

    assert shown(memory, "x-1").description == "[secret]"
    assert not any(TOKEN[:12].encode() in path.read_bytes() for path in home.glob("store.db*"))
