import pytest

from contextui import NotFound
from contextui.actions import checkpoints, records
from contextui.core.summaries import MAX_LENGTH
from tests.support import reread, save_all, summary_of, told

LONG = """# Webhook deliveries are lost under load

We looked at this on Tuesday, and again on the day after that, with everyone there.

```python
queue.put(event, block=False)
```

## Cause
The webhook queue drops deliveries because the worker acknowledges them before Redis has stored them.

- Asked around in the office
- Read through some of the older notes that were lying about on the wiki, to no avail
- Wrote all of this down for whoever comes next, as we had been asked to do at the time
"""


def suggested(memory, body, **options):
    return summary_of(memory, memory.save(body, **options)).tags


def test_a_summary_is_the_opening_and_the_telling_sentence(memory):
    summary = summary_of(memory, memory.save(LONG))
    assert summary.text.startswith("Webhook deliveries are lost under load. The webhook queue drops deliveries because")
    assert "queue.put" not in summary.text and not summary.saves_reading and summary.model is None
    assert len(memory.log()) == 1


def test_a_short_note_is_its_own_summary_and_an_edit_changes_it(memory):
    note = memory.save("Use JWT", rationale="No sticky sessions")
    summary = summary_of(memory, note)
    assert (summary.text, summary.saves_reading) == ("Use JWT. Rationale: No sticky sessions", False)
    assert (summary.tags, summary_of(memory, memory.edit(note.id, body="Use SAML")).tags) == (["jwt"], ["saml"])


@pytest.mark.parametrize(
    "body", ["x" * 900_000, "a_b-" * 9000, "[" * 9000, "```\n" + "run it\n" * 99, "🎉", "---", "#:"]
)
def test_any_text_gets_a_bounded_summary(memory, body):
    summary = summary_of(memory, memory.save(body))
    assert len(summary.text) <= MAX_LENGTH and len(summary.tags) <= 5


def test_the_projects_own_tags_come_first_in_their_own_spelling(memory):
    body = "Gateway proxy cluster ingress: the authentication service hits its rate limits"
    assert not {"Auth", "rate-limit"} & set(suggested(memory, body))
    memory.save("Other", tags=["Auth", "rate-limit", "billing"])
    tags = suggested(memory, body)
    assert set(tags[:2]) == {"Auth", "rate-limit"} and "billing" not in tags


def test_a_phrase_is_suggested_once_other_records_repeat_it(memory):
    assert suggested(memory, "The merge driver drops comments") == []
    save_all(memory, ["Install the merge driver first", "Merge drivers need configuring", "Old comments pile up"])
    assert suggested(memory, "A merge driver keeps old comments") == ["merge-driver"]


def test_a_passing_mention_in_a_long_note_suggests_no_tag(memory):
    memory.save("Other", tags=["wiki", "queue"])
    assert suggested(memory, f"{LONG}\nThe queue is small.") == ["queue"]


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("`retryWebhookDelivery` hangs on PostgreSQL in bd-44d0 at 9f3ab12c", {"postgresql"}),
        ("Raise max_retries for C++ and S3", {"c++", "s3"}),
        ("It crashes on Apple Silicon, see src/Main.java and README.md", {"apple-silicon"}),
        ("Stick To Plain Symbols In Panes", set()),
        ("Tiny shims must NEVER grow", set()),
        ("認証トークンが切れるとログインに失敗する", set()),
    ],
)
def test_names_are_suggested_and_other_words_are_not(memory, body, wanted):
    assert set(suggested(memory, body)) == wanted


def test_existing_tags_are_found_in_identifiers_and_any_script(memory):
    memory.save("Other", tags=["webhook", "数据库", "c++", "c#"])
    assert set(suggested(memory, "`retryWebhookDelivery` in c++: 数据库连接池会耗尽")) == {"webhook", "数据库", "c++"}


def test_a_kept_secret_becomes_no_tag(memory):
    memory.keep_secrets()
    assert not any("hunter" in tag for tag in suggested(memory, "Deploy with ghp_hunterhunterhunterhunter"))


def test_accepting_is_one_undo_step_and_a_second_time_adds_nothing(memory):
    one, two = memory.save("Pay with Stripe", tags=["mine"]), memory.save("Keep sessions in Redis, as JSON")
    records.tag(memory.space, [one.id, two.id], add=["seen"], remove=["json"], suggested=True)
    assert [reread(memory, note).tags for note in (one, two)] == [
        ["mine", "seen", "stripe"],
        ["redis", "seen"],
    ]
    records.tag(memory.space, [one.id], suggested=True)
    assert "no suggested tags" in told(memory)
    memory.undo()
    assert [reread(memory, note).tags for note in (one, two)] == [["mine"], []]
    with pytest.raises(NotFound):
        records.tag(memory.space, [memory.create_issue("Work").id], suggested=True)


def test_a_proposed_split_places_untagged_notes_by_their_suggestions(memory):
    tagged, joining = memory.save("Use JWT", tags=["auth"]), memory.save("Authentication needs a nonce")
    pair = [memory.save("Keep sessions in Redis"), memory.save("Reach Redis on 6380")]
    alone = memory.save("Lunch at noon")
    memory.create_checkpoint("all")
    assert [part.notes for part in checkpoints.propose(memory.space, "all")] == [[tagged.uid]]
    auth, redis = parts = checkpoints.propose(memory.space, "all", suggested=True)
    assert (auth.name, auth.notes, auth.guessed) == ("auth", [tagged.uid, joining.uid], [joining.uid])
    assert (redis.name, set(redis.notes)) == ("redis", {note.uid for note in pair})
    assert checkpoints.split(memory.space, "all", parts).unassigned == [alone.id]
