import time
from itertools import accumulate

import pytest

from contextui.actions import notes, records
from contextui.actions.live import FilterCache
from contextui.model import filters
from tests.support import found, on_branch, titles, told


@pytest.fixture
def filled(memory, agent, clock):
    memory.save("Alpha retries the webhook", key="web-retry", kind="decision", tags=["api", "Two Words"])
    memory.save("Gone, superseded")
    memory.save("Expired", ttl="1h")
    memory.delete(memory.save("Deleted").id)
    clock.advance("3d")
    agent.save("Beta webhook retries in C++", priority="high", tags=["db"], files=["src/a.py:3"], pinned=True)
    memory.start_session("Work")
    on_branch(memory, "feature/x").save("Charlie writes C", key="[odd]", supersedes=["Gone, superseded"])
    return memory


def test_the_grammar(filled):
    expected = {
        "": "ABC",
        "webhook retry": "AB",
        "webh": "AB",
        '"webhook retries"': "B",
        "-webhook": "C",
        '-"webhook retries"': "AC",
        "C++": "B",
        "kind:decision": "A",
        "KIND:Decision,note": "ABC",
        "tag:api,db": "AB",
        "tag:api tag:db": "",
        'tag:"two words"': "A",
        "-tag:#api": "BC",
        "key:WEB-*": "A",
        "key:[odd]": "C",
        "-key:web-*": "BC",
        f"id:{filled.notes()[0].id.upper()}": "C",
        "priority:P1": "B",
        "branch:feature/*": "C",
        "session:work": "C",
        "by:Agent": "B",
        "since:1d": "BC",
        "file:src": "B",
        "file:src/a.py": "B",
        "file:src/a": "",
        "is:pinned": "B",
        "is:expired": "E",
        "is:superseded": "G",
        "is:deleted": "D",
        "is:drifted": "",
        "-is:deleted": "ABC",
    }
    assert {text: "".join(sorted(title[0] for title in titles(filled.notes(text)))) for text in expected} == expected
    cache = FilterCache(filled.space)
    for text in [*expected, "kind:decision webh -charlie retr", '"webhook retries" C++ b']:
        for typed in accumulate(text):
            listing, keep = cache.split(typed, notes.listing, "note")
            assert keep(listing.uids) == notes.listing(filled.space, typed).uids, typed


def test_issues_are_filtered_by_what_they_show(memory):
    memory.create_plan("Plan", "- Parent\n  - Child\n- [x] Done")
    memory.create_issue("Bug", type="bug", blocked_by=["Child"])
    expected = {
        "type:bug": ["Bug"],
        "status:blocked": ["Bug"],
        "status:closed": ["Done"],
        "plan:plan": ["Parent", "Child"],
        "parent:parent": ["Child"],
        "is:ready": ["Child"],
    }
    assert {text: titles(memory.issues(text)) for text in expected} == expected


def test_what_is_no_filter_is_text_with_a_hint_if_it_looks_like_one(memory):
    memory.save("See https://example.com/a and kind:decison")
    assert (len(memory.notes("https://example.com/a")), told(memory)) == (1, "")
    assert len(memory.notes("kind:decison")) == 1
    assert "Did you mean decision" in told(memory)


def test_a_filter_of_a_thousand_terms_is_no_error(memory):
    memory.save("Tagged", tags=["t7"])
    assert len(memory.notes("tag:" + ",".join(f"t{number}" for number in range(1100)))) == 1
    assert len(memory.notes(" ".join(f"-key:k{number}" for number in range(1100)))) == 1


@pytest.mark.parametrize("value", ["plain", "two words", "a,b", 'say "hi"', '"', "-x", "a:b"])
def test_any_value_can_be_written_as_a_filter(value):
    assert filters.parse(filters.either("key", [value, "other"])).terms == (filters.Term("key", (value, "other")),)


def test_tags_in_use_are_counted_whatever_their_case(memory):
    memory.save("A", tags=["api", "db"])
    memory.save("B", tags=["#DB, db"])
    memory.delete(memory.save("C", tags=["gone"]).id)
    assert list(records.tags_in_use(memory.space).items()) == [("db", 2), ("api", 1)]


@pytest.mark.parametrize(("zone", "today"), [("NZDT-13", ["Late"]), ("PDT+7", ["Late", "Early"]), ("UTC", [])])
def test_local_time_and_utc_are_not_mixed_in_filters(memory, clock, monkeypatch, zone, today):
    monkeypatch.setenv("TZ", zone)
    time.tzset()
    clock.moment -= 2 * 3600 * 10**6
    memory.save("Early")
    clock.advance("13.5h")
    late = memory.save("Late")
    clock.advance("1h")
    assert f"{late.created_at:%H:%M %Z}" == "23:30 UTC"
    assert titles(memory.notes("since:today")) == found(memory, "since:today") == today
