import pytest

from contextui.actions import threads
from tests.support import on_branch, reread, save_all, titles


def save_times(memory, count, **options):
    for number in range(count):
        memory.save(f"Save {number}", **options)


@pytest.fixture
def stale(memory, clock):
    thread = memory.open_thread("Which queue?")
    save_times(memory, 8)
    clock.advance("14d")
    assert reread(memory, thread).state == "stale"
    return thread


@pytest.mark.parametrize(("days", "saves", "state"), [(14, 8, "stale"), (13, 20, "live"), (99, 7, "live")])
def test_a_thread_goes_stale_by_time_and_saves_together(memory, clock, days, saves, state):
    thread = memory.open_thread("Which queue?")
    save_times(memory, saves)
    clock.advance(f"{days}d")
    assert reread(memory, thread).state == state


@pytest.mark.parametrize(
    ("hours", "saves", "state"), [(72, 0, "expired-watch"), (1, 15, "expired-watch"), (71, 14, "live")]
)
def test_a_watch_expires_by_time_or_saves(memory, clock, hours, saves, state):
    watch = memory.open_thread("Duplicates", watch=True)
    save_times(memory, saves)
    clock.advance(f"{hours}h")
    assert reread(memory, watch).state == state


def test_what_ages_a_watch(memory):
    memory.settings.set("threads.watch_saves", "2")
    watch = memory.open_thread("Duplicates", watch=True)
    save_times(on_branch(memory, "feature"), 3)
    save_times(memory, 3, kind="trace")
    with memory.action("import"):
        memory.save("Imported")
    save_all(memory, (f"Bulk {number}" for number in range(3)))
    assert reread(memory, watch).state == "live"
    memory.save("The second that counts")
    assert reread(memory, watch).state == "expired-watch"


def test_an_undone_save_ages_nothing_until_it_is_redone(memory, stale):
    memory.undo()
    assert reread(memory, stale).state == "live"
    memory.redo()
    assert reread(memory, stale).state == "stale"


@pytest.mark.parametrize(
    "touch",
    [
        lambda memory, _: memory.open_thread("which  QUEUE?"),
        lambda memory, thread: threads.restore(memory.space, [thread.id]),
        lambda memory, _: threads.restore(memory.space),
        lambda memory, thread: memory.edit(thread.id, append="Perhaps Redis."),
    ],
)
def test_touching_restarts_the_clock(memory, stale, touch):
    touch(memory, stale)
    assert threads.listing(memory.space).uids == threads.listing(memory.space, state="all").uids == [stale.uid]


def test_a_closed_subject_is_opened_again(memory):
    first = memory.open_thread("Which queue?")
    assert memory.close_thread("which queue?", "Redis").answer == "Redis"
    second = memory.open_thread("Which queue?")
    assert memory.close_thread("which queue?").id == second.id != first.id


def test_each_state_has_its_list_and_restoring_all_takes_only_the_decayed(memory, stale, clock):
    memory.open_thread("Watch", watch=True)
    clock.advance("3d")
    threads.archive(memory.space, [memory.open_thread("Put away").id])
    memory.close_thread(memory.open_thread("Answered").id)
    memory.open_thread("Fresh")
    lists = {state: titles(memory.threads(state=state)) for state in threads.counts(memory.space)}
    assert lists == {
        "live": ["Fresh"],
        "stale": ["Which queue?"],
        "expired-watch": ["Watch"],
        "archived": ["Put away"],
        "closed": ["Answered"],
    }
    assert set(threads.counts(memory.space).values()) == {1}
    assert titles(threads.restore(memory.space)) == ["Watch", "Which queue?"]
