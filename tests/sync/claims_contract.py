"""What every remote that decides claims must do. Inherit `ClaimsContract`, and give the fixture `remote_url`."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from contextui import Conflict, NotFound
from contextui.actions import hooks, issues, notes, workspace
from contextui.actions.claims import claim, claim_all, claim_next, list_claims, release
from contextui.clock import HOUR, MINUTE
from contextui.compat.contextgit import tasks
from contextui.sync import remotes
from contextui.sync.remotes import Lease, Unreachable
from tests.support import TIMEOUT, Memory
from tests.sync.contract import start, sync


def arbiter(memory):
    return closing(remotes.connect(memory.space, remotes.find(memory.space)[0]))


def leases(memory):
    with arbiter(memory) as remote:
        return remote.leases()


def holders(memory):
    return [(one.title, one.claimed_by, one.mine) for one in list_claims(memory.space)]


def pair(team, *titles):
    """Two clones that both know these issues, and the issues' ids."""
    first, second = team.clone("first"), team.clone("second")
    made = [issues.create_issue(first.space, title).id for title in titles]
    sync(first, second, first)
    first.take_notices(), second.take_notices()
    return first, second, *made


def race(spaces, work):
    """Run a call on each clone at once, and return each result or error."""
    line = threading.Barrier(len(spaces))

    def run(memory):
        with closing(memory.store):
            line.wait(TIMEOUT)
            try:
                return work(memory)
            except (Conflict, NotFound) as refusal:
                return refusal

    with ThreadPoolExecutor(len(spaces)) as pool:
        return list(pool.map(run, spaces))


@contextmanager
def replaced(memory, *methods, by):
    with arbiter(memory) as remote, pytest.MonkeyPatch.context() as patch:
        for name in methods:
            patch.setattr(type(remote), name, by(getattr(type(remote), name)))
        yield


def offline(memory, methods=("positions", "claim", "release", "leases")):
    def fail(*_):
        raise Unreachable("No network.")

    return replaced(memory, *methods, by=lambda _: fail)


def wait(memory, duration):
    """Let time pass for a clone, and for the leases at its remote, whose own clock cannot be set."""
    now = memory.store.clock
    memory.store.clock = lambda: now() + duration
    with arbiter(memory) as remote:
        for lease in remote.leases():
            remote.claim(lease._replace(lasts=max(lease.lasts - duration, 1)))


def work(memory):
    """Write, and return what a front end would then say of lost claims."""
    notes.save(memory.space, f"Progress at {memory.store.clock()}")
    return " ".join(workspace.finish_call(memory.space))


