from contextlib import suppress
from random import Random

from hypothesis import Phase, given, settings, strategies

from contextui.errors import NotFound
from contextui.memory import deletion
from contextui.memory.history import activity, undo
from contextui.memory.knowledge import conflicts
from contextui.store import arrivals, clashes, journal, operations, validation
from tests.exchange.test_journal_file import act, contents, exchange, exported, machine  # noqa: F401
from tests.memory.test_random_actions import ACTIONS, OPENING, Player
from tests.support import FakeClock, save


def send(source, target, share=1.0):
    """As a sync that is cut off after that share of what there is to send."""
    numbers = operations.beyond(source.store, source.project, operations.positions(target.store, target.project))
    batch = operations.read(source.store, numbers[: round(share * len(numbers))])
    arrivals.take_in(target.store, target.project, [validation.checked(one) for one in batch])


def made(space):
    return set(space.store.column("SELECT uid FROM operation"))


def disputes(space):
    return [
        one._replace(record=one.record.replace(space.project, "")) for one in clashes.listed(space.store, space.project)
    ]


def test_three_replicas_with_skewed_clocks_and_partial_syncs_converge_and_lose_nothing(machine):  # noqa: F811
    @settings(max_examples=10, phases=[Phase.generate])
    @given(strategies.integers(0, 2**32))
    def check(seed):
        random = Random(seed)
        clocks = [FakeClock() for _ in range(3)]
        clocks[1].advance("3h")
        spaces = [machine(f"person-{index}", clock) for index, clock in enumerate(clocks)]
        for name in OPENING:
            act(spaces[0], random, name)
        for other in spaces[1:]:
            save(other, "Saved before joining", key="apple")
            send(spaces[0], other)
        for _ in range(70):
            one, other = random.sample(spaces, 2)
            act(one, random, random.choice(list(ACTIONS)))
            if random.random() < 0.2:
                send(one, other, random.choice([1, random.random()]))
            elif random.random() < 0.02:
                with suppress(NotFound):
                    deletion.purge(one, Player(one, random).one("note", "issue"))
        everything = set().union(*map(made, spaces))

        for source, target in ((0, 1), (1, 2), (2, 0), (0, 1)):
            send(spaces[source], spaces[target])

        for view in (contents, exported, disputes, made):
            first, *rest = map(view, spaces)
            assert rest == [first, first]
        assert first == everything and len(conflicts.listing(spaces[0])) == conflicts.count(spaces[1])
        journal.rebuild(spaces[0].store)
        assert (contents(spaces[0]), disputes(spaces[0])) == (contents(spaces[1]), disputes(spaces[1]))
        assert len(activity.log(spaces[0])) == len(everything) - 3

    check()


def test_settling_a_key_that_two_stores_used_can_be_undone(machine):  # noqa: F811
    here, there = machine(), machine()
    save(here, "80", key="port"), save(there, "443", key="port")
    exchange(here, there)
    for side in conflicts.SIDES:
        conflicts.resolve(here, "port", side)
        assert conflicts.listing(here) == []
        undo.undo(here)
        exchange(here, there)
        assert [one.texts for one in conflicts.listing(here)] == [("80", "443")] and contents(here) == contents(there)
