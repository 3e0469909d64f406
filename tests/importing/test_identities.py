"""Different sources never share a record, the same source always does, and an older checkout destroys nothing."""

import json
import os
import re
import shutil
from random import Random

import pytest

from contextui.store.database import Store
from contextui.transfer.pipeline import origins
from tests.importing.rows import counts
from tests.support import Memory, commit, git, purge, reread


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def run_import(memory, format, path):
    return counts(memory.import_data(format, path))


def bodies(memory):
    return sorted(note.body for note in memory.notes())


def texts(memory):
    return " ".join(bodies(memory) + [f"{one.title} {one.description}" for one in memory.issues()])


def markdown(folder, name, text):
    return write(folder / "docs/setup.md", f"# Setup\n{name}: {text}\n").parent


def markdown_with_permalink(folder, name, text):
    return write(folder / "docs/setup.md", f"---\npermalink: setup\ndate: 2026-03-01\n---\n{name}: {text}\n").parent


def beads(folder, name, text):
    row = {"id": "bd-1", "title": name, "description": text, "status": "open", "created_at": "2026-03-01T09:00:00Z"}
    return write(folder / ".beads/issues.jsonl", json.dumps(row) + "\n").parent


def backlog(folder, name, text):
    page = f"---\nid: task-1\ntitle: {name}\nstatus: To Do\ncreated_date: '2026-03-01'\n---\n\n{text}\n"
    return write(folder / "backlog/tasks/task-1 - Task.md", page).parent.parent


def mcp_memory(folder, name, text):
    row = {"type": "entity", "name": "Setup", "entityType": "fact", "observations": [f"{name}: {text}"]}
    return write(folder / "memory.jsonl", json.dumps(row) + "\n")


def devmcp(folder, name, text):
    return write(folder / "ai-context/project.md", f"# project\n\n---\n\n### setup\n\n{name}: {text}\n").parent


SOURCES = pytest.mark.parametrize(
    ("format", "make"),
    [
        ("markdown", markdown),
        ("markdown", markdown_with_permalink),
        ("beads", beads),
        ("backlog", backlog),
        ("mcp-memory", mcp_memory),
        ("devmcp", devmcp),
    ],
)


