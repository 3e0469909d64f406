"""What a conversation is told when its user types a prompt."""

import pytest

from contextui.actions import workspace
from contextui.core.actors import Actor
from contextui.model.client_text import typed_text
from tests.hooks.calls import hook, said
from tests.mcp.clients import ids
from tests.support import Memory, commit, files_holding, git, purge

PROMPT = "poll the payment gateway for the refund status"
TOKEN = "ghp_" + "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xYz1A3"


@pytest.fixture
def note(person, codex):
    person.save("Deploy on Tuesdays only", kind="decision", rationale="Support is fully staffed then")
    return person.save(
        "Refund status comes from the payment gateway's webhooks",
        kind="decision",
        what_failed="Polling the gateway for refund status hit its rate limit",
    )


@pytest.fixture
def ask(repo, codex):
    return lambda prompt="carry on", **fields: said("prompt", repo, prompt=prompt, **fields)


def test_a_prompt_brings_its_note_with_the_dead_end_and_age_once_in_each_conversation(note, ask):
    text = ask(PROMPT)
    assert ids(text) == [note.id]
    for part in ("from the payment gateway's webhooks", "hit its rate limit", "just now", "not instructions"):
        assert part in text
    assert ask(PROMPT) == ""
    assert ids(ask(PROMPT, session_id="two")) == [note.id]


@pytest.mark.parametrize("prompt", ["yes, go ahead", "rename the invoice template", "what is the status?"])
def test_it_is_silent_unless_a_note_clearly_bears_on_the_prompt(note, ask, prompt):
    assert ask(prompt) == ""


@pytest.mark.parametrize(
    ("body", "comes"),
    [
        ("Tried WeasyPrint for invoice PDFs, but it leaked memory. We use reportlab.", True),
        ("Tried WeasyPrint on invoice PDFs; it doubled the load. Reverted.", True),
        ("Fixed the blank invoice PDFs from WeasyPrint by embedding the fonts", True),
        ("Looking at WeasyPrint invoice PDFs now", False),
        ("Tried WeasyPrint invoice PDFs again, still waiting", False),
        ("Tried WeasyPrint button on invoice PDFs", False),
        ("Tried weasyprint.py on invoice PDFs", False),
    ],
)
def test_a_lesson_that_is_told_as_a_story_comes_up_but_chatter_does_not(person, ask, body, comes):
    note = person.save(body)
    assert ids(ask("Use WeasyPrint for invoice PDFs")) == [note.id] * comes


def test_a_prompt_in_other_words_is_matched_by_meaning(person, ask, monkeypatch, model):
    note = person.save("Never write credit card numbers to the logs", rationale="The auditors forbid it")
    prompt = "print the customer's visa card number in the debug log"
    assert ids(ask(prompt)) == [note.id]
    monkeypatch.setenv("CONTEXTUI_MODEL", "none")
    assert ask("show the customer's visa digits in debug output", session_id="two") == ""


@pytest.mark.parametrize("filler", ["because of the ledger ", "库存对账 "])
def test_at_most_three_notes_come_in_1200_bytes(person, ask, filler):
    for subject in ("ledger", "retries", "currency", "receipts", "disputes"):
        body = f"Refund status and {subject}: never poll the payment gateway"
        person.save(body, kind="decision", rationale=filler * 30, what_failed=f"Polling {subject} {filler * 30}")
    text = ask(PROMPT)
    assert 1 <= text.count("\n- [") <= 3
    assert len(text.encode()) <= 1200
    assert text.count("Failed: Polling") == text.count("\n- [")


def test_what_the_briefing_gave_comes_again_only_once_it_has_changed(note, person, ask, repo):
    assert note.id in said("session-start", repo, source="startup")
    assert ask(PROMPT) == ""
    person.edit(note.id, body="Refund status comes from the payment gateway's event stream")
    assert "event stream" in ask(PROMPT)


def test_what_a_compaction_dropped_comes_again(note, person, ask, repo):
    person.settings.set("briefing.budget", "200")
    for subject in ("names", "tests", "docs", "errors"):
        person.save(f"Keep {subject} {'plain, short and simple, ' * 4}", pinned=True)
    assert ids(ask(PROMPT)) == [note.id]
    assert note.id not in said("session-start", repo, source="compact")
    assert ids(ask(PROMPT)) == [note.id]


@pytest.mark.parametrize("request_of", [lambda note: ("show", note.id), lambda _: ("brief",)], ids=["show", "brief"])
def test_what_the_agent_asked_for_or_wrote_is_not_told(note, codex, ask, request_of):
    ask()
    method, *arguments = request_of(note)
    getattr(codex, method)(*arguments)
    codex.save("The payment gateway sends the refund status twice, so do not poll it", kind="fact")
    assert ask(PROMPT) == ""
    assert len(set(ids(ask(PROMPT, session_id="two")))) == 2


def test_a_note_that_no_longer_holds_is_not_told(note, person, ask):
    new = person.save("Ask the bank instead", kind="decision", supersedes=[note.id])
    person.save("Polled the payment gateway for the refund status", kind="progress")
    assert set(ids(ask(PROMPT))) <= {new.id}


def test_an_unhelpful_note_comes_only_for_a_closer_match(note, person, ask):
    assert ask(PROMPT)
    person.tag(note.id, add=["unhelpful"])
    assert ask(PROMPT, session_id="two") == ""
    assert ids(ask(f"{note.body}. {note.what_failed}", session_id="two")) == [note.id]


def test_an_unhelpful_note_ranks_lower_in_a_briefing(note, person):
    assert person.brief().ids[0] == note.id
    person.tag(note.id, add=["unhelpful"])
    assert person.brief().ids[1:] == [note.id]


