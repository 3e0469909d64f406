"""Every MCP tool that answers in JSON, called once at least, with its optional fields filled."""

import json

from contextui import compat
from tests.mcp.clients import in_memory


class Recorder:
    def __init__(self, agent, dialect, replies):
        self.agent, self._dialect, self._replies = agent, dialect, replies

    async def __call__(self, tool, /, **arguments):
        reply = json.loads(await self.agent(tool, **arguments))
        self._replies.append((self._dialect, tool, reply))
        return reply.get("data", reply)

    async def fails(self, tool, /, **arguments):
        self._replies.append((self._dialect, "<error>", json.loads(await self.agent.fails(tool, **arguments))))


async def run(memory, other_folder):
    """Call the tools, and return each reply with its dialect and tool."""
    replies = []
    async with in_memory(memory, toolset=compat.toolset("savecontext")) as agent:
        call = Recorder(agent, "savecontext", replies)
        session = await call("context_session_start", name="Payments", description="Take cards")
        for part in (_items, _checkpoints, _issues, _overviews):
            await part(call)
        await _places(call, session["id"], str(other_folder))
    for dialect, part in (("devmcp", _devmcp), ("contextgit", _contextgit)):
        async with in_memory(memory, toolset=compat.toolset(dialect)) as agent:
            await part(Recorder(agent, dialect, replies))
    return replies


async def _items(call):
    for key, category in (("retry", "decision"), ("ship", "reminder"), ("form", "progress"), ("spare", "note")):
        await call("context_save", key=key, value=f"About {key}", category=category, priority="high")
    await call("context_update", key="retry", value="Back off")
    await call("context_tag", keys=["retry"], tags=["stripe"], action="add")
    for wanted in ({}, {"key": "retry"}, {"query": "back off", "search_all_sessions": True}):
        await call("context_get", **wanted)
    await call("context_delete", key="spare")
    for key in ("test", "lint"):
        await call("context_memory_save", key=key, value=f"make {key}", category="command")
    await call("context_memory_get", key="test")
    await call("context_memory_list")
    await call("context_memory_delete", key="lint")
    await call.fails("context_update", key="absent", value="Nothing")


async def _checkpoints(call):
    made = await call("context_checkpoint", name="before", description="All is well", include_git=True)
    named = {"checkpoint_id": made["id"], "checkpoint_name": "before"}
    await call("context_checkpoint_remove_items", **named, item_keys=["ship"])
    await call("context_checkpoint_add_items", **named, item_keys=["ship"])
    source = {f"source_{name}": value for name, value in named.items()}
    parts = [{"name": "stripe", "include_tags": ["stripe"]}, {"name": "rest"}]
    await call("context_checkpoint_split", **source, splits=parts)
    await call("context_get_checkpoint", checkpoint_id=made["id"])
    await call("context_list_checkpoints")
    await call("context_restore", **named)
    await call("context_checkpoint_delete", **named)


async def _issues(call):
    plan = (await call("context_plan_create", title="Launch", content="Go live", successCriteria="Paid"))["plan"]
    await call("context_plan_update", id=plan["id"], status="active")
    entries = [{"title": "Cards", "issueType": "epic"}]
    entries += [{"title": title, "parentId": "$0"} for title in ("Keys", "Form")]
    links = [{"issueIndex": 2, "dependsOnIndex": 1}]
    batch = await call("context_issue_create_batch", planId=plan["id"], issues=entries, dependencies=links)
    _, keys, form = ({"id": one["id"], "issue_title": one["title"]} for one in batch["issues"])
    made = await call("context_issue_create", title="Refunds", description="Why", details="How", labels=["api"])
    refunds = {"id": made["id"], "issue_title": "Refunds"}
    await call("context_issue_update", **refunds, priority=4)
    await call("context_issue_add_labels", id=made["id"], labels=["ui"])
    await call("context_issue_remove_labels", id=made["id"], labels=["ui"])
    await call("context_issue_add_dependency", issueId=made["id"], dependsOnId=keys["id"])
    await call("context_issue_remove_dependency", issueId=made["id"], dependsOnId=keys["id"])
    copy = (await call("context_issue_clone", **refunds, title="Copy"))["new_issue"]
    await call("context_issue_mark_duplicate", id=copy["id"], issue_title="Copy", duplicate_of_id=made["id"])
    await call("context_issue_get_ready")
    await call("context_issue_get_next_block", count=1)
    await call("context_issue_claim", issue_ids=[keys["id"]])
    await call("context_prime")
    for wanted in ({}, {"status": "closed"}, {"id": form["id"]}):
        await call("context_issue_list", **wanted)
    await call("context_issue_release", issue_ids=[keys["id"]])
    await call("context_plan_list")
    await call("context_plan_get", plan_id=plan["id"])
    for issue in (keys, form):
        await call("context_issue_complete", **issue)
    await call("context_issue_delete", id=copy["id"], issue_title="Copy")


async def _overviews(call):
    await call("context_prepare_compaction")
    await call("context_status")
    await call("context_prime", smart=True)


async def _places(call, session, folder):
    await call("context_project_create", project_path=folder, name="Blog", description="Posts", issue_prefix="BLOG")
    await call("context_project_update", project_path=folder, description="Essays")
    await call("context_project_get", project_path=folder)
    await call("context_project_list", include_session_count=True)
    await call("context_session_rename", current_name="Payments", new_name="Cards")
    named = {"session_id": session, "session_name": "Cards"}
    await call("context_session_add_path", **named, project_path=folder)
    await call("context_session_remove_path", **named, project_path=folder)
    await call("context_session_start", name="Another name", description="Resumes")
    await call("context_session_pause")
    await call("context_session_resume", **named)
    await call("context_session_start", name="Aside", description="A second one", force_new=True)
    await call("context_session_switch", **named)
    await call("context_list_sessions")
    await call("context_session_end")
    await call("context_session_delete", **named)
    await call("context_project_delete", project_path=folder, confirm=True)


async def _devmcp(call):
    outcome = {"tags": ["db"], "ttl_days": 90, "what_worked": "An index", "what_failed": "A cache"}
    for category in ("project", "decisions", "errors", "tasks", "ephemeral"):
        await call("context_save", category=category, key=f"slow-{category}", value=f"Slow {category}", **outcome)
    await call("context_save", category="errors", key="old", value="Outdated", superseded_by="slow-errors")
    await call("context_load", category="errors", include_expired=True)
    await call("context_search", query="slow")
    await call("context_log_session_recall")
    await call("context_session_start")
    await call("context_status")
    await call("context_purge_expired")
    await call("context_delete", category="errors", key="old")
    await call.fails("context_load", category="absent")


async def _contextgit(call):
    """Call ContextGit's tools that answer in JSON. Most of them answer in Markdown."""
    await call.agent("project_memory_plan", create={"title": "Invoices", "children": [{"title": "Draw the PDF"}]})
    await call.agent("project_memory_save", message="Began", content="With PDFs", open_threads=["Fonts?", "Size?"])
    await call.agent("project_memory_threads", close_subject="Size?")
    await call.agent("project_task_claim", task="Pick a font", thread_id="Fonts?")
    await call("project_memory_plans", plan="Invoices")
    for load in ("project_memory_load", "context_get"):
        await call(load, format="json")
        await call(load, since=1)
