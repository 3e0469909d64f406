import shutil

import pytest

from contextui.actions import plans
from tests.importing.rows import counts
from tests.importing.stores import reasons, run_import
from tests.support import git

SPEC = "specs/001-shop/tasks.md"
CHANGE = "openspec/changes/add-cart/tasks.md"
ARCHIVED = "openspec/changes/archive/2026-03-01-add-cart/tasks.md"
SPEC_KIT = """# Tasks: Online shop

## Format: `[ID] [P?] Description`
- **[P]**: Can run in parallel

## Phase 1: Setup
- [X] T001 Create the project

## Phase 2: Paying (Priority: P1)
**Goal**: Take money.

### Implementation
- [ ] T002 [P] [US1] Create the Order model
- [ ] **T003** [P] Create the Card model
- [ ] T004 Charge the card (depends on T002-T003)
- [ ] T005 Send a receipt, which does not depend on T002

## Dependencies
- T004 blocks T005
- Setup (T001) before the models (T002, T003)

## Implementation Strategy
### Phase 1: First release
1. Complete Setup

## Validation Checklist
- [ ] Each task names a file
"""
KIRO = """# Implementation Plan

- [x] 1. Set up
- [ ]* 1.1 Test the set-up
- [-] 2. Build the form
  - Validate each field
  - _Requirements: 1.1_
- [ ] 3. Send it
  - [ ] 3.1 Post the form to the server and
    show its reply
  - [ ]* 3.2 Test the posting
"""


