import pytest

from contextui import BadInput, NotFound
from contextui.recall import causes
from tests.support import Memory, make_repository, purge

SLOW = "Checkout latency comes from the inventory lookup"
CACHE = "Cache the inventory lookup to cut checkout latency"


def chain(memory, note, **options):
    return [step.note.id for step in memory.chain(note, **options)]


def dependents(memory, note, **options):
    return [step.note.id for step in memory.dependents(note, **options)]


def line(memory, *bodies):
    made = []
    for body in bodies:
        made.append(memory.save(body, caused_by=made[-1].id if made else None))
    return made


@pytest.fixture
def other(store, tmp_path):
    return Memory(store, make_repository(tmp_path / "mobile"))


def test_stated_links_are_walked_both_ways_across_projects(memory, other):
    root, middle = line(memory, "Outage", "Postmortem")
    sibling, far = memory.save("Apology", caused_by=root.id), other.save("Offline mode", caused_by=middle.id)
    assert chain(other, far) == [root.id, middle.id]
    steps = memory.dependents(root)
    assert [(s.note.id, s.via, s.depth, s.project, s.inferred) for s in steps] == [
        (middle.id, root.id, 1, None, False),
        (far.id, middle.id, 2, "mobile", False),
        (sibling.id, root.id, 1, None, False),
    ]


def test_a_deleted_note_is_passed_through_and_a_purged_one_ends_the_line(memory):
    root, middle, leaf = line(memory, "Outage", "Postmortem", "Failover")
    memory.delete(middle.id)
    assert (chain(memory, leaf), dependents(memory, root)) == ([root.id], [leaf.id])
    purge(memory, middle.id)
    assert chain(memory, leaf) == dependents(memory, root) == []


def test_only_notes_that_exist_have_causes(memory):
    issue, gone = memory.create_issue("Task"), memory.save("Secret")
    purge(memory, gone.id)
    with pytest.raises(BadInput, match="needs a note"):
        causes.find_note(memory.space, issue.id)
    with pytest.raises(NotFound, match="purged"):
        causes.find_note(memory.space, gone.id)


def test_a_cycle_as_a_merge_may_leave_it_ends(memory):
    first, second, third = line(memory, "Outage", "Postmortem", "Failover")
    with memory.action("edit") as action:
        action.update(first.uid, {"caused_by": third.uid})
    assert (chain(memory, third), dependents(memory, first)) == ([first.id, second.id], [second.id, third.id])


def test_walks_are_bounded_and_say_so(memory, monkeypatch):
    made = line(memory, *"abcdef")
    monkeypatch.setattr(causes, "MAX_STEPS", 3)

    def walk(direction, note):
        space = memory.space
        return [
            step.note.id for step in causes.steps(space, direction(space, causes.find_note(space, note.id), limit=3))
        ]

    assert walk(causes.chain, made[-1]) == [note.id for note in made[2:5]]
    assert walk(causes.dependents, made[0]) == [note.id for note in made[1:4]]
    assert len(memory.take_notices()) == 2


def test_shared_words_infer_a_marked_link_that_is_never_journaled(memory, clock):
    root = memory.save("Customers complain")
    slow = memory.save(SLOW, caused_by=root.id)
    clock.advance("2d")
    cache = memory.save(CACHE)
    operations = memory.log()
    beyond, cause = memory.chain(cache)
    assert (cause.note.id, cause.inferred, cause.reasons) == (
        slow.id,
        True,
        ["both say inventory, lookup, checkout, latency"],
    )
    assert (beyond.note.id, beyond.inferred) == (root.id, True)
    assert dependents(memory, slow) == [cache.id] and dependents(memory, cache) == []
    assert chain(memory, cache, stated=True) == dependents(memory, slow, stated=True) == []
    assert memory.log() == operations


def test_time_and_a_shared_file_are_not_enough(memory):
    memory.save("Coupons are applied twice", kind="error", files=["cart.py:4-9"])
    assert chain(memory, memory.save("Round once, on the total", kind="decision", files=["cart.py"])) == []


def test_an_error_leads_to_a_decision_and_that_to_its_follow_up(memory):
    error = memory.save("Stripe delivers the same webhook twice", kind="error")
    memory.save("Invoices are rendered as PDF", kind="decision")
    decision = memory.save("Keep a table of event ids", kind="decision", rationale="Stripe delivers a webhook twice")
    done = memory.save("Added the table of event ids", kind="progress")
    assert (chain(memory, done), dependents(memory, error)) == ([error.id, decision.id], [decision.id])
    assert memory.chain(done)[1].reasons == ["both say table, event, ids", "saved one after the other"]


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        ("decision", "The inventory cache lives in Redis", "Each Redis inventory cache entry lasts a minute"),
        ("error", "The inventory lookup times out", "An inventory lookup times out in staging"),
        ("note", "Review the inventory cache patch 12", "Review the inventory cache patch 14"),
    ],
)
def test_a_shared_subject_is_no_cause(memory, kind, first, second):
    memory.save(first, kind=kind)
    assert chain(memory, memory.save(second, kind=kind)) == []


def test_templates_and_earlier_versions_are_no_causes(memory):
    template = "Choice: {}\nRationale: {}\nTrade-offs: {}\nRejected: {}"
    memory.save(template.format("Redis", "speed", "memory", "files"))
    assert chain(memory, memory.save(template.format("Stripe", "reach", "fees", "cash"))) == []
    assert chain(memory, memory.save(CACHE, supersedes=[memory.save(SLOW).id])) == []


def test_other_projects_are_inferred_from_only_on_request(memory, other):
    slow, cache = other.save(SLOW), memory.save(CACHE)
    assert chain(memory, cache) == dependents(other, slow) == []
    assert chain(memory, cache, all_projects=True) == [slow.id]
    assert dependents(other, slow, all_projects=True) == [cache.id]
