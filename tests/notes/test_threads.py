import pytest

from contextui.core import edits, notes, threads, undo
from tests.support import reread, save, switch_branch, titles


def save_times(space, count, **options):
    for number in range(count):
        save(space, f"Save {number}", **options)


@pytest.fixture
def stale(space, clock):
    thread = threads.open_thread(space, "Which queue?")
    save_times(space, 8)
    clock.advance("14d")
    assert reread(space, thread).state == "stale"
    return thread


@pytest.mark.parametrize(("days", "saves", "state"), [(14, 8, "stale"), (13, 20, "live"), (99, 7, "live")])
def test_a_thread_goes_stale_by_time_and_saves_together(space, clock, days, saves, state):
    thread = threads.open_thread(space, "Which queue?")
    save_times(space, saves)
    clock.advance(f"{days}d")
    assert reread(space, thread).state == state


@pytest.mark.parametrize(
    ("hours", "saves", "state"), [(72, 0, "expired-watch"), (1, 15, "expired-watch"), (71, 14, "live")]
)
def test_a_watch_expires_by_time_or_saves(space, clock, hours, saves, state):
    watch = threads.open_thread(space, "Duplicates", watch=True)
    save_times(space, saves)
    clock.advance(f"{hours}h")
    assert reread(space, watch).state == state


def test_what_ages_a_watch(space):
    space.settings.set("threads.watch_saves", "2")
    watch = threads.open_thread(space, "Duplicates", watch=True)
    save_times(switch_branch(space, "feature"), 3)
    save_times(space, 3, kind="trace")
    with space.action("import"):
        save(space, "Imported")
    notes.save_drafts(space, [notes.draft(space, {"body": f"Bulk {number}"}) for number in range(3)])
    assert reread(space, watch).state == "live"
    save(space, "The second that counts")
    assert reread(space, watch).state == "expired-watch"


def test_an_undone_save_ages_nothing_until_it_is_redone(space, stale):
    undo.undo(space)
    assert reread(space, stale).state == "live"
    undo.redo(space)
    assert reread(space, stale).state == "stale"


@pytest.mark.parametrize(
    "touch",
    [
        lambda space, _: threads.open_thread(space, "which  QUEUE?"),
        lambda space, thread: threads.restore(space, [thread.id]),
        lambda space, _: threads.restore(space),
        lambda space, thread: edits.edit(space, thread.id, append="Perhaps Redis."),
    ],
)
def test_touching_restarts_the_clock(space, stale, touch):
    touch(space, stale)
    assert threads.listing(space).uids == threads.listing(space, state="all").uids == [stale.uid]


def test_a_closed_subject_is_opened_anew(space):
    first = threads.open_thread(space, "Which queue?")
    assert threads.close(space, ["which queue?"], "Redis")[0].answer == "Redis"
    second = threads.open_thread(space, "Which queue?")
    assert threads.close(space, ["which queue?"])[0].id == second.id != first.id


def test_each_state_has_its_list_and_restoring_all_takes_only_the_decayed(space, stale, clock):
    threads.open_thread(space, "Watch", watch=True)
    clock.advance("3d")
    threads.archive(space, [threads.open_thread(space, "Put away").id])
    threads.close(space, [threads.open_thread(space, "Answered").id])
    threads.open_thread(space, "Fresh")
    lists = {state: titles(threads.listing(space, state=state)) for state in threads.counts(space)}
    assert lists == {
        "live": ["Fresh"],
        "stale": ["Which queue?"],
        "expired-watch": ["Watch"],
        "archived": ["Put away"],
        "closed": ["Answered"],
    }
    assert set(threads.counts(space).values()) == {1}
    assert titles(threads.restore(space)) == ["Watch", "Which queue?"]
