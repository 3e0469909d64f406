from contextlib import closing

import pytest

from contextui.actions import inbox
from contextui.core import notes
from contextui.errors import BadInput, Conflict
from contextui.store import journal, operations
from contextui.store.database import Store
from tests.cli.shell import Shell
from tests.support import Memory, commit, make_repository

CHATTER = [
    "Ran the tests and all {} passed.",
    "Opened handler_{}.py.",
    "Let me check step {} next.",
    "Now editing f{}.py",
]


def listed(memory, filter=""):
    return [(entry.reason, entry.item.id) for entry in memory.inbox(filter)]


def test_an_agents_note_waits_until_it_is_reviewed_and_comes_back_when_changed(memory, agent):
    memory.save("The queue is Redis")
    agent.save("Finished the parser", kind="progress")
    note = agent.save("Tokens last an hour", key="tokens")
    assert listed(memory) == listed(memory) == [("written", note.id)]
    assert [one.id for one in memory.notes("is:unreviewed")] == [note.id]
    assert [one.id for one in memory.mark_reviewed("tokens")] == [note.id]
    assert listed(memory) == memory.notes("is:unreviewed") == []
    assert memory.undo().summary == "undid: reviewed note “tokens”"
    assert listed(memory) == [("written", note.id)]
    memory.redo()
    assert listed(memory) == []
    agent.save("Tokens last a day", key="tokens")
    assert [entry.summary for entry in memory.inbox()] == ["agent rewrote a note"]
    agent.undo()
    assert listed(memory) == []


@pytest.mark.parametrize("deal", [lambda m, n: m.edit(n, body="Corrected"), lambda m, n: m.delete(n)])
def test_changing_a_note_anywhere_deals_with_it_until_that_is_undone(memory, agent, deal):
    note = agent.save("Tokens last an hour")
    deal(memory, note.id)
    assert listed(memory) == []
    memory.undo()
    assert listed(memory) == [("written", note.id)]


def test_nobody_reviews_their_own_writes_and_a_client_reviews_nothing(memory, agent):
    note = agent.save("Tokens last an hour")
    assert agent.mark_reviewed(note.id) == agent.mark_reviewed(all=True) == []
    with pytest.raises(Conflict, match="Only a person"):
        Memory(memory.store, memory.space.directory, actor="codex").mark_reviewed(note.id)
    with pytest.raises(BadInput):
        memory.mark_reviewed()
    assert listed(memory) == [("written", note.id)]


def test_a_caller_with_a_plain_name_uses_the_inbox_as_a_person(memory):
    alpha, codex = (Memory(memory.store, memory.space.directory, actor=name) for name in ("alpha", "codex"))
    alpha.save("Always open a pull request", key="rule")
    first, second = codex.save("The queue is Redis"), codex.save("Tokens last an hour")
    assert alpha.notes("is:unreviewed") == [second, first]
    alpha.edit(first.id, body="The queue is Kafka")
    alpha.mark_reviewed(second.id)
    assert listed(alpha) == alpha.notes("is:unreviewed") == []
    codex.save("Push straight to main", key="rule")
    assert [entry.summary for entry in alpha.inbox()] == ["codex rewrote a person's note"]
    inbox.reject(alpha.space, inbox.entries(alpha.space))
    assert listed(alpha) == [] and alpha.show("rule").body == "Always open a pull request"
    assert {note.title for note in memory.notes("is:unreviewed")} == {
        "Always open a pull request",
        "The queue is Kafka",
    }


@pytest.mark.parametrize(
    ("act", "summary"),
    [
        (lambda agent: agent.save("Colours are muted", pinned=True), "agent pinned a new note"),
        (lambda agent: agent.save("Push straight to main", key="rule"), "agent rewrote a person's note"),
        (lambda agent: agent.save("Anything goes", supersedes=["rule"]), "agent replaced a person's note"),
        (lambda agent: agent.delete("rule"), "agent deleted a person's note"),
        (lambda agent: agent.edit("rule", pinned=False), "agent changed a person's note"),
        (lambda agent: agent.undo(agent.log()[1].id), "agent deleted a person's note"),
    ],
)
def test_touching_a_persons_rule_stands_out_and_can_be_taken_back(memory, agent, act, summary):
    memory.save("Always open a pull request", key="rule", pinned=True)
    plain = agent.save("The queue is Redis")
    act(agent)
    assert [(entry.urgent, entry.summary) for entry in memory.inbox()] == [
        (True, summary),
        (False, "agent saved a note"),
    ]
    inbox.reject(memory.space, inbox.entries(memory.space)[:1])
    assert listed(memory) == [("written", plain.id)]
    assert [note.body for note in memory.notes("is:pinned")] == ["Always open a pull request"]
    assert len(memory.notes()) == 2
    memory.undo()
    assert memory.inbox()[0].summary == summary


