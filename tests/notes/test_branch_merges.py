"""Context branches merge field by field, and never take away what others saved."""

import pytest

from contextui.actions import branches
from contextui.core import scopes
from contextui.core.actors import Actor
from contextui.core.workspace import create
from tests.support import Memory, commit, git, on_branch, switch_branch, titles, told
from tests.sync.contract import sync
from tests.sync.machines import Team


@pytest.fixture
def side(memory, store, repo, tmp_path):
    """A worktree with a context branch in force. The project has the key `cache`."""
    commit(repo, a="a\n", b="b\n", c="c\n")
    memory.save("Base", key="cache", kind="decision", tags=["old", "kept"], files=["a"], metadata={"x": 1, "y": 1})
    git(repo, "worktree", "add", tmp_path / "side")
    there = Memory(store, tmp_path / "side")
    there.start_branch("redis")
    return there


def keyed(memory, key="cache"):
    return memory.show(key)


def listed(memory):
    return sorted(titles(memory.notes()))


def test_each_sides_fields_tags_citations_and_metadata_survive(memory, side):
    side.save("Redis", key="cache", tags=["kept", "fast"], files=["a", "b"], ttl="9d", metadata={"x": 2, "y": 1})
    changes = {"pinned": True, "priority": "critical", "rationale": "One file", "metadata": {"x": 1, "z": None}}
    memory.edit("cache", **{**changes, "files": ["c"]})
    memory.tag("cache", add=["infra"])
    before = keyed(memory)
    assert side.merge_branch().conflicts == []
    note = keyed(memory)
    assert (note.body, note.pinned, note.priority, note.rationale) == ("Redis", True, "critical", "One file")
    assert (sorted(note.tags), sorted(note.files)) == (["fast", "infra", "kept"], ["b", "c"])
    assert note.metadata == {"x": 2, "z": None} and listed(memory) == ["Redis"]
    memory.undo()
    assert (keyed(memory).id, keyed(memory).body, keyed(side).pinned) == (before.id, "Base", False)


@pytest.mark.parametrize("project_is_later", [True, False])
def test_of_two_changes_to_one_field_the_later_wins(memory, side, project_is_later):
    steps = [(side, "low"), (memory, "critical")]
    side.save("Redis", key="cache")
    for where, priority in steps if project_is_later else steps[::-1]:
        where.edit("cache", priority=priority)
    side.merge_branch()
    assert keyed(memory).priority == ("critical" if project_is_later else "low")


@pytest.mark.parametrize(
    ("project", "branch", "merged"),
    [
        ("Base\nours", "Base\ntheirs", "Base\nours\ntheirs"),
        ("Base\nboth\nours", "Base\nboth\ntheirs", "Base\nboth\nours\ntheirs"),
        ("Base\n```\na\n```", "Base\nsee\n```\nb\n```", "Base\n```\na\n```\nsee\n```\nb\n```"),
        ("Base\nours", "New", "New\nours"),
        ("New", "Base\ntheirs", "New\ntheirs"),
        ("Base\nboth", "New\nboth", "New\nboth"),
        ("New", "New\ntheirs", "New\ntheirs"),
        ("New", "New", "New"),
        ("New", "Base", "New"),
    ],
)
def test_texts_that_are_not_both_rewritten_merge(memory, side, project, branch, merged):
    side.save(branch, key="cache", what_worked="Pooling")
    memory.save(project, key="cache", what_failed="Locks")
    assert side.merge_branch().conflicts == []
    note = keyed(memory)
    assert (note.body, note.what_worked, note.what_failed, len(listed(memory))) == (merged, "Pooling", "Locks", 1)


@pytest.mark.parametrize(("keep", "body"), [("current", "Basement"), ("other", "Base camp")])
def test_whichever_text_of_a_conflict_is_kept_has_both_sides_other_changes(memory, side, keep, body):
    side.save("Base camp", key="cache", priority="high")
    memory.save("Basement", key="cache", pinned=True)
    assert len(side.merge_branch().conflicts) == 1
    memory.resolve("cache", keep)
    assert (keyed(memory).body, keyed(memory).pinned, keyed(memory).priority) == (body, True, "high")


def test_a_key_made_on_both_sides_with_one_text_keeps_both_sides_fields(memory, side):
    memory.save("443", key="port", priority="critical", rationale="TLS")
    side.save("443", key="port", kind="config", tags=["net"])
    assert side.merge_branch().conflicts == []
    note = keyed(memory, "port")
    assert (note.priority, note.rationale, note.kind, note.tags) == ("critical", "TLS", "config", ["net"])


@pytest.mark.parametrize(
    ("meanwhile", "key", "others"),
    [
        (lambda memory: memory.delete("cache"), "cache", []),
        (lambda memory: memory.save("Successor", key="other", supersedes=["cache"]), "cache", ["Successor"]),
        (lambda memory: memory.edit("cache", key="caching"), "caching", []),
    ],
)
def test_the_branchs_save_survives_what_became_of_the_projects_note(memory, side, meanwhile, key, others):
    side.save("Redis", key="cache")
    meanwhile(memory)
    assert side.merge_branch().conflicts == []
    assert keyed(memory, key).body == "Redis" and listed(memory) == ["Redis", *others]


