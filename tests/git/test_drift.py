import json
import os
import shutil
import subprocess
import zlib

import pytest

from contextui.actions import notes
from contextui.actions.drift import show as show_drift
from contextui.core import cited_files, drift
from contextui.store import replay
from contextui.store.database import Store
from tests.support import Memory, commit, git, make_repository, purge, reread, save_all, switch_branch, told

CODE = "import time\n\nTTL = 900\n\n\ndef get(key):\n    entry = load(key)\n    return entry\n\n\nLIMIT = 5\n"


def change(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def now(memory, note):
    note = reread(memory, note)
    return note.drifted, *note.files


def changes(memory, note):
    return show_drift(memory.space, note.id).drift


def journaled(store):
    return " ".join(store.column("SELECT fields FROM change"))


def as_a_teammate(store):
    """Rebuild the store from its journal alone, as a teammate's store would be."""
    with store.transaction():
        for table in ("original", "drift"):
            store.run(f"DELETE FROM {table}")
        store.set_meta("drift-key", None)
        replay.rebuild(store)


@pytest.fixture
def file(repo):
    commit(repo, **{"cache.py": CODE})
    return repo / "cache.py"


@pytest.fixture
def note(memory, file):
    return memory.save("Gets load every time", key="get", files=["cache.py:6-8"])


@pytest.mark.parametrize("committed", [False, True])
def test_only_an_edit_inside_the_lines_flags(memory, repo, file, note, committed):
    def after(old, new):
        change(file, old, new)
        if committed:
            commit(repo)
        return now(memory, note)

    assert after("LIMIT = 5", "LIMIT = 6") == (False, "cache.py:6-8")
    assert after("import time\n", "import os\nimport time\n") == (False, "cache.py:7-9")
    assert after("    return entry", "    touch(entry)\n    return entry") == (True, "cache.py:7-10")
    (found,) = changes(memory, note)
    assert found.heading == "cache.py:7-10 has changed (it was cache.py:6-8)"
    assert found.diff == [
        "@@ -6,3 +7,4 @@",
        " def get(key):",
        "     entry = load(key)",
        "+    touch(entry)",
        "     return entry",
    ]
    assert drift.citing_notes(memory.space, "cache.py") == [(note.uid, 7, 10)]
    assert after("    touch(entry)\n", "") == (False, "cache.py:7-9")


def test_moved_lines_are_followed_and_removed_ones_flagged(memory, file, note):
    function = "".join(CODE.splitlines(keepends=True)[5:8])
    file.write_text(function + CODE.replace(function, ""))
    assert now(memory, note) == (False, "cache.py:1-3")
    change(file, function, "")
    assert [one.heading for one in changes(memory, note)] == ["cache.py:6-8 was removed"]


def test_of_two_equal_lines_only_the_cited_one_counts(memory, repo):
    code = "class A:\n    ttl = 9\n\nclass B:\n    ttl = 9\n"
    commit(repo, **{"a.py": code})
    first, second = (memory.save(f"Line {line}", files=[f"a.py:{line}"]) for line in (2, 5))
    (repo / "a.py").write_text("import os\n" + code.replace("9", "6", 1))
    assert (now(memory, first), now(memory, second)) == ((True, "a.py:3"), (False, "a.py:6"))


@pytest.mark.parametrize("how", ["mv", "staged", "committed", "amended"])
def test_a_rename_flags_nothing_and_hides_nothing(memory, repo, file, note, how):
    (repo / "lib").mkdir()
    moved = file.rename(repo / "lib" / "store.py")
    change(moved, "import time\n", "import os\nimport time\n")
    if how != "mv":
        git(repo, "add", "-A")
    if how in ("committed", "amended"):
        git(repo, "commit", "-m", "Move", *["--amend"] * (how == "amended"))
    assert now(memory, note) == (False, "lib/store.py:7-9")
    assert notes.listing(memory.space, "file:lib/store.py").uids == [note.uid]
    change(moved, "load(key)", "fetch(key)")
    moved.rename(repo / "lib" / "again.py")
    assert now(memory, note) == (True, "lib/again.py:7-9")


def test_history_follows_a_chain_of_renames_of_a_file_since_rewritten(memory, repo, file, note):
    for old, new in (("cache.py", "b.py"), ("b.py", "c.py")):
        git(repo, "mv", old, new)
        commit(repo)
    commit(repo, **{"c.py": CODE + "".join(f"N{n} = {n}\n" for n in range(50))})
    assert now(memory, note) == (False, "c.py:6-8")


def test_a_deleted_file_is_not_mistaken_for_its_duplicate(memory, repo, file):
    commit(repo, **{"twin.py": CODE})
    note = memory.save("Cites", files=["cache.py:3"])
    file.unlink()
    assert [(one.change, one.diff[1:]) for one in changes(memory, note)] == [("deleted", ["-TTL = 900"])]


def test_a_deleted_file_that_returns_under_another_name_is_found(memory, repo, file, note):
    file.unlink()
    commit(repo)
    assert now(memory, note) == (True, "cache.py:6-8")
    commit(repo, **{"other.py": "X = 1\n"})
    assert now(memory, note) == (True, "cache.py:6-8")
    commit(repo, **{"back.py": CODE})
    assert now(memory, note) == (False, "back.py:6-8")


def test_old_memory_is_not_presented_as_current_fact(memory, repo):
    def is_flagged():
        return "has changed" in memory.brief().text

    (repo / "src").mkdir()
    commit(repo, **{"src/cache.py": CODE})
    memory.save("TTL is 900", key="ttl", kind="fact", files=["src/cache.py"])
    commit(repo, README="Unrelated.\n")
    assert not is_flagged()
    commit(repo, **{"src/cache.py": CODE.replace("900", "600")})
    assert is_flagged()
    git(repo, "mv", "src/cache.py", "src/store.py")
    commit(repo)
    assert is_flagged()
    memory.confirm("ttl")
    assert not is_flagged()
    git(repo, "mv", "src/store.py", "src/kept.py")
    assert not is_flagged()
    git(repo, "rm", "-f", "src/kept.py")
    assert is_flagged()
    memory.confirm("ttl")
    assert not is_flagged()


def test_confirming_keeps_earlier_versions_and_can_be_undone(memory, file, note):
    change(file, "load", "fetch")
    assert not memory.confirm("get")[0].drifted
    assert memory.undo().summary and now(memory, note)[0]
    memory.redo()
    file.write_text(CODE)
    assert not now(memory, note)[0]
    memory.confirm("get")
    assert "cites nothing that has changed" in told(memory)
    change(file, "load", "other")
    assert "-    entry = fetch(key)" in changes(memory, note)[0].diff


@pytest.mark.parametrize("rewrite", [lambda s, text: s.save(text, key="get"), lambda s, text: s.edit("get", body=text)])
def test_only_new_text_resets_drift(memory, file, note, rewrite):
    file.write_text("# Moved.\n" + CODE.replace("load", "fetch"))
    rewrite(memory, note.body)
    memory.edit("get", priority="high", append="More.")
    assert now(memory, note)[0]
    assert rewrite(memory, "Gets fetch").files == ["cache.py:7-9"] and "had drifted" in told(memory)
    assert not now(memory, note)[0]
    file.write_text(CODE)
    assert now(memory, note)[0]


def test_paths_in_the_text_are_cited_if_they_are_the_projects_files(memory, repo, file, tmp_path):
    (tmp_path / "outside.txt").write_text("far away")
    (repo / "link.txt").symlink_to(tmp_path / "outside.txt")
    (repo / "my notes.md").write_text("x\n")
    os.mkfifo(repo / "a.pipe")
    body = "See (cache.py:3), `my notes.md`, e.g. nope.py, ../outside.txt, link.txt, a.pipe, .git/config, the README."
    note = memory.save(body)
    assert note.files == ["cache.py:3", "my notes.md"]
    assert memory.edit(note.id, append="And `README`.").files == ["README", "cache.py:3", "my notes.md"]
    assert memory.edit(note.id, body=f"Only {file}#L6-L8.").files == ["cache.py:6-8"]
    given = memory.save("Given", files=["link.txt", "../outside.txt"])
    (tmp_path / "outside.txt").write_text("changed")
    assert not now(memory, given)[0] and "will not be noticed" in told(memory)


def test_amend_rebase_and_a_detached_head_flag_nothing(memory, repo, file):
    feature = switch_branch(memory, "feature")
    commit(repo, **{"cache.py": CODE + "MORE = 1\n"})
    note = feature.save("More", files=["cache.py:12"])
    git(repo, "commit", "--amend", "-m", "Reworded")
    assert now(memory, note) == (False, "cache.py:12")
    git(repo, "checkout", "main")
    commit(repo, **{"cache.py": "# Top.\n" + CODE})
    git(repo, "rebase", "main", "feature")
    git(repo, "checkout", "--detach")
    assert now(memory, note) == (False, "cache.py:13")
    change(file, "MORE = 1", "MORE = 2")
    assert now(memory, note)[0]


def test_each_worktree_is_judged_by_itself_and_unmerged_notes_not_at_all(memory, store, repo, file, note, tmp_path):
    git(repo, "worktree", "add", "-b", "feature", tmp_path / "other")
    commit(tmp_path / "other", **{"cache.py": CODE.replace("load", "fetch")})
    other = Memory(store, tmp_path / "other")
    theirs = other.save("Gets fetch", files=["cache.py:7"])
    assert (drift.drifted(memory.space), drift.drifted(other.space)) == (set(), {note.uid})
    git(repo, "merge", "feature")
    file.write_text(CODE)
    assert drift.drifted(memory.space) == {theirs.uid}


@pytest.mark.parametrize("sort", ["unborn", "sha256", "shallow", "submodule", "no repository", "no git"])
@pytest.mark.parametrize("name", ["my file.py", "-rf [é].py"])
def test_in_any_kind_of_repository(store, tmp_path, monkeypatch, sort, name):
    root = folder = tmp_path / "project"
    if sort in ("shallow", "submodule"):
        commit(origin := make_repository(tmp_path / "origin"), **{name: CODE})
        if sort == "shallow":
            git(tmp_path, "clone", "--depth", "1", origin.as_uri(), root)
        else:
            git(make_repository(root), "-c", "protocol.file.allow=always", "submodule", "add", origin, "sub")
            folder = root / "sub"
    else:
        root.mkdir()
        (root / name).write_text(CODE)
        if sort in ("unborn", "sha256"):
            git(root, "init", *["--object-format=sha256"] * (sort == "sha256"))
        if sort == "sha256":
            commit(root)
        if sort == "no git":
            monkeypatch.setenv("PATH", "")
    memory, prefix = Memory(store, root), "sub/" * (sort == "submodule")
    note = memory.save("TTL", files=[f"{prefix}{name}:3"])
    moved = (folder / name).rename(folder / f"{name}.old")
    moved.write_text("# Top.\n" + CODE)
    assert now(memory, note) == (False, f"{prefix}{name}.old:4")
    change(moved, "900", "600")
    assert changes(memory, note)[0].diff[1:] == ["-TTL = 900", "+TTL = 600"]


@pytest.mark.parametrize("committed", [True, False])
def test_a_teammate_gets_the_diff_only_of_lines_that_git_has(memory, store, repo, file, committed):
    file.write_bytes(CODE.replace("900", "700").replace("\n", "\r\n").encode())
    if committed:
        commit(repo)
    note = memory.save("TTL", files=["cache.py:1-3"])
    assert "TTL = 700" not in journaled(store)
    as_a_teammate(store)
    file.write_text("# Top.\n" + CODE)
    assert changes(memory, note)[0].diff[-2:] == (["-TTL = 700", "+TTL = 900"] if committed else [])


def test_secrets_are_neither_kept_nor_shown(memory, store, repo):
    commit(repo, **{".gitignore": "local.cfg\n"})
    token = "ghp_" + "a1" * 15
    texts = {".env": "DB=hunter2\n", "local.cfg": "db hunter2\n", "a.py": f'use("{token}")\nPASSWORD = "hunter2"\n'}
    for name, text in texts.items():
        (repo / name).write_text(text)
    note = memory.save("Settings", files=[f"{name}:1-2" for name in texts])
    copies = "".join(zlib.decompress(text).decode() for text in store.column("SELECT text FROM original"))
    for name, text in texts.items():
        (repo / name).write_text(text.replace("hunter2", "hunter3"))
    found = changes(memory, note)
    assert len(found) == 3
    for text in (journaled(store), copies, repr(found)):
        assert "hunter" not in text and token not in text
    assert cited_files.digest([b"DB=hunter2"]) not in journaled(store)
    as_a_teammate(store)
    assert [one.cited for one in changes(memory, note)] == ["a.py:1-2"]


def test_line_ends_do_not_count_but_binary_and_huge_files_do(memory, repo, file, note):
    file.write_bytes(b"\xef\xbb\xbf" + CODE.replace("\n", "\r\n").encode())
    assert not now(memory, note)[0]
    for name, data in (("logo.png", b"\0\1"), ("big.txt", b"line\n" * 300_000)):
        (repo / name).write_bytes(data)
        cites = memory.save(f"About {name}:1")
        assert now(memory, cites) == (False, name)
        (repo / name).write_bytes(data + b"x")
        assert "binary, or too large" in changes(memory, cites)[0].remark


def test_a_read_neither_waits_for_a_writer_nor_goes_stale(memory, home, file, note):
    writer = Store(home)
    with writer.transaction():
        for word in ("lead", "load", "loud"):
            file.write_text(CODE.replace("load", word))
            assert drift.drifted(memory.space) == ({note.uid} if word != "load" else set())
    writer.close()


def test_no_file_or_git_is_read_under_the_lock(memory, store, file, note, monkeypatch):
    def guarded(real):
        def call(*arguments, **options):
            assert not store.in_transaction
            return real(*arguments, **options)

        return call

    monkeypatch.setattr(subprocess, "run", guarded(subprocess.run))
    monkeypatch.setattr(cited_files, "read_file", guarded(cited_files.read_file))
    change(file, "load", "fetch")
    assert memory.create_checkpoint("stale", filter="is:drifted").note_count == 1
    memory.confirm("get")
    assert len(memory.edit("get", body="See `README`", files=["cache.py:3"]).files) == 2


def test_git_is_not_called_for_each_note(memory, repo, monkeypatch):
    (repo / "old").mkdir()
    commit(repo, **{f"old/{n}.py": f"N = {n}\n" for n in range(60)})
    memory, calls, run = memory, [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *given, **options: calls.append(given) or run(*given, **options))
    save_all(memory, (f"See old/{n}.py" for n in range(60)))
    shutil.move(repo / "old", repo / "new")
    assert not drift.drifted(memory.space) and len(drift.citing_notes(memory.space, "new/7.py")) == 1
    assert len(calls) < 25


def test_a_purge_leaves_no_verdict_and_a_later_format_is_passed_over(memory, store, file, note):
    with memory.action("edit") as action:
        action.update(note.uid, {"cites:README": {"versions": [{"novel": 1}]}})
    assert now(memory, note) == (False, "README", "cache.py:6-8")
    purge(memory, "get")
    assert "cache.py" not in journaled(store) + json.dumps(store.run("SELECT * FROM drift"))


def test_a_database_file_is_watched_by_its_content(memory, repo):
    commit(repo, **{"fixtures.db": "\0one"})
    note = memory.save("Fixtures", files=["fixtures.db"])
    (repo / "fixtures.db").write_text("\0two")
    assert [one.change for one in changes(memory, note)] == ["changed"]
