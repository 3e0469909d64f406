import pytest

from contextui import BadInput, NotFound
from contextui.actions import checkpoints
from contextui.actions.checkpoints import Part, create_checkpoint, propose, split
from tests.support import checkpoint_named, commit, on_branch, switch_branch, titles, told


def held(memory, reference):
    return "".join(sorted(titles(checkpoints.held_notes(memory.space, reference))))


@pytest.fixture
def abc(memory):
    return [
        memory.save("A", key="auth-a", kind="decision", tags=["auth"]),
        memory.save("B", key="auth-b", tags=["two words"]),
        memory.save("C", kind="fact"),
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
def test_what_a_checkpoint_selects(memory, abc, selection, expected):
    assert create_checkpoint(memory.space, "it", **selection).note_count == len(expected)
    assert held(memory, "it") == expected


def test_in_a_session_it_takes_the_sessions_notes_and_duration(memory, abc, clock):
    earlier = memory.create_checkpoint("earlier")
    memory.start_session("Work")
    memory.save("D")
    clock.advance("90m")
    checkpoint = memory.create_checkpoint("it")
    assert (held(memory, "it"), checkpoint.duration_seconds, checkpoint.previous) == ("D", 5400, earlier.id)


def test_it_holds_git_state_and_drafts_the_sections_not_given(memory, repo):
    (repo / "README").write_text("Changed")
    memory.save("Use Redis", kind="decision", rationale="It is there")
    memory.save("Polling", what_failed="Hits the limit")
    memory.save("Half done", kind="progress")
    memory.create_plan("Plan", "- [x] Form\n- Webhook")
    memory.open_thread("How large?")
    drafted = memory.create_checkpoint("drafted")
    assert (drafted.branch, drafted.git.changed_files, len(drafted.git.recent_commits)) == ("main", ["README"], 1)
    assert (drafted.summary, drafted.decisions) == ("Half done", "- Use Redis · Why: It is there")
    assert (drafted.remaining, drafted.remarks) == (["Webhook", "How large?"], "- Polling · Failed: Hits the limit")
    given = memory.create_checkpoint("given", summary="S", decisions="D", remaining=["R"], remarks="N", status="done")
    assert (given.summary, given.decisions, given.remaining, given.remarks) == ("S", "D", ["R"], "N")


def test_later_edits_and_deletions_never_change_it(memory, abc):
    checkpoint = memory.create_checkpoint("it")
    memory.edit("A", body="Changed", tags=[])
    memory.delete("B")
    assert checkpoint_named(memory, "it") == checkpoint
    assert checkpoints.held_notes(memory.space, "it") == abc[::-1]
    with pytest.raises(BadInput, match="frozen"):
        memory.edit("it", summary="Rewritten")


def test_adding_removing_and_deleting_can_be_undone(memory, abc):
    memory.create_checkpoint("it", notes=["A"])
    checkpoints.add(memory.space, "it", ["B"])
    assert checkpoints.remove(memory.space, "it", ["A"]).decisions == ""
    with pytest.raises(BadInput, match="does not hold"):
        checkpoints.remove(memory.space, "it", ["C"])
    memory.delete("it")
    seen = []
    for _ in range(3):
        memory.undo()
        seen.append(held(memory, "it"))
    assert seen == ["B", "AB", "A"]


def test_a_diff_with_the_present_equals_one_with_a_checkpoint_of_it(memory, abc):
    memory.create_checkpoint("before")
    memory.edit("A", body="A2")
    memory.delete("B")
    memory.save("D")
    memory.create_checkpoint("after")
    for other in (None, "after"):
        changes = {change.title: change.change for change in memory.diff("before", other)}
        assert changes == {"A2": "changed", "B": "removed", "D": "added"}


def test_a_split_keeps_the_source_and_reports_what_is_left(memory, abc, repo, clock):
    source = memory.create_checkpoint("all")
    clock.advance("1h")
    commit(repo)
    later = switch_branch(memory, "feature")
    result = split(later.space, "all", [Part("decided", "kind:decision"), Part("picked", notes=["A", abc[1].id])])
    assert [held(memory, name) for name in ("all", "decided", "picked")] == ["ABC", "A", "AB"]
    assert result.unassigned == [abc[2].id]
    assert abc[2].id in told(later)
    for part in result.parts:
        assert (part.created_at, part.commit, part.git) == (source.created_at, source.commit, source.git)
        assert (part.branch, part.split_from) == ("main", source.id)
    assert memory.resume().checkpoint.id == source.id


def test_a_split_matches_tags_as_frozen_or_as_they_are_now(memory, abc):
    memory.create_checkpoint("all")
    memory.tag("A", remove=["auth"])
    memory.edit("C", body="C2", tags=["auth"])
    parts = propose(memory.space, "all")
    assert [(part.name, len(part.notes)) for part in parts] == [("auth", 2), ("two words", 1)]
    split(memory.space, "all", [Part(part.name, part.filter) for part in parts] + [Part("rest", "-tag:auth")])
    assert [held(memory, name) for name in ("auth", "two words", "rest")] == ["AC", "B", "B"]


@pytest.mark.parametrize("bad", [Part("empty", "tag:none"), Part("unselective"), Part("GOOD", "tag:auth")])
def test_one_bad_part_refuses_the_split(memory, abc, bad):
    memory.create_checkpoint("all")
    with pytest.raises(BadInput):
        split(memory.space, "all", [Part("good", "tag:auth"), bad])
    assert titles(memory.checkpoints(all=True)) == ["all"]


def test_resume_picks_this_branchs_newest_else_any_or_the_one_named(memory, repo):
    with pytest.raises(NotFound, match="checkpoint create"):
        memory.resume()
    memory.create_checkpoint("3")
    memory.create_checkpoint("on-main")
    on_branch(memory, "feature").create_checkpoint("on-feature")
    picked = [memory.resume(reference).checkpoint.name for reference in (None, "1", "feat")]
    assert picked == ["on-main", "on-feature", "on-feature"]
    assert memory.resume().warnings == []
    commit(repo)
    elsewhere = switch_branch(memory, "third").resume()
    assert elsewhere.checkpoint.name == "on-feature"
    assert ["branch feature" in elsewhere.warnings[0], "HEAD has moved" in elsewhere.warnings[1]] == [True, True]
    assert len(memory.log()) == 3
    memory.create_checkpoint("newest")
    assert memory.resume("3").checkpoint.name == "3"


def test_remaining_items_become_issues_once_and_are_marked_when_finished(memory):
    memory.create_checkpoint("it", remaining=["Write docs", "Ship"])
    assert titles(checkpoints.issues_from_remaining(memory.space, "it")) == ["Write docs", "Ship"]
    assert checkpoints.issues_from_remaining(memory.space, "it") == []
    memory.close_issue("Ship")
    assert [item.outcome for item in memory.resume().remaining] == ["open", "done"]


def test_drafts_leave_out_chatter_unless_there_is_nothing_else(memory):
    memory.save("Tests are green", kind="decision")
    assert "Tests are green" in memory.create_checkpoint("only chatter").decisions
    memory.save("Sessions live in Redis", kind="decision")
    memory.save("Ran the tests again.")
    checkpoint = memory.create_checkpoint("with a decision")
    assert checkpoint.summary == "Sessions live in Redis"
    assert "Redis" in checkpoint.decisions and "green" not in checkpoint.decisions
