"""The notes that particular changes affect: those of a pull request, and the caller's own."""

import pytest

from contextui.errors import NotFound
from tests.git.test_drift import change
from tests.support import Memory, commit, git

CODE = "".join(f"def {name}_step():\n    return {n}\n\n\n" for n, name in enumerate(("one", "two", "three")))


@pytest.fixture
def file(memory, repo):
    """A file with three cited functions, of which the first has drifted already."""
    commit(repo, **{"steps.py": CODE, "other.py": "other_name = 1\n"})
    for key, place in (("one", ":1-2"), ("two", "::two_step"), ("three", ":10")):
        memory.save(f"Step {key}", key=key, files=[f"steps.py{place}"])
    memory.save("Uses `other_name`", key="named")
    commit(repo, **{"steps.py": CODE.replace("return 0", "return 10")})
    return repo / "steps.py"


def keys(found):
    return sorted(one.note.key for one in found)


def test_a_base_leaves_out_older_drift_unless_its_code_changes_again(memory, repo, file):
    git(repo, "switch", "-c", "feature")
    assert keys(memory.drift(base="main")) == []
    file.write_text("import os\n" + file.read_text().replace("return 1\n", "return 11\n"))
    assert keys(memory.drift(base="main")) == ["two"]
    commit(repo, **{"other.py": ""})
    assert keys(memory.drift(base="main")) == ["named", "two"]
    change(file, "return 10", "return 100")
    memory.confirm(["two", "named"])
    assert keys(memory.drift(base="main")) == ["one"]
    file.unlink()
    assert keys(memory.drift(base="main")) == ["one", "three", "two"]
    commit(repo)
    assert keys(memory.drift(base="HEAD")) == []
    with pytest.raises(NotFound, match="no revision"):
        memory.drift(base="--all")


def test_a_base_includes_code_that_was_added_cited_and_removed_since(memory, repo, file):
    git(repo, "switch", "-c", "feature")
    commit(repo, **{"new.py": "NEW = 1\n"})
    memory.save("New", key="new", files=["new.py"])
    (repo / "new.py").unlink()
    assert keys(memory.drift(base="main")) == ["new"]


def test_wrapping_up_lists_what_the_caller_changed_since_its_checkpoint(memory, repo, file):
    assert keys(memory.wrap_up().affected) == ["one"]
    commit(repo, **{"steps.py": file.read_text().replace("return 1\n", "return 11\n")})
    (repo / "other.py").write_text("")
    done = memory.wrap_up()
    assert keys(done.affected) == ["named", "two"]
    two = next(one.note.id for one in done.affected if one.note.key == "two")
    assert f"`contextui confirm {two}`" in done.text and f"--supersedes {two}`" in done.text
    assert "steps.py::two_step has changed" in done.text


def test_wrapping_up_leaves_out_earlier_and_pulled_commits(store, repo, file, tmp_path):
    agent = Memory(store, repo, actor="agent")
    agent.save("Starting")
    git(repo, "worktree", "add", "-b", "theirs", tmp_path / "theirs")
    commit(tmp_path / "theirs", **{"steps.py": file.read_text().replace("return 2", "return 22")})
    git(repo, "merge", "theirs")
    commit(repo, **{"other.py": ""})
    assert keys(agent.wrap_up().affected) == ["named"]
