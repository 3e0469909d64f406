import pytest

from contextui.actions import search
from contextui.recall import models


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
    assert hints(memory, "After fifteen minutes an access token expires") == (
        f"This is much like [{first.id}] “{sentence}”; supersede it?"
    )
    assert hints(memory, "Refresh tokens are kept in a cookie") == ""


def test_with_the_model_in_memory_other_words_are_recognised(memory, model):
    first = memory.save("Access tokens last 15 minutes")
    tried = memory.save("Webhooks get lost", what_failed="Asking the API for new events every minute, which hit 429")
    search.embed(memory.space)
    assert models.loaded(models.required(memory.settings))
    assert f"much like [{first.id}]" in hints(memory, "The access token expires after fifteen minutes")
    assert f"tried and failed: [{tried.id}]" in hints(memory, "Fetch recent events from the API on a timer")
    assert hints(memory, "Thumbnails are 200 pixels wide") == ""


@pytest.mark.parametrize(
    "recorded", [{"what_failed": "polling, hits 429"}, {"body": "Hooks\n\nRejected: polling, hits 429"}]
)
def test_proposing_a_dead_end_is_answered_with_it(memory, recorded):
    note = memory.save(**{"body": "Use webhooks", **recorded})
    assert hints(memory, "Poll Stripe for events") == f"This was tried and failed: [{note.id}] “polling, hits 429”."
    assert hints(memory, "Queue the events", what_failed="Polling") == ""


def test_a_dead_end_is_matched_by_what_was_tried_not_by_how_it_failed(memory):
    note = memory.save("Use carrier webhooks", what_failed="Polling the carrier API hits 429")
    assert f"[{note.id}]" in hints(memory, "Let's poll the carrier API for tracking")


def test_what_is_superseded_deleted_or_turned_off_gives_no_hint(memory):
    old = memory.save("Sessions are cached in Redis for an hour")
    assert hints(memory, "Sessions are cached in Redis for a day", supersedes=[old.id]) == ""
    memory.delete(memory.save("Use webhooks", what_failed="polling").id)
    assert hints(memory, "Poll Stripe") == ""
    memory.settings.set("hints", "false")
    assert hints(memory, "Sessions are cached in Redis for a week") == ""
