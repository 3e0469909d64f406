import json
import tempfile
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest
from hypothesis import Phase, given, settings, strategies

from contextui.actions.demo import sample_project
from contextui.core import conflicts, deletion, edits, issues, notes, projects, purges, references, undo
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, Conflict, NotFound
from contextui.store import records
from contextui.store.database import Store
from contextui.transfer import importer
from contextui.transfer.formats import journal_file
from contextui.transfer.sources import open_source
from tests.history.test_random_actions import ACTIONS, OPENING, Player
from tests.support import found, reread, save, titles


@pytest.fixture
def machine(tmp_path, clock):
    """Makes a folder with a store of its own, as on another computer."""
    stores = []

    def make(actor="developer", own_clock=clock):
        folder = Path(tempfile.mkdtemp(dir=tmp_path), "shop")
        folder.mkdir()
        stores.append(Store(folder.with_name("store"), clock=own_clock, random=Random(len(stores) + 100)))
        stores[-1].run("PRAGMA synchronous = OFF")
        return Workspace(stores[-1], folder, actor=actor)

    yield make
    for store in stores:
        store.close()


def exported(space, *projects):
    return "".join(journal_file.lines(space, list(projects) or [space.project]))


def imported(space, text, **options):
    path = space.directory.with_name("export.jsonl")
    path.write_text(text, encoding="utf-8")
    return importer.run(space, "contextui", open_source(str(path)), **options)


def exchange(*spaces):
    texts = [exported(space) for space in spaces]
    return [[imported(space, text) for text in texts] for space in spaces]


def contents(space):
    states = records.where(space.store, "project", space.project)
    return {"project" if one.uid == space.project else one.uid: (one.heads, one.fields) for one in states}


def reasons(report):
    return {finding.reason: finding.ids for finding in report.skipped + report.mapped}


def act(space, random, name):
    with suppress(BadInput, Conflict, NotFound):
        ACTIONS[name](space, Player(space, random))


def test_a_project_of_every_kind_of_record_comes_back_identical(machine, clock):
    with sample_project(clock) as sample:
        text, there = exported(sample), machine()
        assert imported(there, text, dry_run=True).created > 30 and not there.fresh().project
        report = imported(there, text)
        assert (exported(there), contents(there), reasons(report)) == (text, contents(sample), {})
    again = imported(there, text)
    assert (again.created, again.updated, exported(there)) == (0, 0, text)
    assert found(there, "exponentially")


def test_after_any_actions_export_import_and_export_again_are_identical(machine):
    @settings(max_examples=10, phases=[Phase.generate])
    @given(strategies.integers(0, 2**32), strategies.lists(strategies.sampled_from(list(ACTIONS)), min_size=30))
    def check(seed, names):
        here, there, random = machine(), machine(), Random(seed)
        for name in (*OPENING, *names):
            act(here, random, name)
        purges.purge(here, save(here, "A secret").id)
        imported(there, exported(here))
        assert (exported(there), contents(there)) == (exported(here), contents(here))

    check()


def test_issues_made_apart_keep_their_ids_and_links(machine):
    spaces, made = (machine(), machine()), {}
    for space in spaces:
        blocker = issues.create_issue(space, "First")
        made |= {blocker.id: [], issues.create_issue(space, "Second", blocked_by=[blocker.id]).id: [blocker.id]}
    exchange(*spaces)
    for space in spaces:
        assert {issue.id: issue.blocked_by for issue in issues.listing(space)} == made and len(made) == 4
        assert len(projects.listing(space)) == 1


def test_one_issue_inherited_twice_stays_one(machine):
    first, second, third = machine(), machine(), machine()
    issue = issues.create_issue(first, "Shared")
    imported(second, exported(first))
    issues.set_status(second, [issue.id], "in_progress")
    assert [reasons(imported(third, exported(one))) for one in (second, first)] == [{}, {}]
    assert [(one.id, one.status) for one in issues.listing(third)] == [(issue.id, "in_progress")]


def test_a_purge_travels_and_its_dangling_link_is_reported(machine):
    here, there, earlier = machine(), machine(), machine()
    blocker = issues.create_issue(here, "Zebrawood")
    blocked = issues.create_issue(here, "B", description=f"Token ghp_{'a1' * 18}", blocked_by=[blocker.id])
    imported(earlier, exported(here))
    edits.edit(earlier, blocker.id, append="More zebrawood")
    purges.purge(here, blocker.id)
    text = exported(here)
    assert "zebrawood" not in text.lower() and "ghp_a1" not in text
    assert reasons(imported(there, text)) == {
        "A link to a record that is purged or not here": [f"{blocked.id} → {blocker.id}"]
    }
    assert titles(issues.ready(there)) == ["B"]
    exchange(here, earlier)
    for space in (here, earlier):
        assert not any(b"ebrawood" in path.read_bytes() for path in space.store.home.glob("store.db*"))


def test_what_was_deleted_stays_deleted_and_the_report_says_so(machine):
    space = machine()
    note = save(space, "X")
    older = exported(space)
    deletion.delete(space, [note.id])
    assert reasons(imported(space, older)) == {"Deleted here since, and stays deleted": [note.id]}
    assert reread(space, note).deleted


