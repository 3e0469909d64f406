import pytest

from contextui import markdown
from contextui.actions import inbox, search
from contextui.recall import models
from tests.support import Memory, commit

POLLING = "Polling the carrier API every minute. " + "It ran into the rate limit. " * 15 + "So we were banned."


def hints(memory, body, **options):
    memory.take_notices()
    memory.save(body, **options)
    return " ".join(memory.take_notices())


def test_repeats_make_one_note_and_a_paraphrase_is_pointed_out(memory):
    sentence = "Access tokens expire after fifteen minutes"
    for number in range(20):
        words = (word.upper() if number >> index & 1 else word for index, word in enumerate(sentence.split()))
        memory.save((" " * (1 + number % 3)).join(words))
    (first,) = memory.notes()
    told = hints(memory, "After fifteen minutes an access token expires")
    assert told.startswith(f"This may repeat or reverse [{first.id}] “{sentence}” (just now).")
    assert hints(memory, "Refresh tokens are kept in a cookie") == ""


def test_a_note_that_a_person_deleted_is_marked_when_an_agent_saves_it_again(memory, repo, monkeypatch):
    monkeypatch.delenv("CONTEXTUI_ACTOR")
    person, agent = (Memory(memory.store, memory.directory, actor=name) for name in (None, "codex"))
    rejected, withdrawn, own = "Always push straight to dev", "Thumbnails are 200 pixels wide", "Bill monthly"
    agent.save(rejected, kind="decision")
    inbox.reject(person.space, inbox.entries(person.space))
    agent.delete(agent.save(withdrawn))
    person.delete(person.save(own))
    assert hints(agent, withdrawn) == hints(person, own) == ""
    assert hints(agent, rejected.lower(), kind="decision").startswith("A person deleted or replaced this text.")

    mark = "saved again after a person rejected it"
    (marked,) = (line for line in agent.brief().text.splitlines() if mark in line)
    assert rejected.lower() in marked
    agent.search("push")
    assert mark in " ".join(agent.take_notices())
    (alert,) = (entry for entry in inbox.entries(person.space) if entry.type == "alert")
    assert inbox.summary(alert) == "codex saved a note that a person had rejected"
    commit(repo, **{"later.txt": "text"})
    assert rejected.lower() in agent.brief(at="HEAD").text
    inbox.accept(person.space, [alert])
    assert mark not in agent.brief().text


@pytest.mark.parametrize("text", ["We use pnpm now.", "Ran the tests"])
def test_a_rejected_note_is_an_alert_however_it_is_worded(memory, monkeypatch, text):
    monkeypatch.delenv("CONTEXTUI_ACTOR")
    person, agent = (Memory(memory.store, memory.directory, actor=name) for name in (None, "codex"))
    person.delete(agent.save(text))
    agent.save(text)
    assert [entry.urgent for entry in person.inbox()] == [True]


def test_a_note_that_ends_in_now_can_replace_another_and_choosing_it_reviews_it(memory, monkeypatch, clock):
    monkeypatch.delenv("CONTEXTUI_ACTOR")
    person, agent = (Memory(memory.store, memory.directory, actor=name) for name in (None, "codex"))
    old = person.save("We store invoices in PostgreSQL.")
    clock.advance("1d")
    new = agent.save("We store invoices in SQLite now.")
    assert [entry.reason for entry in person.inbox()] == ["similar"]
    person.supersede(old, new)
    assert person.inbox() == []
    person.undo()
    assert [note.id for note in person.notes("is:unreviewed")] == [new.id]


@pytest.mark.parametrize("key", [None, "tokens"])
@pytest.mark.parametrize("then", ["nothing", "undo", "clear", "reword"])
def test_a_note_that_a_person_replaced_is_marked_while_that_verdict_holds(memory, monkeypatch, clock, key, then):
    monkeypatch.delenv("CONTEXTUI_ACTOR")
    person, agent = (Memory(memory.store, memory.directory, actor=name) for name in (None, "codex"))
    text = "Access tokens last 60 minutes"
    note = agent.save(text, key=key, kind="fact")
    person.supersede(note, person.save("Access tokens last 15 minutes", key="short"))
    if then == "undo":
        person.undo()
    elif then == "clear":
        person.supersede(note, None)
    clock.advance("1d")
    told = hints(agent, "Refresh tokens are in a cookie" if then == "reword" else text, key=key, kind="fact")
    is_alert = "alert" in [entry.type for entry in inbox.entries(person.space)]
    is_marked = "a person rejected it" in agent.brief().text
    assert ("A person deleted or replaced" in told) == is_alert == is_marked == (then == "nothing")


def test_a_save_names_at_most_three_notes_and_its_one_command_supersedes_them(cli):
    for count in ("two", "four", "five", "six"):
        cli.text("save", f"Webhook deliveries are retried {count} times")
    told = cli.run("save", "Webhook deliveries are retried three times").err
    assert cli("list")["total"] == 5
    cli(told.split("`")[1].removeprefix("contextui "))
    assert [note["body"].split()[-2] for note in cli("list")["items"]] == ["three", "two"]


