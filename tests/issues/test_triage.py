"""Assigning issues, and sorting and filtering lists."""

import pytest

from contextui.errors import BadInput
from contextui.model.vocabulary import SORTS
from tests.mcp.clients import in_memory
from tests.support import titles


def test_an_assignee_is_set_filtered_by_and_cleared(memory, agent):
    memory.create_issue("Mine", assignee="me")
    memory.create_issue("Theirs", assignee="@Agent")
    memory.create_issue("Free")
    memory.save("A note")
    assert [one.assignee for one in memory.issues()] == ["developer", "Agent", None]
    assert titles(memory.issues("assignee:me")) == ["Mine"]
    assert titles(agent.issues("assignee:me")) == titles(memory.issues("assignee:@ag*")) == ["Theirs"]
    assert titles(memory.issues("-assignee:me")) == ["Theirs", "Free"]
    assert (titles(memory.issues("assignee:none")), memory.notes("assignee:none")) == (["Free"], [])
    assert memory.edit("Mine", assignee="").assignee is memory.edit("Theirs", assignee="none").assignee is None


def test_next_takes_the_callers_issues_first_and_others_last(memory, agent):
    memory.create_issue("Theirs", assignee="developer", priority="critical")
    memory.create_issue("Free", priority="high")
    memory.create_issue("Later", assignee="AGENT", priority="low")
    memory.create_issue("Own", assignee="agent")
    ready = [line.text for line in agent.brief(budget=2000).lines if line.text.startswith("Ready")]
    assert "Own · assigned to you" in ready[0] and "Theirs · assigned to developer" in ready[3]
    assert [text.partition(": ")[2].split()[0] for text in ready] == ["Own", "Later", "Free", "Theirs"]
    assert [agent.claim_next().title for _ in range(4)] == ["Own", "Later", "Free", "Theirs"]
    assert "is assigned to developer" in agent.notices[0]


def test_a_plans_next_step_follows_the_assignees(memory, agent):
    memory.create_plan("Plan", "- One\n- Two\n- Three")
    memory.edit("One", assignee="me")
    assert (memory.show("Plan").next.title, agent.show("Plan").next.title) == ("One", "Two")
    memory.edit("Three", assignee="agent")
    assert "Next: Three · assigned to you" in agent.brief().text


@pytest.fixture
def issues(memory, agent, clock):
    epic = memory.create_issue("zebra", type="epic", priority="low")
    clock.advance("1d")
    middle = agent.create_issue("Mango", type="bug", parent=epic, assignee="zoe", status="backlog")
    clock.advance("1d")
    memory.create_issue("apple", priority="critical", assignee="Bob")
    clock.advance("1d")
    memory.comment(middle, "Changed last")
    agent.claim("apple")


@pytest.mark.parametrize(
    ("sort", "initials"),
    {
        "title": "aMz",
        "-title": "zMa",
        "created": "zMa",
        "age": "aMz",
        "-age": "zMa",
        "updated": "zaM",
        "-priority": "zMa",
        "type": "Mza",
        "status": "Mza",
        "author": "Maz",
        "epic": "Maz",
        "-holder": "aMz",
        "assignee": "aMz",
        "-assignee": "Maz",
    }.items(),
)
def test_issues_sort_with_missing_values_last(memory, issues, sort, initials):
    assert "".join(one.title[0] for one in memory.issues(sort=sort)) == initials


async def test_agents_sort_and_filter_lists(memory, issues):
    async with in_memory(memory) as call:
        oldest = await call("list", what="issues", filter="-assignee:none", sort="created", limit=1)
        assert "Mango (bug, backlog, assigned to zoe, 1 comment" in oldest and "apple" not in oldest
        assert "cannot be sorted" in await call.fails("list", what="claims", sort="created")


def test_numbered_ids_sort_by_number(memory):
    parent = memory.create_issue("Parent")
    children = [memory.create_issue(f"Child {number}", parent=parent).id for number in range(11)]
    assert [one.id for one in memory.issues(sort="id")] == [parent.id, *children]


def test_notes_sort_by_key_and_reads(memory):
    memory.save("# Bb", key="z"), memory.save("Cc"), memory.save("aa", key="Y")
    memory.show("z")
    assert titles(memory.notes(sort="key")) == titles(memory.notes(sort="title")) == ["aa", "Bb", "Cc"]
    assert titles(memory.notes(sort="-reads")) == ["Bb", "aa", "Cc"]


def test_every_list_takes_each_of_its_fields_and_names_them_in_an_error(memory):
    memory.save("Note"), memory.open_thread("Thread"), memory.create_plan("Plan", "- Issue")
    for record, fields in SORTS.items():
        listing = getattr(memory, f"{record}s")
        assert all(len(listing(sort=sign + field)) == 1 for field in fields for sign in ("", "-"))
        with pytest.raises(BadInput, match=r"Did you mean.*created"):
            listing(sort="creatd")


def test_until_matches_what_since_does_not(memory, issues):
    assert titles(memory.issues("until:36h")) == ["zebra"]
    assert titles(memory.issues("since:36h")) == ["apple", "Mango"]
    assert titles(memory.issues("since:36h until:12h")) == ["apple"]


def test_the_oldest_open_bugs_take_one_command(cli):
    for title, priority in (("Closed", "low"), ("Old", "low"), ("Middle", "normal"), ("New", "high")):
        cli(f"issue create {title} --type bug --priority {priority} --assignee ann")
    cli("issue close Closed")
    assert cli.each("title", "issue list type:bug --sort created --limit 2") == ["Old", "Middle"]
    assert cli.each("title", "issue list --all --sort -created") == ["New", "Middle", "Old", "Closed"]
    assert "→ann Old" in cli.text("issue list")
    assert cli("edit Old --assignee ''")["assignee"] is None