def test_a_key_rewritten_on_the_branch_conflicts_with_the_successor_that_took_it(memory, side):
    side.save("Redis", key="cache")
    memory.save("Successor", supersedes=["cache"])
    assert len(side.merge_branch().conflicts) == 1
    assert keyed(memory, "cache").body == "Successor" and sorted(listed(memory)) == ["Redis", "Successor"]


def test_two_branches_from_one_version_both_merge(memory, side):
    side.save("Base\nfirst", key="cache", pinned=True)
    other = on_branch(memory, "other")
    other.start_branch("valkey")
    other.save("Base\nsecond", key="cache")
    assert side.merge_branch().conflicts == other.merge_branch().conflicts == []
    assert (keyed(other).body, keyed(other).pinned) == ("Base\nfirst\nsecond", True)


@pytest.fixture
def pair(tmp_path):
    """Two clones that share a project with the key `cache`."""
    git(tmp_path, "init", "--bare", "memory.git")
    team = Team(tmp_path, f"git+{tmp_path / 'memory.git'}")
    first, second = team.clone("first"), team.clone("second")
    first.save("Base", key="cache")
    sync(first, second, first)
    yield first, second
    team.close()


@pytest.mark.parametrize("git_branch", ["main", "develop", "release/2.1", "default", "used"])
def test_on_a_shared_git_branch_it_takes_only_its_starters_saves(pair, git_branch):
    first, second = (switch_branch(memory, git_branch) for memory in pair)
    if git_branch == "default":
        git(first.directory, "update-ref", "refs/remotes/origin/default", "HEAD")
        git(first.directory, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/default")
    if git_branch == "used":
        second.save("Base", key="cache")
        sync(second, first)
    first.start_branch("redis")
    first.save("Redis", key="cache")
    sync(first, second)
    assert branches.current(second.space) is None and second.save("Refunds").scope == "project"
    second.start_branch("own")
    sync(second, first)
    assert (listed(first), listed(second)) == (["Redis", "Refunds"], ["Base", "Refunds"])


@pytest.mark.parametrize(
    ("starter", "saver", "is_taken"),
    [
        (("dev", "dev"), ("claude-code", "claude-code:1:1"), True),
        (("claude-code", "claude-code:1:1"), ("dev", "dev"), True),
        (("claude-code", "claude-code:1:1"), ("claude-code", "claude-code:2:2"), True),
        (("claude-code", "claude-code:1:1"), ("codex", "codex:2:2"), False),
        (("dev", "dev"), ("ci", "ci"), False),
    ],
)
def test_who_the_starter_is(pair, starter, saver, is_taken):
    def acting(memory, actor):
        return Memory(memory.store, memory.directory, actor=Actor(*actor))

    first, second = pair
    acting(first, starter).start_branch("redis")
    sync(first, second)
    assert acting(first, saver).save("Here").scope == ("branch" if is_taken else "project")
    assert acting(second, starter).save("On another machine").scope == "project"


@pytest.mark.parametrize("arrives_late", [False, True])
def test_abandoning_gives_the_project_what_a_teammate_saved_on_it(pair, arrives_late):
    first, second = (switch_branch(memory, "try") for memory in pair)
    first.start_branch("redis")
    first.save("Mine")
    sync(first, second)
    assert second.save("Refunds", pinned=True).scope == "branch" and "first's context branch" in told(second)
    second.save("Redis", key="cache")
    if not arrives_late:
        sync(second, first)
    first.abandon_branch()
    sync(first, second, first)
    for memory in (first, second):
        assert listed(memory) == ["Abandoned the experiment redis", "Base", "Redis", "Refunds"]
        assert "Refunds" in memory.brief().text
        assert keyed(memory).body == "Base" and len(memory.conflicts()) == 1


@pytest.mark.parametrize("status", ["active", "abandoned"])
def test_saves_that_a_format_1_client_put_on_a_trunk_branch_reach_the_project(pair, monkeypatch, status):
    first, second = pair
    with first.action("branch.start") as action:
        branch = create(action, "branch", {"title": "redis", "status": "active"})
    first.save("Mine")
    sync(first, second)
    with monkeypatch.context() as patch:
        patch.setattr(scopes, "is_shared_by_name", lambda _: False)
        assert second.save("Refunds").scope == second.save("Postgres", key="cache").scope == "branch"
    with first.action("branch.abandon") as action:
        action.update(branch.uid, {"status": status})
    sync(first, second)
    assert {"Refunds", "Postgres"} <= {*listed(second)}
    assert "Refunds" in second.brief().text
    assert listed(second) == ["Postgres", "Refunds"] and keyed(second).body == "Postgres"


def test_a_save_that_arrives_after_the_merge_takes_its_key(pair):
    first, second = (switch_branch(memory, "try") for memory in pair)
    first.start_branch("redis")
    sync(first, second)
    second.save("Redis", key="cache")
    first.merge_branch()
    sync(second, first)
    first.brief()
    assert listed(first) == ["Redis"] and keyed(first).body == "Redis"