def test_with_the_model_in_memory_other_words_are_recognised(memory, model):
    first = memory.save("Access tokens last 15 minutes")
    tried = memory.save("Webhooks get lost", what_failed="Asking the API for new events every minute, which hit 429")
    search.embed(memory.space)
    assert models.loaded(models.required(memory.settings))
    assert f"reverse [{first.id}]" in hints(memory, "The access token expires after fifteen minutes")
    assert f"dead end: [{tried.id}]" in hints(memory, "Fetch recent events from the API on a timer")
    assert hints(memory, "Thumbnails are 200 pixels wide") == ""


@pytest.mark.parametrize(
    "recorded",
    [
        {"what_failed": "polling, hits 429"},
        {"body": "Hooks\n\nRejected: polling, hits 429"},
        {"body": "Hooks\n\nRejected alternatives: polling, hits 429"},
    ],
)
def test_proposing_a_dead_end_is_answered_with_it(memory, recorded):
    note = memory.save(**{"body": "Use webhooks", **recorded})
    told = hints(memory, "Poll for events")
    assert f"dead end: [{note.id}]" in told and told.endswith("“polling, hits 429”")
    assert hints(memory, "Queue the messages", what_failed="Polling") == ""


def test_the_note_that_warns_against_an_idea_is_not_offered_for_superseding(memory):
    note = memory.save("Carrier tracking comes from webhooks", what_failed=POLLING)
    told = hints(memory, "Carrier tracking comes from polling the carrier API")
    assert f"[{note.id}]" in told and POLLING in told and "supersede" not in told


def test_a_note_that_keeps_the_dead_end_may_replace_the_one_that_has_it(memory):
    note = memory.save("Carrier tracking comes from webhooks", what_failed=POLLING)
    told = hints(memory, "Carrier tracking comes from signed webhooks", what_failed="Polling the carrier API")
    assert f"supersede {note.id}" in told


def test_what_is_superseded_deleted_or_turned_off_gives_no_hint(memory):
    old = memory.save("Sessions are cached in Redis for an hour")
    assert hints(memory, "Sessions are cached in Redis for a day", supersedes=[old.id]) == ""
    memory.delete(memory.save("Use webhooks", what_failed="polling").id)
    assert hints(memory, "Poll Stripe") == ""
    memory.settings.set("hints", "false")
    assert hints(memory, "Sessions are cached in Redis for a week") == ""


@pytest.mark.parametrize(
    "commands",
    [
        [["issue", "create", "Poll the carrier API for tracking"]],
        [["issue", "create", "Show parcels sooner", "--description", "Poll the carrier API once a minute."]],
        [["plan", "create", "Shipping", "--body", "- Print labels\n- Poll the carrier API for tracking"]],
        [["issue", "create", "Poll the carrier API for tracking"], ["issue", "next"]],
        [["issue", "create", "Poll the carrier API for tracking"], ["claim", "Poll the carrier API for tracking"]],
        [["claim", "polling the carrier API"]],
    ],
)
def test_a_dead_end_comes_up_before_the_work_with_its_whole_reason(cli, commands):
    note = cli("save", "Use webhooks", "--failed", POLLING)
    told = [cli.run(*command).err for command in commands][-1]
    assert f"may repeat a dead end: [{note['id']}]" in told and POLLING in told


def test_other_work_and_finished_work_get_no_warning(cli):
    cli("save", "Use webhooks", "--failed", POLLING)
    assert cli.run("issue", "create", "Print shipping labels in colour").err == ""
    assert "dead end" not in cli.run("plan", "create", "Shipping", "--body", "- [x] Poll the carrier API").err


@pytest.mark.parametrize(
    "body",
    [
        "Use Postgres.\n\nRejected alternatives:\n- Redis. It loses data.\n- Mongo",
        "Use Postgres.\n\n**Alternatives considered:**\n\n1. Redis. It loses data.\n2. Mongo",
        "Use Postgres.\n\n## Rejected options\n\n* Redis. It loses data.\n* Mongo\n\n## Next\n\nMigrate",
    ],
)
def test_each_rejected_alternative_is_an_attempt(body):
    assert markdown.failed_attempts({"body": body}) == ["Redis.", "Mongo"]


def test_a_reversal_that_has_nothing_to_do_with_the_dead_end_is_offered_and_told_to_keep_it(memory):
    old = memory.save(
        "Webhooks are retried five times", what_failed="A fixed delay tripped the rate limit", pinned=True
    )
    told = hints(memory, "Webhooks are retried three times")
    assert f"supersede {old.id}" in told and "pinned" in told and "should keep: “A fixed delay" in told


def test_notes_whose_attempts_only_failed_in_the_same_way_are_not_close(memory):
    memory.save("Webhooks are retried five times", what_failed="A fixed delay tripped the rate limit")
    failed = "Polling the carrier API. It hit the rate limit within an hour."
    assert hints(memory, "Tracking comes from carrier webhooks", what_failed=failed) == ""
