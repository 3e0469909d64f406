"""Ways in which tools of this kind hide the right memory, or bring back one that should not be trusted."""

import time

import pytest

from contextui.exchange import exporting
from contextui.memory import edits, references
from contextui.memory.checkpointing import checkpoints, restoring, resuming
from contextui.memory.history import activity
from contextui.memory.knowledge import notes
from contextui.memory.work import issues, plans
from contextui.recall.search import search
from tests.support import files_holding, found, reread, save, titles, told


def save_all(space, bodies):
    return notes.write_drafts(space, [notes.draft(space, {"body": body}) for body in bodies])


def test_blocked_items_do_not_hide_ready_ones(space):
    with space.action("issue.create"):
        blocker = issues.create_issue(space, "Blocker", status="deferred")
        for number in range(30):
            issues.create_issue(space, f"Blocked {number}", priority="P0", blocked_by=[blocker.id])
        issues.create_issue(space, "Free", priority="P3")
    assert titles(issues.ready(space)[:1]) == ["Free"]


def test_cjk_text_can_be_found(space):
    save_all(space, ["种子库存需要每周核对", "重跑gen-itgc后"])
    assert found(space, "库存") == titles(notes.listing(space, "库存")) == ["种子库存需要每周核对"]
    assert found(space, "itgc") == ["重跑gen-itgc后"]


def test_a_raw_query_is_not_parsed_as_fts5_syntax(space):
    queries = ["rate-limit", "don't", "src/a.py", "C++", '"open', "retry OR", "status: done", "***"]
    save_all(space, ["Plain C", *(f"About {query} here" for query in queries)])
    for query in queries:
        assert found(space, query)[0] == f"About {query} here"
        assert titles(notes.listing(space, query)) == [f"About {query} here"]
    assert found(space, "") == []


def test_a_filter_is_not_applied_after_the_limit(space, clock):
    save_all(space, (f"cache cache cache {number}" for number in range(200)))
    clock.advance("9d")
    save(space, "Today we spoke of the cache once, among many other matters")
    assert len(found(space, "cache since:1d", limit=5)) == 1


@pytest.mark.parametrize(("zone", "today"), [("NZDT-13", ["Late"]), ("PDT+7", ["Late", "Early"]), ("UTC", [])])
def test_local_time_and_utc_are_not_mixed_in_filters(space, clock, monkeypatch, zone, today):
    monkeypatch.setenv("TZ", zone)
    time.tzset()
    clock.moment -= 2 * 3600 * 10**6
    save(space, "Early")
    clock.advance("13.5h")
    late = save(space, "Late")
    clock.advance("1h")
    assert f"{late.created_at:%H:%M %Z}" == "23:30 UTC"
    assert titles(notes.listing(space, "since:today")) == found(space, "since:today") == today


def test_contradicting_facts_neither_both_stay_live_nor_both_disappear(space):
    first = save(space, "Cache in SQLite")
    second = save(space, "Cache in Redis", supersedes=[first.id])
    save(space, "Cache in Postgres", supersedes=[second.id])
    assert titles(notes.listing(space)) == found(space, "cache") == ["Cache in Postgres"]
    (hit,) = search(space, "sqlite").hits
    assert (hit.item.title, hit.replaces) == ("Cache in Postgres", [first.id])
    assert search(space, "sqlite is:superseded").hits[0].item.superseded_by == second.id


def test_restoring_does_not_revive_a_cancelled_plan(space):
    plan = plans.create_plan(space, "Rewrite", "- First step")
    checkpoints.create_checkpoint(space, "before")
    edits.edit(space, plan.id, {"status": "cancelled"})
    assert "“Rewrite” was cancelled since" in restoring.restore(space, "before", dry_run=True).warnings[0]
    restoring.restore(space, "before")
    assert (reread(space, plan).status, reread(space, plan).next, len(issues.ready(space))) == ("cancelled", None, 0)
    assert [item.outcome for item in resuming.resume(space).remaining] == ["cancelled"]


def test_secrets_are_not_saved_verbatim(space, home):
    token, key, password = "q7" * 18, "MIIE" + "x9" * 30, "hunter" + "2222"
    pem = "\n".join(["-----BEGIN PRIVATE" + " KEY-----", key, "-----END PRIVATE" + " KEY-----"])
    harmless = f"{space.location.commit} API_KEY=os.environ['API_KEY']"
    note = save(space, f"ghp{'_'}{token}\n{pem}\npostgres://u:{password}@h/db\n{harmless}")
    assert note.body == f"[secret]\n[secret]\npostgres://u:[secret]@h/db\n{harmless}"
    assert "Masked 3 secrets" in told(space)
    assert files_holding(home, harmless)
    for secret in (token, key, password):
        assert files_holding(home, secret) == found(space, secret) == []
        assert secret not in str(activity.history(space, note.id)) + exporting.text(space, "contextui")


def test_showing_many_ids_takes_no_query_for_each(space, monkeypatch):
    save_all(space, (f"Entry {number}" for number in range(9_900)))
    plans.create_plan(space, "Plan", "\n".join(f"- Step {number}" for number in range(100)))
    ids = [item.id for pair in zip(notes.listing(space)[:100], issues.listing(space), strict=True) for item in pair]
    queries = []
    run = space.store.run
    monkeypatch.setattr(space.store, "run", lambda *arguments: queries.append(arguments) or run(*arguments))
    references.show(space, ids[:2])
    for_two = len(queries)
    assert [item.id for item in references.show(space, ids)] == ids
    assert len(queries) == 2 * for_two