def test_an_import_is_one_undo_step(machine):
    here, there = machine(), machine("teammate")
    shared = save(here, "Version one")
    imported(there, exported(here))
    edits.edit(there, shared.id, {"body": "Version two"})
    issues.create_issue(there, "Child", parent=issues.create_issue(there, "Parent").id)
    imported(here, exported(there))
    assert undo.undo(here).summary == "undid: imported 3 operations"
    assert (titles(notes.listing(here)), titles(issues.listing(here))) == (["Version one"], [])
    imported(there, exported(here))
    assert (titles(notes.listing(there)), len(issues.listing(there))) == (["Version two"], 2)
    undo.redo(here)
    assert (titles(notes.listing(here)), len(issues.listing(here))) == (["Version two"], 2)


def test_importing_again_after_an_undo_brings_the_records_back(machine):
    here, there = machine(), machine()
    save(here, "Kept")
    text = exported(here)
    imported(there, text)
    undo.undo(there)
    assert "Kept" not in exported(there)
    assert imported(there, text, dry_run=True).created == 1 and titles(notes.listing(there)) == []
    assert imported(there, text).created == 1 and titles(notes.listing(there)) == ["Kept"]
    (there.directory.parent / "other").mkdir()
    with pytest.raises(Conflict, match="project link"):
        imported(Workspace(there.store, there.directory.with_name("other")), text)


def test_what_a_merge_breaks_is_mended_alike_and_reported(machine, clock):
    here, there = machine(), machine()
    a, b = (issues.create_issue(here, title) for title in "AB")
    note = save(here, "Shared")
    imported(there, exported(here))
    for space, (first, second), port in ((here, (a, b), "80"), (there, (b, a), "443")):
        clock.advance("1m")
        issues.create_issue(space, f"Child {port}", parent=a.id)
        issues.link(space, first.id, "blocked_by", [second.id])
        issues.move(space, first.id, parent=second.id)
        save(space, port, key="port")
        edits.edit(space, note.id, {"body": f"Shared {port}"})
    (_, report), _ = exchange(here, there)
    assert contents(here) == contents(there) and len(reasons(report)) == 4
    assert [(one.blocked_by, one.parent) for one in references.show(here, [a.id, b.id])] == [([b.id], b.id), ([], None)]
    assert len({issue.id for issue in issues.listing(here, "child")}) == 2
    assert reread(here, note).body == "Shared 443" and references.show(here, ["port"])[0].body == "80"
    conflicts.resolve(here, "port", "other")
    exchange(here, there)
    assert contents(here) == contents(there) and references.show(there, ["port"])[0].body == "443"
    assert [one.texts for one in conflicts.listing(there)] == [("Shared 443", "Shared 80")]
    conflicts.resolve(there, note.id, "current")
    exchange(here, there)
    assert (conflicts.listing(here), reread(here, note).body) == ([], "Shared 443")


def test_several_projects_stay_apart_and_one_is_not_copied_into_its_neighbour(machine):
    shop, there = machine(), machine()
    (shop.directory.parent / "blog").mkdir()
    blog = Workspace(shop.store, shop.directory.with_name("blog"))
    save(blog, "Post", caused_by=save(shop, "Cart").id)
    text = exported(shop, blog.project, shop.project)
    assert imported(there, text).created == 2 and not there.fresh().project
    assert exported(there, *(one.uid for one in projects.listing(there))) == text
    with pytest.raises(Conflict, match="project link"):
        imported(blog, exported(shop))
    with pytest.raises(BadInput, match="1 of 2 projects"):
        imported(there, text[: text.rindex('{"contextui"')])
    homes = [there.fresh(project=one.uid) for one in projects.listing(there)]
    undo.undo(homes[0])
    assert [len(notes.listing(home)) for home in homes] == [0, 0]
    assert imported(there, text).created == 2
    assert [len(notes.listing(home)) for home in homes] == [1, 1]


def test_unknown_verbs_and_fields_are_passed_on(machine):
    here, there = machine(), machine()
    save(here, "Note")
    text = exported(here).replace('"verb":"save"', '"verb":"hum"').replace('"kind":"note"', '"kind":"note","l":[1]')
    imported(there, text)
    assert exported(there) == text and titles(notes.listing(there)) == ["Note"]


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda text: text[:-20], "cut off"),
        (lambda text: "".join(text.splitlines(keepends=True)[:-1]), "cut off"),
        (lambda text: text.replace("\n", "\n<<<<<<< HEAD\n", 1), "conflict"),
        (lambda _: json.dumps({"id": "bd-1", "title": "Other"}), "no export of contextui's"),
        (lambda text: text.replace('"format":2', '"format":3'), "Upgrade"),
        (lambda text: text.replace('"priority":2', '"priority":9'), "priority"),
        (lambda text: text.replace('"body":"Note"', '"body":["Note"]'), "body"),
        (lambda text: text.replace('"body":"Note"', '"body":"\\ud800"'), "Unicode"),
        (lambda text: text.replace('"commit":null', '"commit":"--output=x"'), "commit"),
    ],
)
def test_a_spoiled_file_is_refused_by_line_and_changes_nothing(machine, spoil, complaint):
    here, there = machine(), machine()
    save(here, "Note")
    with pytest.raises(BadInput, match=rf"(?i)line \d.*{complaint}"):
        imported(there, spoil(exported(here)))
    assert there.store.value("SELECT count(*) FROM operation") == 0
