"""What each tool and action does to the store."""

from contextui.actions import checkpoints, sessions
from tests.mcp.clients import ids, in_memory
from tests.support import checkpoint_named, titles


def stored(memory, reference):
    return memory.show(reference)


async def test_a_save_keeps_its_fields_and_settles_threads_and_issues_in_one_step(memory):
    cause, old = memory.save("Events get lost"), memory.save("Retry at once")
    thread, issue = memory.open_thread("How to retry?"), memory.create_issue("Retry")
    given = {"key": "retry", "kind": "decision", "tags": ["stripe"], "priority": "high", "rationale": "Rate limits"}
    given |= {"what_failed": "A fixed delay", "what_worked": "Jitter", "files": ["README:1"], "pinned": True}
    given |= {"ttl": "7d", "caused_by": cause.id, "body": "Back off"}
    async with in_memory(memory) as call:
        reply = await call(
            "save", **given, supersedes=[old.id], opens=["Cap?"], closes=[thread.id], completes=["Retry"]
        )
        note = stored(memory, "retry")
        assert reply.startswith(f"Saved decision [{note.id}] `retry` Back off") and f"Closed {issue.id}" in reply
        assert {name: getattr(note, name) for name in given} == given
        assert (note.actor, note.branch, stored(memory, old.id).superseded_by) == ("agent", "main", note.id)
        assert (titles(memory.threads()), titles(memory.issues())) == (["Cap?"], [])
        await call("undo")
    assert (titles(memory.threads()), titles(memory.issues())) == (["How to retry?"], ["Retry"])


async def test_a_save_says_what_it_replaced_and_masked(memory):
    async with in_memory(memory) as call:
        await call("save", body="Port 80", key="port")
        reply = await call("save", body="Use postgres://u:hunter22@h/db", key="port")
        assert "Updated note" in reply and "Replaced “Port 80”" in reply and "Masked 1 secret before storing." in reply
        assert "- Port 80" in await call("show", ids=["port"], history=True)
    assert "hunter22" not in stored(memory, "port").body


async def test_search_and_show_count_as_reading(memory):
    first, second = memory.save("Cache\n\nKept in zebrawood boxes"), memory.save("Other", rationale="Because")
    async with in_memory(memory) as call:
        found = await call("search", query="zebrawood")
        assert ids(found) == [first.id] and "Kept in zebrawood boxes" in found
        assert "Because" in await call("show", ids=[f"[{second.id}]"])
        assert "Nothing matches" in await call("search", query="***")
    assert set(memory.store.column("SELECT note FROM use")) == {first.uid, second.uid}


async def test_the_briefing_takes_a_task_and_keeps_to_what_a_reply_holds(memory):
    memory.save("Tokens last 15 minutes", kind="fact")
    async with in_memory(memory) as call:
        assert "Tokens last 15 minutes" in await call("brief", task="token lifetime", since="1h")
        assert "at most 6,000 tokens" in await call("brief", budget=100_000)
        assert "200 to" in await call.fails("brief", budget=3)


async def test_every_list(memory):
    memory.save("A note", tags=["db"])
    memory.open_thread("A question")
    memory.create_plan("A plan", "- Taken\n- Free")
    memory.claim("Taken")
    memory.create_checkpoint("frozen")
    memory.start_session("morning")
    expected = {
        "notes": "A note (note, #db, now)", "threads": "A question", "plans": "0/2 done", "ready": "Free",
        "issues": "Taken (task, in_progress, claimed by developer", "checkpoints": "frozen (checkpoint, 1 note",
        "claims": "Taken (held by developer until", "sessions": "morning", "tags": "db (1)",
        "log": "developer saved note “A note”",
    }  # fmt: skip
    async with in_memory(memory) as call:
        for what, text in expected.items():
            assert text in await call("list", what=what)
        assert "Taken" not in await call("list", what="ready")
        assert "takes no filter" in await call.fails("list", what="log", filter="tag:db")


