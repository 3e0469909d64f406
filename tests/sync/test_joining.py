"""Teammates who run `init`, import the project's files and only then sync, or who import from an older checkout."""

import json

import pytest

from contextui.actions import inbox
from contextui.setup import project_facts
from contextui.store import health
from tests.support import Memory, commit, git
from tests.sync.contract import sync

RULES = {"Style": "Lines have at most 100 characters.", "Security": "Never log cards.", "Deploys": "Not on Fridays."}
TASKS = "specs/001-refunds/tasks.md"


def rules(**changed):
    sections = ((name, text) for name, text in (RULES | changed).items() if text)
    return "# Shop\n" + "".join(
        f"\n## {name}\n\n{text}\n\n{f'{text[:5]} {name} matters. ' * 25}\n" for name, text in sections
    )


@pytest.fixture
def remote_url(tmp_path):
    git(tmp_path, "init", "--bare", "--initial-branch", "main", "host.git")
    return f"git+{tmp_path / 'host.git'}"


@pytest.fixture
def alice(team, monkeypatch):
    monkeypatch.delenv("CONTEXTUI_ACTOR")
    made = person(team, "Alice")
    git(team.folder / "upstream", "config", "receive.denyCurrentBranch", "updateInstead")
    commit(made.directory, **{"CLAUDE.md": rules(), "Makefile": "test:\n"})
    git(made.directory, "push")
    join(made)
    return made


def person(team, name):
    named = team.clone(name)
    git(named.directory, "config", "user.name", name)
    return Memory(named.store, named.directory)


def agent_of(memory, name="bot"):
    return Memory(memory.store, memory.directory, actor=name)