class ClaimsContract:
    @pytest.mark.parametrize(("ttl", "pause"), [("2h", 110 * MINUTE), ("10m", 2 * MINUTE), ("1d", 20 * HOUR)])
    def test_working_keeps_a_claim_without_a_sync(self, team, ttl, pause):
        first, second, issue = pair(team, "Long")
        claim(first.space, issue, ttl=ttl)
        claim(first.space, "Tidy the docs", ttl=ttl)
        for _ in range(8):
            wait(first, pause)
            assert work(first) == ""
        for what in (issue, "Tidy the docs"):
            with pytest.raises(Conflict, match="claimed by first"):
                claim(second.space, what)

    def test_a_run_of_writes_asks_the_remote_once_and_sends_no_memory(self, team):
        first, second, issue = pair(team, "Busy")
        claim(first.space, issue)
        now, asked = first.store.clock(), []
        first.store.clock = lambda: now
        with replaced(first, "leases", by=lambda real: lambda remote: asked.append(1) or real(remote)):
            for _ in range(10):
                work(first)
        assert len(asked) == 1 and sync(second).pulled == 0

    def test_a_forced_release_elsewhere_is_told_once_without_a_sync(self, team):
        first, second, issue = pair(team, "Stuck")
        claim(first.space, issue)
        release(second.space, issue, force=True)
        assert f"Your claim on {issue} is over: someone ended it" in work(first)
        assert work(first) == "" and leases(first) == holders(first) == []

    def test_a_claim_that_lapsed_and_was_taken_names_its_new_holder(self, team):
        first, second, issue = pair(team, "Left lying")
        claim(first.space, issue)
        wait(first, 3 * HOUR)
        claim(second.space, issue)
        assert f"Your claim on {issue} is over: it is claimed by second until" in work(first)
        assert holders(first) == [("Left lying", "second", False)]

    def test_offline_work_goes_on_and_then_learns_what_became_of_each_claim(self, team):
        first, second, kept, taken, closed = pair(team, "Kept", "Taken", "Closed")
        claim_all(first.space, [kept, taken, closed])
        for _ in range(3):
            wait(first, HOUR)
            with offline(first):
                assert work(first) == work(first) == ""
            assert sum("could not be renewed at origin" in one for one in first.take_notices()) == 1
        claim(second.space, taken)
        issues.set_status(second.space, [closed], "closed")
        sync(second)
        wait(first, 10 * MINUTE)
        told = work(first)
        assert f"{taken} is over: it is claimed by second" in told and f"second closed {closed}" in told
        assert kept not in told and sorted(one.actor for one in leases(first)) == ["first", "second"]

    def test_a_remote_that_hangs_does_not_hold_up_work(self, team, monkeypatch):
        first, _, issue = pair(team, "Slow")
        claim(first.space, issue)
        monkeypatch.setattr("contextui.sync.arbitration._RENEWAL_TIMEOUT", 0.05)
        answer = threading.Event()

        def hang(_):
            answer.wait(TIMEOUT)
            raise Unreachable("No answer.")

        with replaced(first, "leases", by=lambda _: hang):
            assert work(first) == ""
            answer.set()
        assert "could not be renewed" in first.take_notices()[-1]

    def test_a_lease_has_one_holder_who_renews_and_ends_it(self, team):
        mine = Lease("text:odd \x00 库存", "Odd \x00 库存", "first", "one/first", HOUR)
        other = mine._replace(actor="second", holder="two/second")
        with arbiter(team.clone("first")) as remote:
            assert remote.claim(mine)[:4] == remote.claim(other)[:4] == mine[:4]
            assert HOUR < remote.claim(mine._replace(lasts=2 * HOUR)).lasts <= 2 * HOUR
            remote.release(mine.subject, other.holder)
            assert [one[:4] for one in remote.leases()] == [mine[:4]]
            remote.release(mine.subject, None)
            assert remote.leases() == []
            remote.claim(mine._replace(lasts=1))
            assert remote.leases() == [] and remote.claim(other)[:4] == other[:4]

    def test_sixteen_clients_racing_for_one_claim_give_one_winner(self, team):
        first, _, issue = pair(team, "Contested")
        spaces = [team.clone(f"racer{number}") for number in range(16)]
        sync(*spaces)
        outcomes = race(spaces, lambda memory: claim(memory.space, issue))
        (winner,) = [one.claimed_by for one in outcomes if not isinstance(one, Conflict)]
        assert sum(f"claimed by {winner} until" in str(one) for one in outcomes) == 15
        assert [one.actor for one in leases(first)] == [winner]
        assert {holders(memory)[0][1] for memory in spaces} == {winner}

    def test_racing_for_the_next_issue_gives_each_another(self, team):
        _, _, *ids = pair(team, "A", "B", "C", "D")
        outcomes = race([team.clone(f"racer{number}") for number in range(5)], Memory.claim_next)
        assert sorted(one.id for one in outcomes if not isinstance(one, NotFound)) == sorted(ids)

    def test_others_claims_show_after_a_sync_and_go_when_released(self, team):
        first, second, issue = pair(team, "Taken")
        claim_all(first.space, [issue, "Tidy the docs"])
        assert "local" not in str(first.take_notices())
        sync(second)
        assert sorted(holders(second)) == [("Taken", "first", False), ("Tidy the docs", "first", False)]
        assert not issues.ready(second.space) and issues.board(second.space)["in_progress"][0].claimed_by == "first"
        with pytest.raises(Conflict, match="claimed by first"):
            release(second.space, issue)
        release(first.space, issue)
        assert claim_next(second.space).id == issue

    def test_one_name_on_two_machines_is_two_holders(self, team):
        first, second, issue = pair(team, "Taken")
        claim(first.space, issue)
        with pytest.raises(Conflict, match="claimed by first"):
            claim(Memory(second.store, second.directory, actor="first").space, issue)

    def test_several_claims_are_won_together_or_not_at_all(self, team):
        first, second = pair(team)
        stale = [[]]
        claim(first.space, "b")
        with (
            replaced(second, "leases", by=lambda real: lambda remote: stale.pop() if stale else real(remote)),
            pytest.raises(Conflict, match="claimed by first"),
        ):
            claim_all(second.space, ["a", "b"])
        assert workspace.take_lost_claims(second.space) == []
        assert [one.text for one in leases(first)] == ["b"] and holders(second) == [("b", "first", False)]

    def test_a_claim_on_an_issue_that_was_not_pushed_troubles_nobody(self, team):
        first, second = pair(team)
        claim(first.space, issues.create_issue(first.space, "Not yet shared").id)
        sync(second)
        assert holders(second) == []
        sync(first, second)
        assert holders(second) == [("Not yet shared", "first", False)]

    def test_a_forced_release_ends_anothers_claim_for_good(self, team):
        first, second, issue = pair(team, "Stuck")
        claim(first.space, issue)
        assert release(second.space, issue, force=True).claimed_by == "first"
        sync(first)
        assert (
            holders(first) == leases(first) == [] and "someone ended it" in workspace.take_lost_claims(first.space)[0]
        )

    def test_later_writes_prolong_the_lease_at_the_next_sync(self, team):
        first, _, issue = pair(team, "Long")
        claim(first.space, issue)
        now = first.store.clock
        first.store.clock = lambda: now() + HOUR
        with arbiter(first) as remote:
            remote.claim(remote.leases()[0]._replace(lasts=HOUR))
        sync(first)
        assert leases(first)[0].lasts <= HOUR
        notes.save(first.space, "Progress")
        sync(first)
        assert leases(first)[0].lasts > 1.9 * HOUR

    @pytest.mark.parametrize("closer", [0, 1])
    def test_closing_frees_the_lease_once_the_remote_knows_of_it(self, team, closer):
        *spaces, issue = pair(team, "Done soon")
        claim(spaces[0].space, issue)
        issues.set_status(spaces[closer].space, [issue], "closed")
        sync(spaces[closer], push=False)
        assert len(leases(spaces[0])) == 1
        sync(spaces[closer])
        assert leases(spaces[0]) == []
        with pytest.raises(NotFound):
            claim_next(spaces[1 - closer].space)
        assert holders(spaces[0]) == holders(spaces[1]) == []

    def test_leaving_frees_the_lease_by_the_next_sync(self, team):
        first, _, issue = pair(team, "Left")
        claim(first.space, issue)
        hooks.end_conversation(first.space, "one")
        sync(first)
        assert leases(first) == []

    def test_offline_a_claim_is_local_and_the_next_sync_decides(self, team):
        first, second, won, lost = pair(team, "Won", "Lost")
        with offline(first):
            claim(first.space, won)
        with offline(first, ["claim"]):
            claim(first.space, lost)
        assert "claim is local" in first.take_notices()[-1] and leases(first) == []
        claim(second.space, lost)
        sync(first)
        assert (
            f"Your claim on {lost} is over: it is claimed by second until" in workspace.take_lost_claims(first.space)[0]
        )
        assert sorted(holders(first)) == [("Lost", "second", False), ("Won", "first", True)]
        with offline(first):
            release(first.space, won)
        assert "release is local" in first.take_notices()[-1] and len(leases(first)) == 2
        sync(first)
        assert [one.actor for one in leases(first)] == ["second"]

    def test_the_network_is_never_used_under_the_write_lock(self, team):
        first, _, issue = pair(team, "Taken")
        locked = []

        def watched(real):
            return lambda *arguments: locked.append(first.store.in_transaction) or real(*arguments)

        with replaced(first, "positions", "claim", "release", "leases", by=watched):
            claim_next(first.space)
            work(first)
            release(first.space, issue)
            tasks.assign(first.space, issue, None, actor="helper")
        assert set(locked) == {False} and [one.actor for one in leases(first)] == ["helper"]

    def test_the_command_line_asks_the_remote(self, team):
        first, second, issue = pair(team, "Taken")
        steps = [
            (first, "issue", "next"),
            (second, "claim", issue),
            (first, "release", issue),
            (second, "claim", issue),
        ]
        assert [start(*step).wait(TIMEOUT) for step in steps] == [0, 4, 0, 0]
