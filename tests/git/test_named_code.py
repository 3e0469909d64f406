"""A note is flagged when an identifier that it names in backticks leaves the repository."""

import pytest

from contextui.core import drift, named_code
from contextui.git import files
from tests.git.test_drift import as_a_teammate, change, changes
from tests.support import commit, git, reread

CODE = "def fetch_user(name):\n    return load(name)\n"


@pytest.fixture
def file(repo):
    commit(repo, **{"users.py": CODE})
    return repo / "users.py"


def flagged(memory):
    return [one.note.key for one in memory.drift()]


@pytest.mark.parametrize("committed", [False, True])
def test_a_name_that_leaves_flags_until_it_returns_or_is_confirmed(memory, store, repo, file, committed):
    note = memory.save("Call `fetch_user()`, never `kubectl_apply` or `git push`", key="call")
    change(file, "def fetch_user", "# It was fetch_user.\ndef get_user")
    (repo / "CHANGELOG.md").write_text("Renamed fetch_user.\n")
    if committed:
        commit(repo)
    assert "has changed" in memory.brief().text and reread(memory, note).drifted
    assert [one.heading for one in changes(memory, note)] == ["`fetch_user` was removed"]
    memory.tag("call", add=["api"])
    memory.save(note.body, key="call")
    as_a_teammate(store)
    assert flagged(memory) == ["call"]
    assert not memory.confirm("call")[0].drifted and not flagged(memory)
    memory.undo()
    assert flagged(memory) == ["call"]
    file.write_text(CODE)
    assert not reread(memory, note).drifted


def test_rewriting_the_note_settles_it_and_appending_does_not(memory, file):
    memory.save("Call `fetch_user`", key="call")
    change(file, "fetch_user", "get_user")
    memory.edit("call", append="See `load` too.")
    assert flagged(memory) == ["call"]
    memory.edit("call", body="`fetch_user` is now `get_user`")
    assert not flagged(memory)
    change(file, "get_user", "find_user")
    assert [one.cited for one in memory.drift()[0].drift] == ["`get_user`"]


def test_what_counts_is_the_worktree_when_the_note_was_saved(memory, repo, file):
    memory.save("Earlier", key="appended")
    change(file, "fetch_user", "get_user")
    (repo / "new.py").write_text("brand_new = 1\n")
    memory.save("Removed `fetch_user`", key="removal")
    memory.edit("appended", append="Removed `fetch_user`")
    memory.save("We should add `planned_name`", key="plan")
    memory.save("Added `brand_new`", key="addition")
    memory.wrap_up("Dropped `fetch_user`")
    assert not flagged(memory)
    commit(repo, **{"new.py": "planned_name = 1\n"})
    assert flagged(memory) == ["addition"]
    commit(repo, **{"new.py": ""})
    assert flagged(memory) == ["addition"]


def test_a_name_that_moves_or_has_yet_to_arrive_flags_nothing(memory, repo, file):
    commit(repo, **{"later.py": "later_name = 1\n"})
    memory.save("`fetch_user` and `later_name`")
    assert not flagged(memory)
    git(repo, "mv", "users.py", "people.py")
    assert not flagged(memory)
    git(repo, "checkout", "--force", "--detach", "HEAD~")
    assert not flagged(memory)


def test_a_note_from_format_1_starts_from_the_next_commit(memory, repo, file):
    saved = [memory.save(f"About `{name}`", key=name) for name in ("fetch_user", "load")]
    with memory.action("edit") as action:
        action.update_all({note.uid: {"named_code": None} for note in saved})
    commit(repo, **{"users.py": CODE.replace("fetch_user", "get_user")})
    assert not flagged(memory)
    file.unlink()
    assert flagged(memory) == ["load"]
    memory.confirm("load")
    assert not flagged(memory)


def test_the_repository_is_searched_once_and_never_to_save_or_list(memory, repo, file, monkeypatch):
    searches, search = [], files.with_words
    monkeypatch.setattr(files, "with_words", lambda *given: searches.append(given) or search(*given))
    memory.save("`fetch_user` fails with `ECONNRESET`")
    memory.notes()
    assert not searches
    memory.brief()
    change(file, "load", "read")
    commit(repo)
    memory.brief(), memory.notes(), flagged(memory)
    assert len(searches) == 1


def test_a_search_that_runs_out_of_time_flags_nothing_until_a_thorough_one(memory, file, monkeypatch):
    monkeypatch.setattr(named_code, "_QUICK_SECONDS", 0)
    memory.save("Call `fetch_user`", key="call")
    file.unlink()
    assert not drift.drifted(memory.space)
    assert flagged(memory) == ["call"]


@pytest.mark.parametrize("few", [0, 3, 100])
def test_names_that_contain_each_other_are_told_apart(memory, repo, monkeypatch, few):
    monkeypatch.setattr(named_code, "_FEW_NAMES", few)
    monkeypatch.setattr(named_code, "_FILES_BEFORE_NARROWING", 0)
    commit(repo, **{"0.js": "f(user, user_id, $user)\n"})
    names = ("user", "user_id", "$user", "größe", "id_of")
    (repo / "a.js").write_text(f"f({', '.join(names)})\n", encoding="utf-8")
    commit(repo)
    for n, name in enumerate(names):
        memory.save(f"About `{name}`", key=f"n{n}")
    git(repo, "config", "grep.lineNumber", "true")
    (repo / "a.js").write_text("f(user_id, $user, größe, user, valid_of)\n", encoding="utf-8")
    assert flagged(memory) == ["n4"]


def test_a_name_in_a_file_that_git_does_not_search_is_not_taken_for_gone(memory, repo, file):
    commit(repo, **{".gitattributes": "users.py -diff\n"})
    memory.save("Call `fetch_user`")
    change(file, "load", "read")
    assert not flagged(memory)
