"""What agents are told where they could otherwise lose work or repeat another's."""

from contextui.actions import projects
from tests.mcp.clients import ids, in_memory
from tests.support import git, make_repository


async def test_a_folder_that_is_no_project_is_refused_and_does_not_hold(memory, tmp_path):
    (tmp_path / "stray").mkdir()
    async with in_memory(memory) as call:
        assert "neither in a git repository" in await call.fails("save", body="x", directory=str(tmp_path / "stray"))
        assert "started the project “shop”" in await call("save", body="One")
        assert "project" not in await call("save", body="Two")
    assert (len(projects.listing(memory.space)), len(memory.notes())) == (1, 2)


async def test_another_project_is_named_and_undo_says_where_it_acted(memory, repo, tmp_path):
    other = make_repository(tmp_path / "other")
    git(repo, "worktree", "add", "-b", "side", tmp_path / "tree")
    async with in_memory(memory) as call:
        assert "another project" not in await call("save", body="Here", directory=str(tmp_path / "tree"))
        reply = await call("save", body="There", directory=str(other))
        assert "is in another project" in reply
        assert "started the project “other”" in reply
        assert f"Your last write, in {other}, stands" in await call("undo", directory=str(repo))


async def test_a_claim_on_text_says_so_and_names_the_issue_that_it_is_near(memory):
    issue = memory.create_issue("Parse payload")
    memory.claim(issue.id)
    meant = f"Did you mean {issue.id} “Parse payload”? It is claimed by developer"
    async with in_memory(memory) as call:
        assert meant in await call.fails("work", action="claim", ids=["Parse the payload"])
        assert len(memory.claims()) == 1
        assert meant in await call("work", action="claim", ids=["Parse payloads"])
        assert (await call("work", action="claim", ids=["The release"])).endswith("on free text, not on an issue.")
        assert "claimed by developer · created by developer" in await call("show", ids=[issue.id])


async def test_closing_anothers_issue_tells_both_once(memory):
    issue = memory.create_issue("Parse payload")
    async with in_memory(memory, "holder") as holder, in_memory(memory, "closer") as closer:
        await holder("work", action="next")
        assert "was claimed by holder" in await closer("work", action="close", ids=[issue.id])
        assert f"closer closed {issue.id} “Parse payload”, which you had claimed" in await holder("list")
        assert "closed" not in await holder("list")


async def test_a_plan_says_that_order_does_not_block_and_that_it_has_a_namesake(memory):
    async with in_memory(memory) as call:
        first = await call("work", action="plan", title="Card payments", body="- Form\n- Invoice")
        assert first.count('work(action="link", ids=["LATER"], to=["EARLIER"])') == 1
        assert "same title" not in first
        again = await call("work", action="plan", title="card payments", body="- Form")
        assert f"The plan {ids(first)[0]} (0/2 done) has the same title" in again
        assert "Order alone" not in again


async def test_next_names_a_filter_that_matches_nothing(memory):
    async with in_memory(memory) as call:
        await call("work", action="create", issues=[{"title": "Form", "tags": ["card payments"]}])
        reply = await call.fails("work", action="next", filter="tag:card payments")
        assert "“tag:card payments”; without it, 1 would be ready. A value with spaces needs quotes" in reply
        await call("work", action="next", filter='tag:"card payments"')
        assert "that matches the filter “Form” is ready" in await call.fails("work", action="next", filter="Form")


async def test_what_worked_goes_with_what_failed(memory):
    async with in_memory(memory) as call:
        assert "in what_failed" in await call.fails("save", body="Polling", kind="dead_end")
        await call("save", body="Order updates", what_failed="Polling", what_worked="Webhooks")
        await call("save", body="Tried a cache, but it did not work")
        replies = [await call("brief"), await call("session", action="handoff", summary="Over")]
        for reply in (*replies, await call("checkpoint", action="resume")):
            assert "Failed: Polling · Worked: Webhooks" in reply
            assert reply.count("a cache, but") == 1


async def test_resume_cites_its_lines_and_says_where_uncommitted_files_are(memory, repo, tmp_path):
    git(repo, "worktree", "add", "-b", "side", tmp_path / "tree")
    (repo / "handler.py").write_text("")
    choice, error = memory.save("Use Stripe", kind="decision"), memory.save("It hangs", kind="error")
    memory.create_checkpoint("halfway")
    async with in_memory(memory) as call:
        assert "worktree" not in await call("checkpoint", action="resume")
        reply = await call("checkpoint", action="resume", directory=str(tmp_path / "tree"))
    for part in (f"- [{choice.id}] Use Stripe", f"- [{error.id}] It hangs", "handler.py", f"worktree {repo}, not here"):
        assert part in reply


async def test_the_way_to_end_carried_work_is_worded_as_a_call(memory):
    async with in_memory(memory) as call:
        await call("session", action="handoff", remaining="- one\n- two")
        reply = await call("session", action="wrap_up")
        assert "- one\n- two" in reply
        assert 'remaining=["none"]' in reply