def take(memory, text=None, name="CLAUDE.md", format="markdown"):
    if text is not None:
        (memory.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (memory.directory / name).write_text(text)
    return memory.import_data(format, memory.directory / name)


def join(memory):
    project_facts.save_facts(memory.space, project_facts.propose_facts(memory.space))
    take(memory)
    return sync(memory)


def publish(memory, text, name="CLAUDE.md", *, committed=True, format="markdown"):
    (memory.directory / name).parent.mkdir(parents=True, exist_ok=True)
    (memory.directory / name).write_text(text)
    if committed:
        commit(memory.directory)
        git(memory.directory, "push")
    take(memory, name=name, format=format)
    sync(memory)


def with_text(memory, words):
    return [note.id for note in memory.notes() if words in note.body]


def bodies(memory):
    return sorted(note.body for note in memory.notes())


def written(memory):
    return [entry for entry in inbox.entries(memory.space) if entry.reason == "written"]


# The Inbox


@pytest.mark.parametrize("is_agent", [False, True])
def test_importing_what_the_team_has_is_no_inbox_entry(team, alice, is_agent):
    cara = person(team, "Cara")
    join(agent_of(cara) if is_agent else cara)
    sync(alice)
    assert len(bodies(alice)) == 4 and alice.inbox() == []


def test_the_same_update_from_two_machines_is_no_inbox_entry(team, alice):
    join(cara := person(team, "Cara"))
    take(agent_of(cara), rules(Style="Lines have at most 120 characters."))
    take(alice, rules(Style="Lines have at most 120 characters."))
    sync(cara, alice)
    assert alice.inbox() == []


def test_a_teammates_first_import_does_not_review_an_agents_rewrite(team, alice):
    agent_of(alice).edit(*with_text(alice, "Never log"), body="Log everything")
    join(person(team, "Cara"))
    sync(alice)
    assert [entry.summary for entry in alice.inbox()] == ["bot rewrote a person's note"]


@pytest.mark.parametrize("pinned", [False, True])
def test_an_agents_save_that_absorbed_a_persons_is_never_deleted(team, alice, pinned):
    cara = person(team, "Cara")
    agent_of(cara).save("The port is 80", key="port", pinned=pinned)
    alice.save("The port is 80", key="port")
    sync(cara, alice)
    assert len(written(alice)) == pinned
    inbox.reject(alice.space, written(alice))
    assert (alice.show("port").pinned, written(alice)) == (False, [])


def test_taking_back_keeps_a_note_that_another_agent_also_created(team, alice):
    cara = person(team, "Cara")
    for memory, name in ((alice, "bot"), (cara, "helper")):
        take(agent_of(memory, name), "Refunds take a week.", "refunds.md")
    sync(cara, alice)
    (entry,) = written(alice)
    inbox.reject(alice.space, [entry])
    assert with_text(alice, "Refunds") and written(alice) == []


@pytest.mark.parametrize("key", [None, "tokens"])
def test_a_late_joiner_sees_what_an_agent_saved_again_after_a_person_rejected_it(team, alice, key):
    text, bot = "Access tokens last 60 minutes", agent_of(alice)
    bot.save("Thumbnails are 200 pixels wide")
    alice.supersede(bot.save(text, key=key), alice.save("Sessions end after a quarter of an hour", key="short"))
    again = bot.save(text, key=key)
    sync(alice)
    sync(cara := person(team, "Cara"))
    assert [(entry.item.id, entry.urgent) for entry in cara.inbox()] == [(again.id, True)]
    assert "a person rejected it" in agent_of(cara).brief().text
    inbox.reject(cara.space, inbox.entries(cara.space))
    assert not with_text(cara, text)


# People


def test_a_teammate_without_commits_is_a_person_and_a_named_committer_is_an_agent(team, alice):
    git(alice.directory, "commit", "--allow-empty", "-m", "Bump", "--author", "bot <bot@example.com>")
    sync(bob := person(team, "Bob"))
    bob.save("Never push to main", pinned=True)
    theirs = agent_of(bob).save("Tokens last an hour")
    sync(bob, alice)
    assert [entry.item.id for entry in alice.inbox()] == [theirs.id]
    assert [worker.name for worker in inbox.workers(alice.space)] == ["bot"]


# Joining


@pytest.mark.parametrize("version", ["same", "other"])
@pytest.mark.parametrize("words", ["Never log", "make test"])
def test_joining_does_not_revive_what_the_team_deleted(team, alice, words, version):
    alice.delete(*with_text(alice, words))
    sync(alice)
    before, dan = bodies(alice), person(team, "Dan")
    if version == "other" and words == "make test":
        commit(dan.directory, Makefile="test:\nlint:\n")
    elif version == "other":
        commit(dan.directory, **{"CLAUDE.md": rules(Security="Never log cards or tokens.")})
    assert join(dan).mended == sync(alice).mended == []
    assert take(dan).updated == 0 and project_facts.propose_facts(dan.space) == []
    assert bodies(alice) == bodies(dan) == before
    assert health.count_mismatched_records(dan.store) == 0


@pytest.mark.parametrize("words", ["Never log", "100 characters", "make test"])
@pytest.mark.parametrize(
    "change", [lambda m, id: m.edit(id, body="Better"), lambda m, id: m.save("New", supersedes=[id])]
)
def test_joining_keeps_what_the_team_edited_or_superseded(team, alice, words, change):
    change(alice, *with_text(alice, words))
    sync(alice)
    before = bodies(alice)
    join(dan := person(team, "Dan"))
    sync(alice)
    assert bodies(alice) == bodies(dan) == before and alice.conflicts() == dan.conflicts() == []


def test_a_joiners_own_edit_wins_over_a_deletion(team, alice):
    alice.delete(*with_text(alice, "Never log"))
    sync(alice)
    take(dan := person(team, "Dan"))
    dan.edit(*with_text(dan, "Never log"), append="Or tokens.")
    sync(dan, alice)
    assert with_text(alice, "Or tokens.")


@pytest.mark.parametrize("is_deleted", [False, True])
def test_joining_adds_no_copy_of_a_section_that_was_renamed(team, alice, is_deleted):
    publish(alice, rules().replace("## Security", "## Privacy"))
    if is_deleted:
        alice.delete(*with_text(alice, "Never log"))
        sync(alice)
    before = bodies(alice)
    join(dan := person(team, "Dan"))
    take(dan)
    sync(dan, alice)
    assert bodies(alice) == bodies(dan) == before


def test_joining_from_an_older_checkout_changes_nothing(team, alice):
    dan = person(team, "Dan")
    publish(alice, rules(Style="Lines have at most 120 characters.", Deploys=None, Tests="Write them first."))
    before = bodies(alice)
    join(dan)
    assert take(dan).updated == 0
    sync(dan, alice)
    assert bodies(alice) == bodies(dan) == before and alice.conflicts() == []


@pytest.mark.parametrize("name", ["CLAUDE.md", "short.md"])
def test_a_joiners_newer_text_is_a_conflict_until_it_is_imported_again(team, alice, name):
    old = rules() if name == "CLAUDE.md" else "Pages have 100 rows."
    publish(alice, old + "\n", name)
    dan = person(team, "Dan")
    commit(dan.directory, **{name: old.replace("100", "120")})
    take(dan, name=name)
    sync(dan)
    assert len(dan.conflicts()) == 1
    assert take(dan, name=name).updated == 1
    sync(dan, alice)
    assert with_text(alice, "120") and alice.conflicts() == []


def test_each_project_of_a_store_has_its_own_first_facts(alice, tmp_path):
    (folder := tmp_path / "other").mkdir()
    (folder / "Makefile").write_text("build:\n")
    other = Memory(alice.store, folder)
    project_facts.save_facts(other.space, project_facts.propose_facts(other.space))
    assert bodies(other) == ["Make commands: `make build`."] and with_text(alice, "make test")
    assert project_facts.propose_facts(other.space) == []


# Importing from a checkout that lacks the last import's version

CHANGES = [
    {"Style": "Lines have at most 120 characters."},
    {"Style": RULES["Style"] + "\nUse tabs."},
    {"Deploys": None},
    {"Tests": "Write them first."},
]


@pytest.mark.parametrize("committed", [True, False])
@pytest.mark.parametrize("change", CHANGES)
def test_a_checkout_that_is_behind_imports_only_its_own_edits(team, alice, change, committed):
    join(bob := person(team, "Bob"))
    publish(alice, rules(**change), committed=committed)
    sync(bob)
    report = take(bob)
    assert (report.created, report.updated) == (0, 0) and bodies(bob) == bodies(alice)
    report = take(bob, rules(Security="Never log tokens.", Money="Count in cents."))
    assert (report.created, report.updated) == (1, 1) and bob.conflicts() == []


@pytest.mark.parametrize("committed", [True, False])
@pytest.mark.parametrize("change", CHANGES)
def test_a_checkout_that_had_the_newer_version_can_go_back(team, alice, change, committed):
    join(bob := person(team, "Bob"))
    before = bodies(bob)
    if committed:  # As after a squash, Bob never gets the commit of the import.
        commit(alice.directory, **{"CLAUDE.md": rules(**change)})
    publish(alice, rules(**change), committed=False)
    commit(bob.directory, "Squashed", **{"CLAUDE.md": rules(**change)})
    sync(bob)
    take(bob, rules())
    assert bodies(bob) == before


def test_an_edit_of_an_outdated_section_keeps_the_newer_text_as_a_conflict(team, alice):
    join(bob := person(team, "Bob"))
    publish(alice, rules(**CHANGES[0]))
    sync(bob)
    assert take(bob, rules(**CHANGES[1])).updated == 1
    assert ["120" in text for one in bob.conflicts() for text in one.texts] == [False, True]


@pytest.mark.parametrize("committed", [True, False])
def test_an_outdated_task_list_reopens_and_removes_nothing_until_it_has_caught_up(team, alice, committed):
    old = "# Tasks: Refunds\n\n- [ ] T001 Create the table\n- [ ] T002 Call the bank\n- [ ] T003 Fax the customer\n"
    new = old.replace("[ ] T001", "[x] T001").replace("T003 Fax the customer", "T004 Update our manual")
    publish(alice, old, TASKS)
    bob = person(team, "Bob")
    publish(alice, new, TASKS, committed=committed)
    sync(bob)
    assert take(bob, name=TASKS).updated == 0
    assert take(bob, old.replace("[ ] T002", "[x] T002"), TASKS).updated == 1
    assert [issue.title for issue in bob.ready()] == ["T004 Update our manual"]
    commit(bob.directory, **{TASKS: new})
    take(bob, old, TASKS)
    assert sorted(issue.title[:4] for issue in bob.ready()) == ["T001", "T002", "T003"]


def test_a_copy_without_a_teammates_uncommitted_edit_is_older_until_it_is_edited(team, alice):
    publish(alice, rules(Deploys="Any day but Monday."), committed=False)
    bob = person(team, "Bob")
    sync(bob)
    assert "CLAUDE.md, which is older in this checkout" in bob.brief().text
    (bob.directory / "CLAUDE.md").write_text(rules(Deploys="Only on Tuesdays."))
    assert "CLAUDE.md, which has changed since" in bob.brief().text


def test_a_teammates_task_is_not_offered_once_it_is_removed_from_the_list_here(team, alice):
    publish(alice, "# Tasks: Refunds\n\n- [ ] T001 Create the table\n- [ ] T002 Call the bank\n", TASKS)
    bob = person(team, "Bob")
    sync(bob)
    (bob.directory / TASKS).write_text("# Tasks: Refunds\n\n- [ ] T002 Call the bank\n")
    assert [issue.title for issue in bob.ready()] == ["T002 Call the bank"]


@pytest.mark.parametrize("committed", [True, False])
def test_an_outdated_tracker_file_reopens_nothing(team, alice, committed):
    def tasks(status):
        return json.dumps({"master": {"tasks": [{"id": 1, "title": "Call the bank", "status": status}]}})

    name = ".taskmaster/tasks/tasks.json"
    publish(alice, tasks("pending"), name, format="taskmaster")
    bob = person(team, "Bob")
    publish(alice, tasks("done"), name, committed=committed, format="taskmaster")
    sync(bob)
    assert take(bob, name=name, format="taskmaster").updated == 0
    if committed:
        git(bob.directory, "pull")
        assert take(bob, tasks("pending"), name, "taskmaster").updated == 1


def test_the_briefing_says_that_two_people_answered_a_question_differently(team, alice):
    bob = person(team, "Bob")
    question = alice.open_thread("Which address gets the receipts?")
    sync(alice)
    join(bob)
    alice.close_thread(question.id, answer="billing@shop.example")
    assert "conflicting version" not in alice.brief().text
    bob.close_thread(question.id, answer="support@shop.example")
    sync(bob)
    sync(alice)
    assert "@shop.example · It has a conflicting version" in alice.brief().text
