"""Commenting on and assigning issues in the app."""

from tests.app.driving import running


async def test_a_comment_of_several_lines_is_saved_and_previewed(memory):
    issue = memory.create_issue("Retry webhooks")
    async with running(memory) as app:
        await app.press("5", ";", "ctrl+s")
        assert "comment is empty" in app.message
        await app.type("Use [b]a queue\nNot a loop", "ctrl+s")
        assert "Use [b]a queue" in app.screen_text and "Not a loop" in app.screen_text
    assert [one.body for one in memory.show(issue).comments] == ["Use [b]a queue\nNot a loop"]


async def test_the_marked_issues_are_assigned_to_a_known_or_a_new_name(memory, agent):
    agent.create_issue("One"), agent.create_issue("Two")
    async with running(memory) as app:
        await app.press("5", "*", "&")
        await app.type("agent", "enter")
        assert [one.assignee for one in memory.issues()] == ["agent", "agent"]
        await app.press("&")
        await app.type("someone", "enter")
        await app.type("Ann Lee", "enter")
        assert [one.assignee for one in memory.issues()] == ["Ann Lee", "agent"]


async def test_the_issue_form_takes_an_assignee_and_details_of_several_lines(memory):
    issue = memory.create_issue("Retry", description="Why", details="First")
    async with running(memory, size=(80, 24)) as app:
        await app.press("5", "e", "shift+tab")
        await app.type("\nSecond", "shift+tab", "shift+tab")
        await app.type("me", "enter")
    after = memory.show(issue)
    assert (after.description, after.details, after.assignee) == ("Why", "First\nSecond", "developer")
