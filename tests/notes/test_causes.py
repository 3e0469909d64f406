import pytest

from contextui.core import deletion, history, issues, notes, purges
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, NotFound
from contextui.recall import causes
from contextui.recall.meaning import models
from contextui.recall.meaning.index import index_all
from tests.support import make_repository, save

SLOW = "Checkout latency comes from the inventory lookup"
CACHE = "Cache the inventory lookup to cut checkout latency"


def walk(direction, space, note, **options):
    return causes.steps(space, direction(space, causes.start(space, note.id), **options))


def chain(space, note, **options):
    return [step.note.id for step in walk(causes.chain, space, note, **options)]


def dependents(space, note, **options):
    return [step.note.id for step in walk(causes.dependents, space, note, **options)]


def line(space, *bodies):
    made = []
    for body in bodies:
        made.append(save(space, body, caused_by=made[-1].id if made else None))
    return made


@pytest.fixture
def other(store, tmp_path):
    return Workspace(store, make_repository(tmp_path / "mobile"))


def test_stated_links_are_walked_both_ways_across_projects(space, other):
    root, middle = line(space, "Outage", "Postmortem")
    sibling, far = save(space, "Apology", caused_by=root.id), save(other, "Offline mode", caused_by=middle.id)
    assert chain(other, far) == [root.id, middle.id]
    steps = walk(causes.dependents, space, root)
    assert [(s.note.id, s.via, s.depth, s.project, s.inferred) for s in steps] == [
        (middle.id, root.id, 1, None, False),
        (far.id, middle.id, 2, "mobile", False),
        (sibling.id, root.id, 1, None, False),
    ]


def test_a_deleted_note_is_passed_through_and_a_purged_one_ends_the_line(space):
    root, middle, leaf = line(space, "Outage", "Postmortem", "Failover")
    deletion.delete(space, [middle.id])
    assert (chain(space, leaf), dependents(space, root)) == ([root.id], [leaf.id])
    purges.purge(space, middle.id)
    assert chain(space, leaf) == dependents(space, root) == []


def test_only_notes_that_exist_have_causes(space):
    issue, gone = issues.create_issue(space, "Task"), save(space, "Secret")
    purges.purge(space, gone.id)
    with pytest.raises(BadInput, match="needs a note"):
        causes.start(space, issue.id)
    with pytest.raises(NotFound, match="purged"):
        causes.start(space, gone.id)


def test_a_cycle_as_a_merge_may_leave_it_ends(space):
    first, second, third = line(space, "Outage", "Postmortem", "Failover")
    with space.action("edit") as action:
        action.update(first.uid, {"caused_by": third.uid})
    assert (chain(space, third), dependents(space, first)) == ([first.id, second.id], [second.id, third.id])


def test_walks_are_bounded_and_say_so(space, monkeypatch):
    made = line(space, *"abcdef")
    monkeypatch.setattr(causes, "MOST_STEPS", 3)
    assert chain(space, made[-1], most=3) == [note.id for note in made[2:5]]
    assert dependents(space, made[0], most=3) == [note.id for note in made[1:4]]
    assert len(space.notices.take()) == 2


def test_shared_words_infer_a_marked_link_that_is_never_journaled(space, clock):
    root = save(space, "Customers complain")
    slow = save(space, SLOW, caused_by=root.id)
    clock.advance("2d")
    cache = save(space, CACHE)
    operations = history.log(space)
    beyond, cause = walk(causes.chain, space, cache)
    assert (cause.note.id, cause.inferred, cause.reasons) == (
        slow.id,
        True,
        ["both say inventory, lookup, checkout, latency"],
    )
    assert (beyond.note.id, beyond.inferred) == (root.id, True)
    assert dependents(space, slow) == [cache.id] and dependents(space, cache) == []
    assert chain(space, cache, stated=True) == dependents(space, slow, stated=True) == []
    assert history.log(space) == operations


def test_neither_time_nor_a_file_is_enough_alone(space, clock):
    save(space, "Prices are in cents", files=["cart.py"])
    clock.advance("2d")
    save(space, "Lunch is at noon")
    coupons = save(space, "Coupons never stack", files=["cart.py:4-9"])
    assert chain(space, coupons) == []
    clock.advance("5m")
    (step,) = walk(causes.chain, space, save(space, "Round once, on the total", files=["cart.py"]))
    assert (step.note.id, step.reasons) == (coupons.id, ["both cite cart.py", "saved 5m apart"])


def test_templates_and_earlier_versions_are_no_causes(space):
    template = "Choice: {}\nRationale: {}\nTrade-offs: {}\nRejected: {}"
    save(space, template.format("Redis", "speed", "memory", "files"))
    assert chain(space, save(space, template.format("Stripe", "reach", "fees", "cash"))) == []
    assert chain(space, save(space, CACHE, supersedes=[save(space, SLOW).id])) == []


def test_other_projects_are_inferred_from_only_on_request(space, other):
    slow, cache = save(other, SLOW), save(space, CACHE)
    assert chain(space, cache) == dependents(other, slow) == []
    assert chain(space, cache, all_projects=True) == [slow.id]
    assert dependents(other, slow, all_projects=True) == [cache.id]


def test_stored_vectors_link_by_meaning_without_the_model(space, model, clock):
    cause = save(space, "Users get logged out whenever the server restarts")
    notes.save(space, "Invoices are rendered as PDF")
    clock.advance("10m")
    effect = save(space, "Persist login sessions so that a reboot does not sign people off")
    assert chain(space, effect) == []
    index_all(space)
    models._loaded.clear()
    (step,) = walk(causes.chain, space, effect)
    assert step.note.id == cause.id and step.reasons[0].startswith("alike in meaning")
    assert not models.loaded(models.chosen(space.settings))