async def test_saves_and_traces_are_paged_back_through(memory):
    made = [memory.save(f"Step {number}", kind="trace").id for number in range(5)][::-1]
    memory.save("No trace")
    async with in_memory(memory) as call:
        first = await call("list", filter="kind:trace", limit=3)
        assert ids(first) == made[:3] and first.endswith("1–3 of 5; 2 more. Call again with offset=3.")
        assert ids(await call("list", filter="kind:trace", limit=3, offset=3)) == made[3:]
        assert "only 5" in await call("list", filter="kind:trace", offset=9)


async def test_an_edit_with_tags_is_one_step_and_undo_takes_only_the_agents_own(memory):
    memory.save("Port 80", key="port", tags=["old"], rationale="Habit")
    async with in_memory(memory) as call:
        await call(
            "edit", ids=["port"], key="http", append="or 8080", rationale="", add_tags=["a"], remove_tags=["old"]
        )
        note = stored(memory, "http")
        assert (note.body, note.tags, note.rationale) == ("Port 80\nor 8080", ["a"], None)
        memory.save("Later")
        assert "Undid: edited note" in await call("undo")
        assert (stored(memory, "port").tags, len(memory.notes())) == (["old"], 2)
        assert 'list(what="log")' in await call.fails("undo")
        await call("undo", redo=True)
        assert stored(memory, "http").tags == ["a"]
        assert "nothing to change" in await call.fails("edit", ids=["http"])
        await call("edit", action="delete", ids=["http"])
        assert f'edit(action="undelete", ids=["{note.id}"])' in await call.fails("edit", ids=["http"], pinned=True)
        await call("edit", action="undelete", ids=[note.id])
    assert not stored(memory, "http").deleted


async def test_threads(memory, clock):
    async with in_memory(memory) as call:
        await call("thread", action="open", title="Why?")
        await call("thread", action="watch", title="Duplicates")
        await call("thread", action="close", ids=["Why?"], answer="Because")
        assert (stored(memory, "Why?").state, stored(memory, "Why?").answer) == ("closed", "Because")
        clock.advance("4d")
        assert "Duplicates (watch, expired-watch" in await call("list", what="threads", filter="status:expired-watch")
        await call("thread", action="restore")
        assert stored(memory, "Duplicates").state == "live"
        await call("thread", action="archive", ids=["Duplicates"])
    assert stored(memory, "Duplicates").state == "archived"


async def test_plans_issues_and_claims(memory):
    async with in_memory(memory) as call:
        reply = await call("work", action="plan", title="Pay", body="- Form\n  - Card", issues=[{"title": "Hook"}])
        plan, form, card, hook = ids(reply)
        assert f"  - [{card}] Card (next)" in reply and len(memory.log()) == 1
        (extra,) = ids(await call("work", action="create", title="Docs", body="Explain it", parent=plan))
        assert (stored(memory, extra).plan, stored(memory, extra).description) == (plan, "Explain it")
        await call("work", action="link", ids=[card], to=[hook])
        assert stored(memory, card).blocked_by == [hook]
        assert hook in await call("work", action="next", filter="plan:Pay")
        assert "claimed by you" in await call("show", ids=[plan])
        await call("work", action="unlink", ids=[card], to=[hook])
        await call("work", action="link", ids=[card], to=[extra], link="related")
        await call("work", action="move", ids=[extra], parent=form)
        assert (stored(memory, card).status, stored(memory, card).related) == ("open", [extra])
        assert stored(memory, extra).parent == form
        await call("work", action="claim", ids=[card, "the schema"])
        await call("work", action="release", ids=[card])
        await call("work", action="close", ids=[hook], reason="Done")
        assert (titles(memory.claims()), stored(memory, hook).close_reason) == (["the schema"], "Done")
        await call("work", action="reopen", ids=[hook])
    assert stored(memory, hook).status == "open"


