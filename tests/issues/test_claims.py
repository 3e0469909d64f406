import time

import pytest

from contextui.core import claims, edits, history, issues
from contextui.errors import Conflict, NotFound
from tests.support import reread, run_together, save, titles


@pytest.fixture
def issue(space):
    return issues.create_issue(space, "Webhook")


def test_the_loser_is_told_who_holds_it_until_when(space, agent, issue):
    claims.claim(agent, issue.id)
    with pytest.raises(Conflict, match="claimed by agent until 2026-03-10 14:00"):
        claims.claim(space, "webhook")
    assert (reread(space, issue).status, reread(space, issue).claimed_by) == ("in_progress", "agent")
    assert history.log_length(space) == 1


def test_a_claim_lasts_from_its_holders_last_write(space, agent, issue, clock):
    claims.claim(agent, issue.id)
    clock.advance("90m")
    save(agent, "Still at it")
    clock.advance("90m")
    save(space, "Another's write renews nothing")
    assert reread(space, issue).claimed_by == "agent"
    clock.advance("31m")
    save(agent, "Too late")
    assert (reread(space, issue).status, claims.listing(space)) == ("open", [])


def test_free_text_can_be_claimed_and_released(space, agent):
    claims.claim(agent, "The auth module", "5m")
    for take in (claims.claim, claims.release):
        with pytest.raises(Conflict):
            take(space, "the AUTH module")
    claims.release(space, "the auth module", force=True)
    assert claims.claim(space, "The auth module").mine


def test_a_mistyped_id_is_not_taken_for_text(space, issue):
    with pytest.raises(NotFound):
        claims.claim(space, "SHOP-zzzz")


def test_closing_ends_a_claim_but_stepping_back_needs_it_to_be_ones_own(space, agent, issue):
    claims.claim(agent, issue.id)
    with pytest.raises(Conflict, match="claimed by agent"):
        issues.set_status(space, [issue.id], "backlog")
    issues.set_status(space, [issue.id], "closed")
    assert claims.listing(space) == []
    with pytest.raises(Conflict, match="is closed"):
        claims.claim(agent, issue.id)


def test_reverting_an_issues_text_leaves_its_claim(space, agent, issue):
    created = space.last_operation
    edits.edit(space, issue.id, {"title": "Renamed"})
    claims.claim(agent, issue.id)
    reverted = edits.revert(space, issue.id, created)
    assert (reverted.title, reverted.claimed_by) == ("Webhook", "agent")


def test_next_picks_and_claims(space, agent, issue):
    issues.create_issue(space, "Urgent", priority="critical")
    assert titles([issues.claim_next(agent), issues.claim_next(space)]) == ["Urgent", "Webhook"]
    with pytest.raises(NotFound, match="No issue is ready"):
        issues.claim_next(space)


def test_a_claim_is_atomic(space, repo, clock):
    issue = issues.create_issue(space, "The only one")
    script = """
        try:
            print(issues.claim_next(space).claimed_by)
        except NotFound:
            try:
                claims.claim(space, "The only one")
            except Conflict as error:
                print(error)
    """
    replies = run_together(8, script, repo)
    (winner,) = [reply for reply in replies if reply.startswith("writer-")]
    assert sum(f"claimed by {winner} until" in reply for reply in replies) == 7
    clock.moment = time.time_ns() // 1000
    assert claims.listing(space)[0].claimed_by == winner
    clock.advance("2h")
    assert issues.claim_next(space).id == issue.id