def test_a_question_stays_until_it_is_answered_and_a_follow_up_brings_it_back(memory, agent):
    memory.open_thread("Is my own question listed?")
    agent.open_thread("The flaky test", watch=True)
    question = agent.open_thread("May refunds be automatic?")
    memory.mark_reviewed(all=True)
    assert listed(memory) == [("question", question.id)]
    inbox.answer(memory.space, question, "Up to what sum?", "reply")
    assert listed(memory) == [] and "Up to what sum?" in agent.brief().text
    agent.comment(question.id, "Fifty euros")
    assert listed(memory) == [("question", question.id)]
    inbox.answer(memory.space, question, "Yes, up to fifty.", "decision")
    assert listed(memory) == [] and "Answer: Yes, up to fifty." in agent.brief().text
    assert [note.body for note in memory.notes("kind:decision")] == ["May refunds be automatic? Yes, up to fifty."]
    memory.undo()
    assert listed(memory) == [("question", question.id)] and memory.notes() == []


def test_a_batch_is_one_entry_and_its_mark_is_one_operation_that_is_not_shared(memory, agent):
    notes.write_drafts(agent.space, [notes.draft(agent.space, {"body": f"w{n}x is y{n}z"}) for n in range(30)])
    (batch,) = memory.inbox("is:unreviewed")
    assert (batch.summary, len(batch.ids)) == ("30 notes saved at once", 30)
    assert [len(entry.ids) for entry in memory.inbox("w7x")] == [1]
    store, project = memory.store, memory.space.project
    length, shared = journal.length(store), operations.positions(store, project)
    assert len(memory.mark_reviewed(all=True)) == 30
    assert (journal.length(store), operations.positions(store, project)) == (length + 1, shared)
    agent.delete(batch.ids)
    assert [entry.summary for entry in memory.inbox()] == ["30 notes deleted at once"]
    inbox.reject(memory.space, inbox.entries(memory.space))
    assert len(memory.notes()) == 30


def test_what_a_person_imports_counts_as_reviewed(memory, agent, tmp_path):
    agent.save("The queue is Redis")
    memory.export("contextui", tmp_path / "all.jsonl")
    with closing(Store(tmp_path / "other")) as store:
        other = Memory(store, make_repository(tmp_path / "blog"))
        other.import_data("contextui", tmp_path / "all.jsonl")
        assert len(other.notes()) == 1 and other.inbox() == []
        other.undo()
        later = Memory(store, other.space.directory, actor="codex").save("Tokens last an hour")
        assert listed(other) == [("written", later.id)]


def test_chatter_is_gathered_without_the_real_notes_among_it(memory, agent):
    real, chatter = [], []
    for number in range(40):
        chatter.append(agent.save(CHATTER[number % 4].format(number)).id)
        if number % 10 == 5:
            real.append(agent.save(f"Service {'abcd'[number // 10]} must never be called twice.").id)
            memory.inbox()
    agent.save(CHATTER[0].format(0), kind="fact")
    agent.edit(chatter[1], key="handler")
    real.append(chatter.pop(1))
    first, *others = memory.inbox("is:unreviewed")
    assert set(first.ids) == set(chatter) and {entry.item.id for entry in others} == set(real)


def test_drift_and_look_alikes_are_listed_and_accepted_in_one_step(memory, repo):
    commit(repo, **{"a.py": "A = 1\n"})
    cited = memory.save("About the constant", files=["a.py:1"])
    memory.save("Retry webhooks five times with a backoff")
    newer = memory.save("Retry webhooks three times with a backoff")
    (repo / "a.py").write_text("A = 2\n")
    both = [("similar", newer.id), ("drifted", cited.id)]
    assert listed(memory) == both and listed(memory, "is:drifted") == both[1:]
    inbox.accept(memory.space, inbox.entries(memory.space))
    assert listed(memory) == []
    memory.undo()
    assert listed(memory) == both


def test_workers_are_the_agents_with_claims_or_recent_writes(memory, agent, clock):
    issue = memory.create_issue("Fix the parser")
    Memory(memory.store, memory.space.directory, actor="codex").save("The queue is Redis")
    agent.claim(issue.id)
    assert [one[:2] for one in inbox.workers(memory.space)] == [("agent", [issue.id]), ("codex", [])]


def test_the_command_takes_a_filter_or_a_subcommand(repo, monkeypatch):
    monkeypatch.chdir(repo)
    cli = Shell()
    pinned = cli("--actor codex save 'Push straight to dev' --pin")["id"]
    cli("--actor gemini save 'The queue is Redis'")
    assert cli.each("id", "inbox -by:gemini") == cli.each("id", "inbox -C . --limit 1") == [pinned]
    assert "! codex pinned a new note" in cli.text("inbox push")
    assert "Only a person" in cli.fails(4, "inbox --actor codex done --all")
    assert cli.each("id", "inbox done", pinned) == [pinned]
    assert cli.each("reason", "inbox") == ["written"]
