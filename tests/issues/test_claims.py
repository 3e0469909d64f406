import time

import pytest

from contextui import Conflict, NotFound
from contextui.actions import history, issues
from tests.support import Memory, reread, run_together, titles


@pytest.fixture
def issue(memory):
    return memory.create_issue("Webhook")


def test_the_loser_is_told_who_holds_it_until_when(memory, agent, issue):
    agent.claim(issue.id)
    with pytest.raises(Conflict, match="claimed by agent until 2026-03-10 14:00"):
        memory.claim("webhook")
    assert (reread(memory, issue).status, reread(memory, issue).claimed_by) == ("in_progress", "agent")
    assert len(memory.log()) == 1


def test_a_claim_lasts_from_its_holders_last_write(memory, agent, issue, clock):
    agent.claim(issue.id)
    clock.advance("90m")
    agent.save("Still at it")
    clock.advance("90m")
    memory.save("Another's write renews nothing")
    assert reread(memory, issue).claimed_by == "agent"
    clock.advance("31m")
    agent.save("Too late")
    assert (reread(memory, issue).status, memory.claims()) == ("open", [])


def test_free_text_can_be_claimed_and_released(memory, agent):
    agent.claim("The auth module", ttl="5m")
    for take in (Memory.claim, Memory.release):
        with pytest.raises(Conflict):
            take(memory, "the AUTH module")
    memory.release("the auth module", force=True)
    assert memory.claim("The auth module").mine


def test_a_mistyped_id_is_not_taken_for_text(memory, issue):
    with pytest.raises(NotFound):
        memory.claim("SHOP-zzzz")


def test_closing_ends_a_claim_but_stepping_back_needs_it_to_be_ones_own(memory, agent, issue):
    agent.claim(issue.id)
    with pytest.raises(Conflict, match="claimed by agent"):
        issues.set_status(memory.space, [issue.id], "backlog")
    memory.close_issue(issue.id)
    assert memory.claims() == []
    with pytest.raises(Conflict, match="is closed"):
        agent.claim(issue.id)


def test_reverting_an_issues_text_leaves_its_claim(memory, agent, issue):
    created = memory.log()[0].uid
    memory.edit(issue.id, title="Renamed")
    agent.claim(issue.id)
    reverted = history.revert(memory.space, issue.id, created)
    assert (reverted.title, reverted.claimed_by) == ("Webhook", "agent")


def test_next_picks_and_claims(memory, agent, issue):
    memory.create_issue("Urgent", priority="critical")
    assert titles([agent.claim_next(), memory.claim_next()]) == ["Urgent", "Webhook"]
    with pytest.raises(NotFound, match="No issue is ready"):
        memory.claim_next()


def test_a_claim_is_atomic(memory, repo, clock):
    issue = memory.create_issue("The only one")
    script = """
        try:
            print(memory.claim_next().claimed_by)
        except NotFound:
            try:
                memory.claim("The only one")
            except Conflict as error:
                print(error)
    """
    replies = run_together(8, script, repo)
    (winner,) = [reply for reply in replies if reply.startswith("writer-")]
    assert sum(f"claimed by {winner} until" in reply for reply in replies) == 7
    clock.moment = time.time_ns() // 1000
    assert memory.claims()[0].claimed_by == winner
    clock.advance("2h")
    assert memory.claim_next().id == issue.id