async def test_a_batch_or_a_set_of_claims_is_all_or_nothing(memory):
    batch = [{"title": "Child", "parent": "e", "blocked_by": ["First"]}, {"title": "Epic", "ref": "e"}]
    memory.claim("the schema")
    async with in_memory(memory) as call:
        assert "Issue 1: There is no issue “First”" in await call.fails("work", action="create", issues=batch)
        await call.fails("work", action="plan", title="Pay", issues=batch)
        assert not memory.issues() and not memory.plans()
        child, epic, first = ids(await call("work", action="create", issues=[*batch, {"title": "First"}]))
        assert (stored(memory, child).parent, stored(memory, child).blocked_by) == (epic, [first])
        await call.fails("work", action="claim", ids=[first, "the schema"])
    assert stored(memory, first).claimed_by is None


async def test_checkpoints(memory):
    memory.save("Port 80", key="port", tags=["net"])
    memory.save("Tokens", key="auth", tags=["auth"])
    async with in_memory(memory) as call:
        assert 'checkpoint(action="create"' in await call.fails("checkpoint", action="resume")
        await call(
            "checkpoint", action="create", name="base", summary="Half done", remaining=["Ship"], filter="tag:net"
        )
        assert "### Remaining Work\n- Ship\n\n### Summary\n> Half done" in await call("checkpoint", action="resume")
        await call("checkpoint", action="add", name="base", ids=["auth"])
        await call("checkpoint", action="split", name="base", parts=[{"name": "sign-in", "filter": "tag:auth"}])
        await call("checkpoint", action="remove", name="base", ids=["auth"])
        assert titles(checkpoints.held_notes(memory.space, "sign-in")) == ["Tokens"]
        memory.save("Port 443", key="port")
        assert "Port 80" in await call("checkpoint", action="notes", name="base")
        assert "Port 80" in await call("show", ids=["base"])
        assert "(changed: body)" in await call("checkpoint", action="diff", name="base")
        assert "Tokens (added)" in await call("checkpoint", action="diff", name="base", other="sign-in")
        assert "Would restore 1 note" in await call("checkpoint", action="restore", name="base", dry_run=True)
        assert stored(memory, "port").body == "Port 443"
        await call("checkpoint", action="restore", name="base")
    assert stored(memory, "port").body == "Port 80"


async def test_sessions(memory, agent):
    async with in_memory(memory) as call:
        await call("session", action="start", name="morning")
        await call("save", body="Mine alone", key="draft", scope="session")
        assert agent.notes()[0].scope == "session"
        await call("session", action="pause")
        assert sessions.current(agent.space) is None
        await call("session", action="switch", name="morning")
        assert "morning" in await call("session", action="status")
        await call("session", action="end")
        assert 'session(action="start"' in await call.fails("session", action="end")
    assert memory.sessions()[0].status == "completed"


async def test_compacting_wrapping_up_and_handing_off_checkpoint_and_name_tools(memory):
    async with in_memory(memory) as call:
        await call("save", body="Run `contextui log` daily", kind="decision")
        await call("work", action="claim", ids=["the schema"])
        reply = await call("session", action="compact", summary="Midway")
        assert "Run `contextui log` daily" in reply and 'checkpoint(action="resume"' in reply
        assert checkpoint_named(memory, "compact").summary == "Midway"
        await call("session", action="wrap_up", summary="Schema drafted", remaining=["Review"], name="schema")
        assert (checkpoint_named(memory, "schema").remaining, len(memory.claims())) == (["Review"], 1)
        assert "Migrate" in await call("session", action="handoff", summary="Reviewed", remaining=["Migrate"])
    assert "Reviewed" in titles(memory.notes("tag:handoff")) and not memory.claims()


async def test_edit_supersedes_several_notes_in_one_step(memory):
    one, two, new = memory.save("Port 80"), memory.save("Port 81"), memory.save("Port 82")
    async with in_memory(memory) as call:
        reply = await call("edit", ids=[one.id, two.id], superseded_by=new.id)
        assert reply.count("Superseded note") == 2 and titles(memory.notes()) == ["Port 82"]
        await call("undo")
        assert len(memory.notes()) == 3
        await call("edit", ids=[one.id], superseded_by=new.id)
        assert "Reinstated" in await call("edit", ids=[one.id], superseded_by="")
    assert len(memory.notes()) == 3
