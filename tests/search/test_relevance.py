import random

import pytest

from contextui.actions import issues, search
from contextui.core import notes
from contextui.recall.relevance import Query

NOTE = "Invoices are rendered as PDF by a nightly job, and mailed to the customer"
TASK = "render the invoice PDF right away instead of nightly"


def found(memory, text, pool="notes", threshold=0.28, **options):
    return [(match.record.body, match.score) for match in Query(memory.space, text, **options).best(pool, threshold)]


def fill(memory, count):
    choices = random.Random(count)
    words = [f"word{number}" for number in range(400)]
    drafts = [notes.draft(memory.space, {"body": " ".join(choices.sample(words, 30))}) for _ in range(count)]
    notes.write_drafts(memory.space, drafts)


def test_a_score_is_much_the_same_in_a_store_of_any_size(memory):
    memory.save(NOTE)
    ((_, alone),) = found(memory, TASK, load_model=False)
    fill(memory, 600)
    ((body, among_many),) = found(memory, TASK, load_model=False)
    assert body == NOTE and among_many == pytest.approx(alone, abs=0.1)


def test_a_word_that_many_records_have_counts_for_less(memory):
    for number in range(300):
        memory.save(f"Checkout step {number} has its own page")
    memory.save("Coupons are applied before shipping costs")
    assert found(memory, "checkout coupons", load_model=False)[0][0].startswith("Coupons")
    assert found(memory, "checkout colours", load_model=False) == []


def test_issues_do_not_make_a_word_that_is_common_in_the_notes_look_rare(memory):
    for number in range(40):
        memory.save(f"Checkout step {number} has its own page")
    before = found(memory, "checkout page colours", threshold=0, load_model=False)[0][1]
    issues.create_batch(memory.space, [{"title": f"Fix bug {number}"} for number in range(600)])
    assert found(memory, "checkout page colours", threshold=0, load_model=False)[0][1] == before


def test_a_long_text_is_scored_by_its_best_stretch(memory):
    filler = " ".join(f"word{number}" for number in range(1000))
    memory.save(f"Handbook {filler} {NOTE} {filler}")
    memory.save(f"Scattered invoice {filler} render {filler} PDF {filler} nightly")
    assert [body.split()[0] for body, _ in found(memory, TASK, load_model=False)] == ["Handbook"]


@pytest.mark.parametrize("text", ["", "the of and", '" OR * NEAR(', "\x00", "🙂" * 5000])
def test_a_text_without_words_matches_nothing(memory, model, text):
    memory.save(NOTE)
    assert found(memory, text, load_model=True) == []


def test_a_note_scores_the_same_before_and_after_it_is_indexed(memory, model):
    memory.save(NOTE, what_failed="Rendering each invoice during checkout. It took four seconds.")
    ((_, before),) = found(memory, TASK, load_model=True)
    search.embed(memory.space)
    assert found(memory, TASK, load_model=True)[0][1] == pytest.approx(before, abs=0.005)


def test_texts_in_a_language_that_the_model_cannot_read_are_compared_by_words(memory, model):
    note = "Счета создаются каждую ночь и отправляются по почте"
    memory.save(note)
    search.embed(memory.space)
    assert found(memory, "Поменяй цвет кнопки на главной странице", threshold=0.1, load_model=True) == []
    assert found(memory, "Счета создаются сразу", load_model=True)[0][0] == note


def test_pools_leave_out_what_is_not_current_or_not_the_callers(memory):
    memory.delete(memory.save(f"{NOTE} 1").id)
    memory.save(f"{NOTE} 2", kind="trace")
    memory.save("Invoices are gone", supersedes=[memory.save(f"{NOTE} 3").id])
    memory.create_issue(f"{NOTE} 4")
    memory.save(f"{NOTE} 5", kind="progress")
    assert [body[-1] for body, _ in found(memory, NOTE, threshold=0.5)] == ["5"]
    assert found(memory, NOTE, "lasting notes", 0.5) == []
    assert len(found(memory, NOTE, "work", 0.5)) == 1