@pytest.fixture
def take(memory, repo):
    def run(files, path=""):
        for name, content in files.items():
            (repo / name).parent.mkdir(parents=True, exist_ok=True)
            (repo / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return run_import(memory, "markdown", repo / (path or next(iter(files)).partition("/")[0]))

    return run


def listed(*tasks):
    lines = (
        task if task.startswith("#") else f"- [{'x' if task.endswith('!') else ' '}] 1.{number} {task.rstrip('!')}"
        for number, task in enumerate(tasks, 1)
    )
    return "\n".join(lines) + "\n"


def tree(memory):
    def below(node):
        return [(child.title, below(child)) if child.children else child.title for child in node.children]

    [plan] = memory.plans()
    return below(plans.tree(memory.space, plan.id))


def ready(memory):
    return sorted(issue.title for issue in memory.ready())


def move(repo, old, new):
    (repo / new).parent.parent.mkdir(exist_ok=True)
    (repo / old).parent.rename((repo / new).parent)


@pytest.mark.parametrize("path", [SPEC, "specs/001-shop", "specs", "."])
def test_a_spec_kit_list_becomes_a_plan(memory, take, path):
    take({SPEC: SPEC_KIT, "specs/001-shop/plan.md": "# Plan\n\n## Summary\n\nSell things.\n"}, path)
    paying = [
        "T002 Create the Order model",
        "T003 Create the Card model",
        "T004 Charge the card (depends on T002-T003)",
        "T005 Send a receipt, which does not depend on T002",
    ]
    assert tree(memory) == [("Setup", ["T001 Create the project"]), ("Paying (Priority: P1)", paying)]
    assert ready(memory) == paying[:2]
    order, card, charge, receipt = map(memory.show, paying)
    assert (order.external_id, order.tags) == ("T002", ["parallel", "us1"])
    assert (set(charge.blocked_by), receipt.blocked_by) == ({order.id, card.id}, [charge.id])
    assert card.blocked_by == [memory.show("T001").id]
    assert memory.show("Online shop").body.startswith("Sell things.")
    assert counts(take({}, SPEC)) == (0, 0, 8)


def test_a_kiro_list_is_found_in_its_hidden_folder(memory, take):
    take({".kiro/specs/contact-form/tasks.md": KIRO}, ".")
    posting = "Post the form to the server and show its reply"
    assert tree(memory) == [
        ("Set up", ["Test the set-up"]),
        "Build the form",
        ("Send it", [posting, "Test the posting"]),
    ]
    form, optional = memory.show("Build the form"), memory.show("Test the posting")
    assert (form.status, form.description) == ("in_progress", "- Validate each field\n- _Requirements: 1.1_")
    assert (optional.priority, optional.tags) == ("low", ["optional"])
    assert "Test the set-up" not in ready(memory)
    assert memory.show("Contact form").status == "active"


def test_documents_checklists_and_templates_are_neither_notes_nor_work(memory, take):
    names = ("001-shop/spec.md", "001-shop/checklists/ux.md", "002-unplanned/spec.md", "glossary.md")
    files = {f"specs/{name}": "# Text\n\n- [ ] CHK001 Is it clear?\n" for name in names}
    report = take(files | {SPEC: listed("Done!"), "specs/003-new/tasks.md": "# Tasks: [FEATURE NAME]\n- [ ] T001 Do\n"})
    assert reasons(report.skipped) == {"document of a feature, which stays in its folder": 3, "template": 1}
    template = ".specify/templates/tasks-template.md"
    assert take({template: SPEC_KIT}, template).created == 0
    assert ([note.source for note in memory.notes()], ready(memory)) == (["glossary.md"], [])
    assert [plan.status for plan in memory.plans()] == ["completed"]


def test_another_tasks_file_stays_a_note(memory, take):
    take({"notes/tasks.md": "# Chores\n\n- [ ] Water the plants\n"})
    assert (len(memory.notes()), memory.plans()) == (1, [])


def test_files_that_are_notes_already_go_on_being_updated(memory, take):
    loose, design = "notes/tasks.md", "notes/design.md"
    take({loose: "- [ ] Pay\n", design: "Use cards."})
    assert counts(take({loose: listed("Pay", "Ship"), design: "Use cash."})) == (3, 2, 0)
    assert counts(take({loose: listed("Pay!", "Ship")})) == (0, 2, 3)
    assert (ready(memory), memory.show("design").body) == (["Ship"], "Use cash.")


def test_a_broken_list_is_skipped_and_its_plan_stays(memory, take):
    take({SPEC: listed("Pay")})
    report = take({SPEC: "<<<<<<< ours\n=======\n>>>>>>> theirs\n", "specs/002-cart/tasks.md": listed("Fill")})
    assert ([one.ids for one in report.skipped], ready(memory)) == ([["001-shop/tasks.md"]], ["Fill", "Pay"])


def test_ticking_closes_and_unticking_reopens(memory, take):
    for task, work in (("Pay", ["Pay"]), ("Pay!", []), ("Pay", ["Pay"])):
        take({CHANGE: listed("## 1. Money", task)})
        assert ready(memory) == work


def test_ticking_a_task_that_was_closed_here_keeps_its_reason(memory, take):
    take({CHANGE: listed("## 1. Money", "Pay", "Refund")})
    (task,) = memory.issues("Pay")
    memory.close_issue(task, reason="Paid by card")
    take({CHANGE: listed("## 1. Money", "Pay!", "Refund")})
    assert (memory.show(task).close_reason, memory.conflicts()) == ("Paid by card", [])


def test_inserting_reordering_and_rewording_keep_each_task_its_issue(memory, take):
    before = ["Create the user model", "Add an SSO login page", "Send the welcom mail"]
    after = [
        "Create the order model",
        "Send the welcome mail",
        "Implement a user model with roles",
        "Add an SSO login form",
    ]
    take({CHANGE: listed("## 1. Accounts", *before)})
    model, login, mail = (memory.show(title).id for title in before)
    memory.close_issue(model)
    assert take({CHANGE: listed("## 1. People", *after)}).created == 1
    assert tree(memory) == [("People", after)]
    assert [memory.show(title).id for title in after[1:]] == [mail, model, login]
    assert after[2] not in ready(memory)
    assert counts(take({}, CHANGE)) == (0, 0, 6)


@pytest.mark.parametrize("other", ["Create the order model", "Test the user model", "Create the user2 model"])
def test_a_task_that_replaces_a_closed_one_is_open(memory, take, other):
    take({CHANGE: listed("Create the user model")})
    memory.close_issue("Create the user model")
    take({CHANGE: listed(other)})
    assert ready(memory) == [other]


def test_tasks_with_one_text_are_told_apart_by_their_phase(memory, take):
    take({CHANGE: listed("## 1. Cart", "Run the tests", "## 2. Till", "Run the tests")})
    memory.close_issue(plans.tree(memory.space, "Cart").children[0].id)
    take({CHANGE: listed("## 1. Shelf", "Run the tests", "## 2. Cart", "Run the tests", "## 3. Till", "Run the tests")})
    assert sorted(memory.show(issue.parent).title for issue in memory.ready()) == ["Shelf", "Till"]


def test_a_removed_task_is_no_work_until_it_returns(memory, take):
    take({CHANGE: listed("Pay", "Wrap the gift")})
    gift = memory.show("Wrap the gift").id
    take({CHANGE: listed("Pay")})
    assert (tree(memory), ready(memory), memory.show(gift).status) == (["Pay"], ["Pay"], "closed")
    assert counts(take({}, CHANGE)) == (0, 0, 2)
    take({CHANGE: listed("Wrap the gift", "Pay")})
    assert (tree(memory), memory.show(gift).status) == (["Wrap the gift", "Pay"], "open")


def test_archiving_completes_the_same_plan_and_frees_its_name(memory, repo, take):
    take({CHANGE: listed("Fill the cart!", "Empty the cart")})
    plan = memory.show("Add cart").id
    move(repo, CHANGE, ARCHIVED)
    assert (take({}, "openspec").created, memory.show(plan).status, ready(memory)) == (0, "completed", [])
    assert take({CHANGE: listed("Empty the cart")}).created == 2
    assert (memory.show(plan).status, ready(memory)) == ("completed", ["Empty the cart"])
    assert counts(take({}, "openspec")) == (0, 0, 5)


def test_a_renamed_list_keeps_its_plan_and_a_deleted_one_cancels_it(memory, repo, take):
    take({SPEC: listed("Pay", "Ship"), "specs/glossary.md": "Words"})
    move(repo, SPEC, "specs/002-store/tasks.md")
    assert take({}, "specs").created == 0
    shutil.rmtree(repo / "specs/002-store")
    take({}, "specs")
    assert ([plan.status for plan in memory.plans()], ready(memory)) == (["cancelled"], [])


def test_an_older_checkout_takes_nothing_back(memory, repo, take):
    def commit():
        git(repo, "add", "-A")
        git(repo, "commit", "-m", "Plan")
        take({}, ".")

    take({SPEC: listed("Pay"), CHANGE: listed("Fill")})
    commit()
    move(repo, CHANGE, ARCHIVED)
    (repo / SPEC).write_text(listed("Pay!", "Ship"))
    (repo / "specs/002-mail").mkdir()
    (repo / "specs/002-mail/tasks.md").write_text(listed("Write"))
    commit()
    git(repo, "checkout", "HEAD~")
    take({}, ".")
    assert ready(memory) == ["Ship", "Write"]


@pytest.mark.parametrize("deleted", ["Add cart", "Money"])
def test_what_was_deleted_here_gains_no_tasks(memory, take, deleted):
    take({CHANGE: listed("## 1. Money", "Pay")})
    memory.delete(deleted)
    assert take({CHANGE: listed("## 1. Money", "Pay", "Refund")}).created == 0


def test_an_undone_import_can_be_repeated(memory, take):
    take({SPEC: SPEC_KIT})
    whole = tree(memory)
    memory.undo()
    assert (take({}, SPEC).created, tree(memory)) == (8, whole)


def test_a_task_that_was_ticked_since_the_import_is_not_offered(memory, take, repo):
    take({SPEC: SPEC_KIT})
    assert "Next: T002" in memory.brief().text
    (repo / SPEC).write_text(SPEC_KIT.replace("[ ] T002", "[x] T002"))
    told = memory.brief().text
    assert f"1/5 done, and 1 more ticked or dropped in {SPEC} since it was imported" in told
    assert "Create the Order model" not in told
    assert "Next: T003" in told
    assert ready(memory) == ["T003 Create the Card model"]
    assert memory.claim_next().title == "T003 Create the Card model"
    assert any(f"Left out 1 issue ticked or dropped in {SPEC}" in notice for notice in memory.notices)


def test_a_tick_on_a_namesake_or_on_a_reopened_task_hides_nothing(memory, take, repo):
    take({CHANGE: listed("## Cart", "Write tests", "Add the page!", "## Till", "Write tests")})
    [closed] = memory.issues("status:closed")
    memory.reopen_issue(closed.id)
    (repo / CHANGE).write_text(listed("## Cart", "Write tests!", "Add the page!", "## Till", "Write tests"))
    assert ready(memory) == ["Add the page", "Write tests", "Write tests"]


def test_a_task_whose_id_has_gone_to_another_is_not_offered_unless_it_only_moved(memory, take, repo):
    take({SPEC: "- [ ] T001 Add the cart\n- [ ] T002 Add the till\n- [ ] T003 Add the page\n"})
    memory.edit("T003 Add the page", title="T003 Add the front page")
    (repo / SPEC).write_text("- [ ] T001 Count the sales\n- [ ] T002 Add the cart\n- [ ] T003 Add the page\n")
    assert ready(memory) == ["T001 Add the cart", "T003 Add the front page"]


@pytest.mark.parametrize(
    "kept",
    [
        "1.2 Add the cart",
        "**1.2** Add the *cart* in `src/cart_view.py`",
        "T002a [P] [US1] Add the [cart](docs/cart.md) page",
        "[T002] Add the cart<br>and the till <!-- soon --> today",
        "Add the\n      cart &amp; the ﬁrst till",
        "2.\n  Add the cart",
        "カートを追加する",
    ],
)
def test_of_an_edited_list_only_the_removed_task_is_not_offered(memory, take, repo, kept):
    take({CHANGE: f"- [ ] {kept}\n- [ ] Count the sales\n"})
    before = ready(memory)
    (repo / CHANGE).write_text(f"- [ ] {kept}\n")
    assert sorted(before) == sorted([*ready(memory), "Count the sales"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Document refunds in the README", "Add refund metrics"),
        ("Add refund emails", "Add refund metrics"),
        ("Cache prices in src/shop/api/views.py", "Log errors in src/shop/api/views.py"),
        ("Build the refund form", "Test the refund form"),
    ],
)
def test_another_text_under_the_same_id_is_a_new_task(memory, take, old, new):
    take({SPEC: f"- [ ] T006 {old}\n"})
    first = memory.show(f"T006 {old}").id
    assert take({SPEC: f"- [ ] T006 {new}\n"}).created == 1
    assert (memory.show(first).title, ready(memory)) == (f"T006 {old}", [f"T006 {new}"])