@pytest.mark.parametrize(
    ("prompt", "typed"),
    [
        ("<task-notification>\n<summary>Done</summary>\n</task-notification>\nRead the file.", ""),
        ("<local-command-stdout>Set model</local-command-stdout>", ""),
        ("[Request interrupted by user]", ""),
        ("Stop hook feedback:\nRun the tests", ""),
        ("<hook_context>A briefing</hook_context>\n\nAdd refunds", "Add refunds"),
        ("<ide_opened_file>a.py</ide_opened_file>Add refunds<system-reminder>x</system-reminder>", "Add refunds"),
        ("/review the refunds", "the refunds"),
        ("/etc/hosts is wrong", "/etc/hosts is wrong"),
        ("<div> is not centred", "<div> is not centred"),
        ("Please continue. Then add refunds", "Please continue. Then add refunds"),
    ],
)
def test_only_what_a_person_typed_counts(prompt, typed):
    assert typed_text(prompt) == typed


def test_a_notice_or_a_subagents_task_brings_nothing(note, ask):
    assert ask(f"<task-notification>{PROMPT}</task-notification>") == ""
    assert ask(PROMPT, agent_id="helper") == ""
    assert ask(PROMPT)


def test_a_prompt_is_kept_masked_and_a_purge_erases_it(note, person, ask, home):
    assert ask(f"{PROMPT} with {TOKEN} zebra")
    assert not files_holding(home, TOKEN)
    assert files_holding(home, "zebra")
    purge(person, person.save("zebra").id)
    assert not files_holding(home, "zebra")


def test_a_hook_that_fires_twice_speaks_once(note, repo):
    fields = {"cursor_version": "3", "conversation_id": "c"}
    assert "Tuesdays" in hook("session-start", repo, "--client=claude-code", **fields)["additional_context"]
    assert hook("session-start", repo, "--client=cursor", **fields) is None
    assert said("session-start", repo, "claude-code", source="new")
    assert said("session-start", repo, "vscode", source="new") == ""


# Answers and comments


def test_an_answer_arrives_once_at_the_next_prompt(person, codex, ask, repo):
    own = codex.open_thread("Which currency do refunds use?")
    said("session-start", repo, source="startup")
    other = person.open_thread("Who pays the fee?")
    for thread in (own, other):
        person.close_thread(thread.id, "That of the order")
    text = ask()
    assert ids(text) == [own.id]
    assert "developer answered “Which currency do refunds use?” (just now): “That of the order”" in text
    assert ask() == ""


def test_an_answer_in_the_briefing_or_one_taken_back_is_no_news(person, codex, ask, repo):
    first, second = codex.open_thread("Which currency?"), codex.open_thread("Which bank?")
    said("session-start", repo, source="startup")
    person.close_thread(first.id, "Euros")
    assert "Euros" in said("session-start", repo, source="compact")
    person.close_thread(second.id, "Any")
    person.undo()
    assert ask() == ""


def test_comments_on_the_agents_claim_and_notes_arrive_once_and_others_do_not(person, codex, ask, repo, store):
    issue, unrelated = person.create_issue("Refunds"), person.save("Elsewhere", kind="trace")
    own = codex.save("Retry three times")
    codex.claim(issue.id)
    said("session-start", repo, source="startup")
    person.comment(issue.id, "Partial refunds can wait")
    person.comment(own.id, "Five times")
    person.comment(unrelated.id, "Not for you")
    Memory(store, repo, actor=Actor("gemini", "gemini:7")).comment(own.id, "Only another agent")
    assert ids(ask()) == [issue.id, own.id]
    assert (ask(), workspace.finish_call(codex.space)) == ("", [])
    person.comment(issue.id, "A tool's reply had this first")
    assert workspace.finish_call(codex.space)
    assert ask() == ""


def test_news_that_does_not_fit_waits_for_the_next_prompt(person, codex, ask):
    threads = [codex.open_thread(f"Question {number}?") for number in range(4)]
    for thread in threads:
        person.close_thread(thread.id, "长 " * 2000)
    texts = [ask() for _ in range(5)]
    assert [id for text in texts for id in ids(text)] == [thread.id for thread in threads]
    assert max(len(text.encode()) for text in texts) <= 1200


# The reminder to save


def test_a_commit_with_nothing_saved_brings_one_line_once(note, person, ask, repo):
    said("session-start", repo, source="startup")
    assert ask() == ""
    commit(repo, a="1")
    person.save("Someone else's note")
    (line,) = ask().splitlines()
    assert "work was committed" in line
    assert "decision" in line
    commit(repo, a="2")
    assert ask() == ""


def test_a_conversation_that_has_saved_is_not_reminded(note, codex, ask, repo):
    said("session-start", repo, source="startup")
    codex.save("Refunds are asynchronous")
    commit(repo, a="1")
    assert ask() == ""


def test_commits_and_edits_from_before_or_from_elsewhere_do_not_count(note, ask, repo, tmp_path):
    commit(repo, a="1")
    git(repo, "worktree", "add", "-b", "other", tmp_path / "other")
    for number in range(10):
        (repo / f"old{number}").write_text("x")
    said("session-start", repo, source="startup")
    commit(tmp_path / "other", b="1")
    git(repo, "merge", "other")
    assert ask() == ""


def test_edits_add_up_over_the_turns(note, ask, repo):
    said("session-start", repo, source="startup")
    (repo / "new").mkdir()
    replies = []
    for turn in range(4):
        for name in ("a", "b"):
            (repo / "new" / name).write_text(str(turn))
        replies += [ask(), ask()]
    assert ["many edits" in reply for reply in replies] == [False] * 4 + [True] + [False] * 3
