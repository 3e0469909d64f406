"""Context branches merge field by field, and never take away what others saved."""

import pytest

from contextui.core import branches, conflicts, deletion, edits, notes, references, scopes, undo
from contextui.core.actors import Actor
from contextui.core.workspace import Workspace, create
from contextui.recall import briefing
from tests.support import commit, git, save, switch_branch, titles, told
from tests.sync.contract import Team, sync


@pytest.fixture
def side(space, store, repo, tmp_path):
    """A worktree with a context branch in force. The project has the key `cache`."""
    commit(repo, a="a\n", b="b\n", c="c\n")
    save(space, "Base", key="cache", kind="decision", tags=["old", "kept"], files=["a"], metadata={"x": 1, "y": 1})
    git(repo, "worktree", "add", tmp_path / "side")
    there = Workspace(store, tmp_path / "side")
    branches.start(there, "redis")
    return there


def keyed(space, key="cache"):
    return references.show(space, [key])[0]


def listed(space):
    return sorted(titles(notes.listing(space)))


def test_each_sides_fields_tags_citations_and_metadata_survive(space, side):
    save(side, "Redis", key="cache", tags=["kept", "fast"], files=["a", "b"], ttl="9d", metadata={"x": 2, "y": 1})
    changes = {"pinned": True, "priority": "critical", "rationale": "One file", "metadata": {"x": 1, "z": None}}
    edits.edit(space, "cache", {**changes, "files": ["c"]})
    edits.tag(space, ["cache"], add=["infra"])
    before = keyed(space)
    assert branches.merge(side).conflicts == []
    note = keyed(space)
    assert (note.body, note.pinned, note.priority, note.rationale) == ("Redis", True, "critical", "One file")
    assert (sorted(note.tags), sorted(note.files)) == (["fast", "infra", "kept"], ["b", "c"])
    assert note.metadata == {"x": 2, "z": None} and listed(space) == ["Redis"]
    undo.undo(space)
    assert (keyed(space).id, keyed(space).body, keyed(side).pinned) == (before.id, "Base", False)


@pytest.mark.parametrize("project_is_later", [True, False])
def test_of_two_changes_to_one_field_the_later_wins(space, side, project_is_later):
    steps = [(side, "low"), (space, "critical")]
    save(side, "Redis", key="cache")
    for where, priority in steps if project_is_later else steps[::-1]:
        edits.edit(where, "cache", {"priority": priority})
    branches.merge(side)
    assert keyed(space).priority == ("critical" if project_is_later else "low")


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
def test_texts_that_are_not_both_rewritten_merge(space, side, project, branch, merged):
    save(side, branch, key="cache", what_worked="Pooling")
    save(space, project, key="cache", what_failed="Locks")
    assert branches.merge(side).conflicts == []
    note = keyed(space)
    assert (note.body, note.what_worked, note.what_failed, len(listed(space))) == (merged, "Pooling", "Locks", 1)


@pytest.mark.parametrize(("keep", "body"), [("current", "Basement"), ("other", "Base camp")])
def test_whichever_text_of_a_conflict_is_kept_has_both_sides_other_changes(space, side, keep, body):
    save(side, "Base camp", key="cache", priority="high")
    save(space, "Basement", key="cache", pinned=True)
    assert len(branches.merge(side).conflicts) == 1
    conflicts.resolve(space, "cache", keep)
    assert (keyed(space).body, keyed(space).pinned, keyed(space).priority) == (body, True, "high")


def test_a_key_made_on_both_sides_with_one_text_keeps_both_sides_fields(space, side):
    save(space, "443", key="port", priority="critical", rationale="TLS")
    save(side, "443", key="port", kind="config", tags=["net"])
    assert branches.merge(side).conflicts == []
    note = keyed(space, "port")
    assert (note.priority, note.rationale, note.kind, note.tags) == ("critical", "TLS", "config", ["net"])


@pytest.mark.parametrize(
    ("meanwhile", "key", "others"),
    [
        (lambda space: deletion.delete(space, ["cache"]), "cache", []),
        (lambda space: save(space, "Successor", supersedes=["cache"]), "cache", ["Successor"]),
        (lambda space: edits.edit(space, "cache", {"key": "caching"}), "caching", []),
    ],
)
def test_the_branchs_save_survives_what_became_of_the_projects_note(space, side, meanwhile, key, others):
    save(side, "Redis", key="cache")
    meanwhile(space)
    assert branches.merge(side).conflicts == []
    assert keyed(space, key).body == "Redis" and listed(space) == ["Redis", *others]


