import json

import pytest

from contextui import ContextuiError
from contextui.actions import issues, plans
from tests.cli.shell import Shell
from tests.support import titles


def test_entries_name_each_other_in_any_order_and_are_one_step(memory):
    plan, old = memory.create_plan("Pay"), memory.create_issue("Old")
    entries = [
        {"title": "Form", "parent": "epic", "blocked_by": ["Hook", old.id], "tags": ["ui"]},
        {"title": "Payments", "ref": "Epic", "type": "epic"},
        {"title": "Hook", "parent": "Payments", "discovered_from": "Old", "priority": "P1"},
    ]
    form, epic, hook = issues.create_batch(memory.space, entries, plan=plan.id)
    assert (sorted(form.blocked_by), form.tags) == (sorted([hook.id, old.id]), ["ui"])
    assert (hook.discovered_from, hook.priority, hook.plan, hook.parent) == ([old.id], "high", plan.id, epic.id)
    assert titles(plans.tree(memory.space, plan.id).walk()) == ["Pay", "Payments", "Form", "Hook"]
    memory.undo()
    assert titles(memory.issues()) == ["Old"]


@pytest.mark.parametrize(
    ("entries", "told"),
    [
        ([], "at least one"),
        ([{"title": "A"}, {"description": "B"}], "Issue 2: An issue needs a title"),
        ([{"title": "A"}, {"title": "B", "parnt": "A"}], "Did you mean parent?"),
        ([{"title": "A"}, {"title": "B", "related": ["nothing"]}], "Issue 2: There is no issue"),
        ([{"title": "A", "parent": "B"}, {"title": "B", "parent": "A"}], "cycle of parents: “A” → “B” → “A”"),
        ([{"title": "A", "blocked_by": ["B"]}, {"title": "B", "blocked_by": ["A"]}], "cycle of blockers"),
        ([{"title": "A", "ref": "x"}, {"title": "B", "ref": "X"}], "Two issues have the ref"),
        ([{"title": "A"}, {"title": "A"}, {"title": "B", "parent": "A"}], "Several of these"),
        ([{"title": f"T{n}", "parent": f"T{n - 1}" if n else None} for n in range(60)], "at most 50 deep"),
    ],
)
def test_a_bad_batch_makes_nothing(memory, entries, told):
    with pytest.raises(ContextuiError) as error:
        issues.create_batch(memory.space, entries)
    assert told in str(error.value)
    assert len(memory.log()) == 0


def test_the_command_line_reads_a_batch(repo, monkeypatch):
    monkeypatch.chdir(repo)
    cli = Shell()
    lines = "\ufeff" + "\r\n".join(map(json.dumps, [{"title": "Epic"}, {"title": "Step", "parent": "Epic"}]))
    epic, step = cli("issue create --from -", stdin=lines)["items"]
    assert step["parent"] == epic["id"]
    assert "only with --parent or --plan" in cli.fails(2, "issue create --from - --type bug", stdin=lines)
    assert "needs a title" in cli.fails(2, "issue create")