@pytest.fixture
def without_origins(monkeypatch):
    """Imports as the first release did."""

    def run(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(origins, "locate", lambda *_: None)
            return run_import(*arguments)

    return run


@pytest.fixture
def teammate(memory, repo, tmp_path, clock):
    """Makes a clone at another path, whose store has all that ours has."""

    def make():
        commit(repo)
        git(tmp_path, "clone", repo, "elsewhere")
        other = Memory(Store(tmp_path / "other-store", clock=clock, random=Random(2)), tmp_path / "elsewhere")
        memory.export("contextui", str(tmp_path / "journal.jsonl"))
        run_import(other, "contextui", str(tmp_path / "journal.jsonl"))
        return other

    return make


@SOURCES
@pytest.mark.parametrize("is_inside", [True, False])
def test_two_sources_with_the_same_names_stay_apart_and_each_updates_its_own(memory, repo, format, make, is_inside):
    top = repo if is_inside else repo.parent / "outside"
    for name in ("API", "Web", "App"):
        assert run_import(memory, format, make(top / name, name, "Listens on 8000")) == (1, 0, 0)
    assert run_import(memory, format, make(top / "Web", "Web", "Served by the proxy")) == (0, 1, 0)
    assert run_import(memory, format, make(top / "API", "API", "Listens on 8000")) == (0, 0, 1)
    assert (texts(memory).count("Listens on 8000"), texts(memory).count("Served by the proxy")) == (2, 1)


@SOURCES
def test_a_teammates_clone_updates_the_same_records(memory, repo, teammate, format, make):
    for name in ("API", "Web"):
        run_import(memory, format, make(repo / name, name, "Listens on 8000"))
    other = teammate()
    assert run_import(other, format, make(other.root / "Web", "Web", "Served by the proxy")) == (0, 1, 0)
    assert re.search(r"API:? Listens on 8000", texts(other))


@pytest.mark.parametrize(("format", "make"), SOURCES.args[1][:-1])
def test_what_the_first_release_imported_is_updated_by_its_own_source_only(memory, repo, without_origins, format, make):
    without_origins(memory, format, make(repo / "API", "API", "Listens on port 8000 of the loopback address"))
    assert run_import(memory, format, make(repo / "Web", "Web", "Served by the proxy")) == (1, 0, 0)
    assert run_import(memory, format, make(repo / "API", "API", "Listens on port 9000 of the loopback address")) == (
        0,
        1,
        0,
    )
    assert "Served by the proxy" in texts(memory)


@pytest.mark.parametrize("order", [("API", "Web"), ("Web", "API")])
def test_an_old_note_follows_its_edited_file_and_not_a_namesake_that_is_more_like_it(
    memory, repo, without_origins, order
):
    os.utime(markdown(repo / "Web", "API", "Listens on 3000") / "setup.md", (0, 0))
    without_origins(memory, "markdown", markdown(repo / "API", "API", "Listens on 8000"))
    markdown(repo / "API", "API", "Listens on 8001 now")
    made = {name: run_import(memory, "markdown", repo / name / "docs") for name in order}
    assert made == {"API": (0, 1, 0), "Web": (1, 0, 0)}


@pytest.mark.parametrize("is_old", [True, False])
def test_a_file_at_the_top_is_the_same_in_a_clone_of_another_name(memory, repo, teammate, without_origins, is_old):
    (without_origins if is_old else run_import)(memory, "markdown", write(repo / "NOTES.md", "First"))
    other = teammate()
    assert run_import(other, "markdown", write(other.root / "NOTES.md", "Wholly rewritten")) == (0, 1, 0)


def test_equal_files_are_two_notes_and_one_file_is_one_however_it_is_named(memory, repo):
    assert [run_import(memory, "markdown", markdown(repo / name, "Any", "Same")) for name in "ab"] == [(1, 0, 0)] * 2
    assert run_import(memory, "markdown", repo / "a/docs/setup.md") == (0, 0, 1)
    assert run_import(memory, "markdown", repo / "a")[0] == 0


@pytest.mark.parametrize(("format", "make"), SOURCES.args[1][:-1])
def test_a_source_that_has_moved_is_still_the_same(memory, repo, format, make):
    run_import(memory, format, make(repo / "api", "API", "Listens on port 8000 of the loopback address"))
    shutil.rmtree(repo / "api")
    moved = make(repo / "services/api", "API", "Listens on port 9000 of the loopback address")
    assert run_import(memory, format, moved) == (0, 1, 0)
    assert run_import(memory, format, make(repo / "services/api", "API", "Rewritten")) == (0, 1, 0)


def test_a_tracker_is_known_by_its_times_whatever_file_it_comes_in(memory, tmp_path):
    def export(name, title, created, of=None):
        row = {"id": "bd-1", "title": title, "status": "open", "created_at": created}
        child = {"id": "bd-1.1", "title": f"Part of {of or title}", "status": "open", "created_at": created}
        return run_import(memory, "beads", write(tmp_path / name, f"{json.dumps(row)}\n{json.dumps(child)}\n"))

    assert export("a.jsonl", "Form", "2026-03-01T09:00:07.25Z") == (2, 0, 0)
    assert export("b.jsonl", "Card form", "2026-03-01T09:00:07.25Z", of="Form") == (0, 1, 1)
    assert export("a.jsonl", "Hook", "2026-03-02T10:00:01.5Z") == (2, 0, 0)
    by_id = {one.id: one for one in memory.issues()}
    parents = {one.title: by_id[one.parent].title for one in by_id.values() if one.parent}
    assert parents == {"Part of Form": "Card form", "Part of Hook": "Hook"}


def test_two_checkpoint_files_with_one_name_stay_apart_unless_they_are_copies(memory, repo):
    def file(folder, summary):
        return write(repo / folder / "20260302-091500-work.md", f"## Summary\n{summary}\n").parent

    made = [run_import(memory, "checkpoints", file(*one)) for one in (("a", "Cards"), ("b", "Mail"), ("c", "Cards"))]
    assert made == [(1, 0, 0), (1, 0, 0), (0, 0, 1)]


def test_a_purged_file_stays_purged(memory, repo):
    folder = markdown(repo, "API", "Secret")
    run_import(memory, "markdown", folder)
    purge(memory, memory.notes()[0].id)
    assert run_import(memory, "markdown", folder) == (0, 0, 0)


def test_the_journal_does_not_name_a_folder_outside_the_project(memory, tmp_path):
    run_import(memory, "markdown", markdown(tmp_path / "private-client", "API", "Listens"))
    assert "private-client" not in str(memory.store.run("SELECT fields FROM change"))


@SOURCES
@pytest.mark.parametrize("has_seen_the_old", [True, False])
def test_an_older_checkout_does_not_overwrite_newer_text(memory, repo, format, make, has_seen_the_old):
    source = make(repo, "API", "Old text")
    old = commit(repo)
    if has_seen_the_old:
        run_import(memory, format, source)
    make(repo, "API", "New text")
    commit(repo)
    run_import(memory, format, source)
    git(repo, "checkout", "-b", "old", old)
    assert run_import(memory, format, source) == (0, 0, 1)
    assert "New text" in texts(memory)
    make(repo, "API", "Edited on the old branch")
    assert run_import(memory, format, source) == (0, 1, 0)


class TestAnExportedFolder:
    @pytest.fixture
    def two(self, memory, repo):
        """The branch `old` has the note `one`; `main` has that rewritten, and `two` as well."""
        one = memory.save("First", key="one", kind="decision")
        memory.export("devmcp")
        commit(repo)
        git(repo, "branch", "old")
        memory.edit(one.uid, body="First, revised")
        two = memory.save("Second", key="two", kind="decision", pinned=True, rationale="Because")
        memory.export("devmcp")
        return two

    @pytest.mark.parametrize(
        "way_back",
        [["commit -am Two", "switch old"], ["commit -am Two", "reset --hard HEAD~"], ["stash"], ["checkout ."]],
    )
    def test_going_back_in_git_changes_no_note(self, memory, repo, two, way_back):
        for command in way_back:
            git(repo, *command.split())
        assert run_import(memory, "devmcp", repo)[:2] == (0, 0)
        assert bodies(memory) == ["First, revised", "Second"]
        memory.export("devmcp")
        assert "Second" in (repo / "ai-context/decisions.md").read_text()

    def test_an_older_branch_brings_only_its_own_edits(self, memory, repo, two):
        commit(repo)
        git(repo, "switch", "old")
        page = repo / "ai-context/decisions.md"
        page.write_text(page.read_text().replace("tags=", "tags=api") + "\n### three\n\nThird\n")
        assert run_import(memory, "devmcp", repo)[:2] == (1, 1)
        assert bodies(memory) == ["First, revised", "Second", "Third"]
        git(repo, "checkout", "--force", "main")
        run_import(memory, "devmcp", repo)
        assert reread(memory, two) == two
        assert "First, revised" in bodies(memory)

    @pytest.mark.parametrize("commits", [0, 1, 2])
    def test_removing_an_entry_still_deletes_its_note(self, memory, repo, two, commits):
        if commits:
            commit(repo)
        page = repo / "ai-context/decisions.md"
        page.write_text(page.read_text().partition("### two")[0])
        if commits > 1:
            commit(repo)
        run_import(memory, "devmcp", repo)
        assert bodies(memory) == ["First, revised"]