def test_two_branches_from_one_version_both_merge(space, side):
    save(side, "Base\nfirst", key="cache", pinned=True)
    other = switch_branch(space, "other")
    branches.start(other, "valkey")
    save(other, "Base\nsecond", key="cache")
    assert branches.merge(side).conflicts == branches.merge(other).conflicts == []
    assert (keyed(other).body, keyed(other).pinned) == ("Base\nfirst\nsecond", True)


@pytest.fixture
def pair(tmp_path):
    """Two clones that share a project with the key `cache`."""
    git(tmp_path, "init", "--bare", "memory.git")
    team = Team(tmp_path, f"git+{tmp_path / 'memory.git'}")
    first, second = team.clone("first"), team.clone("second")
    save(first, "Base", key="cache")
    sync(first, second, first)
    yield first, second
    team.close()


@pytest.mark.parametrize("git_branch", ["main", "develop", "release/2.1", "default", "used"])
def test_on_a_shared_git_branch_it_takes_only_its_starters_saves(pair, git_branch):
    first, second = (switch_branch(space, git_branch) for space in pair)
    if git_branch == "default":
        git(first.directory, "update-ref", "refs/remotes/origin/default", "HEAD")
        git(first.directory, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/default")
    if git_branch == "used":
        save(second, "Base", key="cache")
        sync(second, first)
    branches.start(first, "redis")
    save(first, "Redis", key="cache")
    sync(first, second)
    assert branches.current(second) is None and save(second, "Refunds").scope == "project"
    branches.start(second, "own")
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
    def acting(space, actor):
        return Workspace(space.store, space.directory, actor=Actor(*actor))

    first, second = pair
    branches.start(acting(first, starter), "redis")
    sync(first, second)
    assert save(acting(first, saver), "Here").scope == ("branch" if is_taken else "project")
    assert save(acting(second, starter), "On another machine").scope == "project"


@pytest.mark.parametrize("arrives_late", [False, True])
def test_abandoning_gives_the_project_what_a_teammate_saved_on_it(pair, arrives_late):
    first, second = (switch_branch(space, "try") for space in pair)
    branches.start(first, "redis")
    save(first, "Mine")
    sync(first, second)
    assert save(second, "Refunds", pinned=True).scope == "branch" and "first's context branch" in told(second)
    save(second, "Redis", key="cache")
    if not arrives_late:
        sync(second, first)
    branches.abandon(first)
    sync(first, second, first)
    for space in (first, second):
        assert listed(space) == ["Abandoned the experiment redis", "Base", "Redis", "Refunds"]
        assert "Refunds" in briefing.brief(space).text
        assert keyed(space).body == "Base" and len(conflicts.listing(space)) == 1


@pytest.mark.parametrize("status", ["active", "abandoned"])
def test_saves_that_a_format_1_client_put_on_a_trunk_branch_reach_the_project(pair, monkeypatch, status):
    first, second = pair
    with first.action("branch.start") as action:
        branch = create(action, "branch", {"title": "redis", "status": "active"})
    save(first, "Mine")
    sync(first, second)
    with monkeypatch.context() as patch:
        patch.setattr(scopes, "is_shared_by_name", lambda _: False)
        assert save(second, "Refunds").scope == save(second, "Postgres", key="cache").scope == "branch"
    with first.action("branch.abandon") as action:
        action.update(branch.uid, {"status": status})
    sync(first, second)
    assert {"Refunds", "Postgres"} <= {*listed(second)}
    assert "Refunds" in briefing.brief(second).text
    assert listed(second) == ["Postgres", "Refunds"] and keyed(second).body == "Postgres"


def test_a_save_that_arrives_after_the_merge_takes_its_key(pair):
    first, second = (switch_branch(space, "try") for space in pair)
    branches.start(first, "redis")
    sync(first, second)
    save(second, "Redis", key="cache")
    branches.merge(first)
    sync(second, first)
    briefing.brief(first)
    assert listed(first) == ["Redis"] and keyed(first).body == "Redis"
