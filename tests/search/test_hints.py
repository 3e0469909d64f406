import pytest

from contextui.actions import notes as saving
from contextui.core import deletion, notes
from contextui.recall.meaning import models
from contextui.recall.meaning.index import index_all
from tests.support import save


def hints(space, body, **options):
    space.notices.take()
    saving.save(space, body, **options)
    return " ".join(space.notices.take())


def test_repeats_make_one_note_and_a_paraphrase_is_pointed_out(space):
    sentence = "Access tokens expire after fifteen minutes"
    for number in range(20):
        words = (word.upper() if number >> index & 1 else word for index, word in enumerate(sentence.split()))
        saving.save(space, (" " * (1 + number % 3)).join(words))
    (first,) = notes.listing(space)
    assert hints(space, "After fifteen minutes an access token expires") == (
        f"This is much like [{first.id}] “{sentence}”; supersede it?"
    )
    assert hints(space, "Refresh tokens are kept in a cookie") == ""


def test_with_the_model_in_memory_other_words_are_recognised(space, model):
    first = save(space, "Access tokens last 15 minutes")
    tried = save(space, "Webhooks get lost", what_failed="Asking the API for new events every minute, which hit 429")
    index_all(space)
    assert models.loaded(models.required(space.settings))
    assert f"much like [{first.id}]" in hints(space, "The access token expires after fifteen minutes")
    assert f"tried and failed: [{tried.id}]" in hints(space, "Fetch recent events from the API on a timer")
    assert hints(space, "Thumbnails are 200 pixels wide") == ""


@pytest.mark.parametrize(
    "recorded", [{"what_failed": "polling, hits 429"}, {"body": "Hooks\n\nRejected: polling, hits 429"}]
)
def test_proposing_a_dead_end_is_answered_with_it(space, recorded):
    note = save(space, **{"body": "Use webhooks", **recorded})
    assert hints(space, "Poll Stripe for events") == f"This was tried and failed: [{note.id}] “polling, hits 429”."
    assert hints(space, "Queue the events", what_failed="Polling") == ""


def test_a_dead_end_is_matched_by_what_was_tried_not_by_how_it_failed(space):
    note = save(space, "Use carrier webhooks", what_failed="Polling the carrier API hits 429")
    assert f"[{note.id}]" in hints(space, "Let's poll the carrier API for tracking")


def test_what_is_superseded_deleted_or_turned_off_gives_no_hint(space):
    old = save(space, "Sessions are cached in Redis for an hour")
    assert hints(space, "Sessions are cached in Redis for a day", supersedes=[old.id]) == ""
    deletion.delete(space, [save(space, "Use webhooks", what_failed="polling").id])
    assert hints(space, "Poll Stripe") == ""
    space.settings.set("hints", "false")
    assert hints(space, "Sessions are cached in Redis for a week") == ""
