import pytest

from contextui.core import (
    checkpoint_resume,
    checkpoints,
    deletion,
    edits,
    history,
    issues,
    plans,
    sessions,
    threads,
    undo,
)
from contextui.core.checkpoint_split import Part, propose, split
from contextui.core.checkpoints import create_checkpoint
from contextui.errors import BadInput, NotFound
from tests.support import commit, save, switch_branch, titles, told


def held(space, reference):
    return "".join(sorted(titles(checkpoints.held_notes(space, reference))))


@pytest.fixture
def abc(space):
    return [
        save(space, "A", key="auth-a", kind="decision", tags=["auth"]),
        save(space, "B", key="auth-b", tags=["two words"]),
        save(space, "C", kind="fact"),
    ]


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({}, "ABC"),
        ({"notes": ["C"]}, "C"),
        ({"tags": ["auth", "two words"]}, "AB"),
        ({"kinds": ["decision", "fact"]}, "AC"),
        ({"keys": ["auth-*"], "kinds": ["note"]}, "B"),
        ({"filter": "tag:auth", "notes": ["C"]}, "AC"),
        ({"tags": ["none"]}, ""),
    ],
)
def test_what_a_checkpoint_selects(space, abc, selection, expected):
    assert create_checkpoint(space, "it", **selection).note_count == len(expected)
    assert held(space, "it") == expected


def test_in_a_session_it_takes_the_sessions_notes_and_duration(space, abc, clock):
    earlier = create_checkpoint(space, "earlier")
    sessions.start(space, "Work")
    save(space, "D")
    clock.advance("90m")
    checkpoint = create_checkpoint(space, "it")
    assert (held(space, "it"), checkpoint.duration_seconds, checkpoint.previous) == ("D", 5400, earlier.id)


def test_it_holds_git_state_and_drafts_the_sections_not_given(space, repo):
    (repo / "README").write_text("Changed")
    save(space, "Use Redis", kind="decision", rationale="It is there")
    save(space, "Polling", what_failed="Hits the limit")
    save(space, "Half done", kind="progress")
    plans.create_plan(space, "Plan", "- [x] Form\n- Webhook")
    threads.open_thread(space, "How large?")
    drafted = create_checkpoint(space, "drafted")
    assert (drafted.branch, drafted.git.changed_files, len(drafted.git.recent_commits)) == ("main", ["README"], 1)
    assert (drafted.summary, drafted.decisions) == ("Half done", "- Use Redis · Why: It is there")
    assert (drafted.remaining, drafted.remarks) == (["Webhook", "How large?"], "- Polling · Failed: Hits the limit")
    given = create_checkpoint(space, "given", summary="S", decisions="D", remaining=["R"], remarks="N", status="done")
    assert (given.summary, given.decisions, given.remaining, given.remarks) == ("S", "D", ["R"], "N")


def test_later_edits_and_deletions_never_change_it(space, abc):
    checkpoint = create_checkpoint(space, "it")
    edits.edit(space, "A", {"body": "Changed", "tags": []})
    deletion.delete(space, ["B"])
    assert checkpoints.show(space, "it") == checkpoint
    assert checkpoints.held_notes(space, "it") == abc[::-1]
    with pytest.raises(BadInput, match="frozen"):
        edits.edit(space, "it", {"summary": "Rewritten"})


def test_adding_removing_and_deleting_can_be_undone(space, abc):
    create_checkpoint(space, "it", notes=["A"])
    checkpoints.add(space, "it", ["B"])
    assert checkpoints.remove(space, "it", ["A"]).decisions == ""
    with pytest.raises(BadInput, match="does not hold"):
        checkpoints.remove(space, "it", ["C"])
    deletion.delete(space, ["it"])
    seen = []
    for _ in range(3):
        undo.undo(space)
        seen.append(held(space, "it"))
    assert seen == ["B", "AB", "A"]


def test_a_diff_with_the_present_equals_one_with_a_checkpoint_of_it(space, abc):
    create_checkpoint(space, "before")
    edits.edit(space, "A", {"body": "A2"})
    deletion.delete(space, ["B"])
    save(space, "D")
    create_checkpoint(space, "after")
    for other in (None, "after"):
        changes = {change.title: change.change for change in checkpoints.diff(space, "before", other)}
        assert changes == {"A2": "changed", "B": "removed", "D": "added"}


def test_a_split_keeps_the_source_and_reports_what_is_left(space, abc, repo, clock):
    source = create_checkpoint(space, "all")
    clock.advance("1h")
    commit(repo)
    later = switch_branch(space, "feature")
    result = split(later, "all", [Part("decided", "kind:decision"), Part("picked", notes=["A", abc[1].id])])
    assert [held(space, name) for name in ("all", "decided", "picked")] == ["ABC", "A", "AB"]
    assert result.unassigned == [abc[2].id]
    assert abc[2].id in told(later)
    for part in result.parts:
        assert (part.created_at, part.commit, part.git) == (source.created_at, source.commit, source.git)
        assert (part.branch, part.split_from) == ("main", source.id)
    assert checkpoint_resume.resume(space).checkpoint.id == source.id


def test_a_split_matches_tags_as_frozen_or_as_they_are_now(space, abc):
    create_checkpoint(space, "all")
    edits.tag(space, ["A"], remove=["auth"])
    edits.edit(space, "C", {"body": "C2", "tags": ["auth"]})
    parts = propose(space, "all")
    assert [(part.name, len(part.notes)) for part in parts] == [("auth", 2), ("two words", 1)]
    split(space, "all", [Part(part.name, part.filter) for part in parts] + [Part("rest", "-tag:auth")])
    assert [held(space, name) for name in ("auth", "two words", "rest")] == ["AC", "B", "B"]


@pytest.mark.parametrize("bad", [Part("empty", "tag:none"), Part("unselective"), Part("GOOD", "tag:auth")])
def test_one_bad_part_refuses_the_split(space, abc, bad):
    create_checkpoint(space, "all")
    with pytest.raises(BadInput):
        split(space, "all", [Part("good", "tag:auth"), bad])
    assert titles(checkpoints.listing(space)) == ["all"]


def test_resume_picks_this_branchs_newest_else_any_or_the_one_named(space, repo):
    with pytest.raises(NotFound, match="checkpoint create"):
        checkpoint_resume.resume(space)
    create_checkpoint(space, "3")
    create_checkpoint(space, "on-main")
    create_checkpoint(switch_branch(space, "feature"), "on-feature")
    picked = [checkpoint_resume.resume(space, reference).checkpoint.name for reference in (None, "1", "feat")]
    assert picked == ["on-main", "on-feature", "on-feature"]
    assert checkpoint_resume.resume(space).warnings == []
    commit(repo)
    elsewhere = checkpoint_resume.resume(switch_branch(space, "third"))
    assert elsewhere.checkpoint.name == "on-feature"
    assert ["branch feature" in elsewhere.warnings[0], "HEAD has moved" in elsewhere.warnings[1]] == [True, True]
    assert history.log_length(space) == 3
    create_checkpoint(space, "newest")
    assert checkpoint_resume.resume(space, "3").checkpoint.name == "3"


def test_remaining_items_become_issues_once_and_are_marked_when_finished(space):
    create_checkpoint(space, "it", remaining=["Write docs", "Ship"])
    assert titles(checkpoint_resume.issues_from_remaining(space, "it")) == ["Write docs", "Ship"]
    assert checkpoint_resume.issues_from_remaining(space, "it") == []
    issues.set_status(space, ["Ship"], "closed")
    assert [item.outcome for item in checkpoint_resume.resume(space).remaining] == ["open", "done"]
