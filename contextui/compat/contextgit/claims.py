"""Claiming tasks, and giving them up."""

from contextui.actions import claiming
from contextui.clock import local_time
from contextui.compat.wording import line
from contextui.core.work import assignments
from contextui.core.work.claims import Claim
from contextui.core.workspace import Workspace
from contextui.mcp.tools import Tool, choice, real, text


def claim(
    space: Workspace,
    task: str,
    ttl_hours: float,
    status: str,
    for_agent_id: str | None = None,
    thread_id: str | None = None,
) -> str:
    hours = f"{ttl_hours:f}".rstrip("0").removesuffix(".")
    held = claiming.assign(space, task, f"{hours}h", actor=for_agent_id, thread=thread_id)
    return (
        f"Claimed for {held.claimed_by}.\nID: {assignments.id_of(held)}\nTask: {line(held.title)}\nStatus: {status}\n"
        f"TTL: {hours}h from the holder's last write, for now until {local_time(held.expires_at)}"
    )


def unclaim(space: Workspace, claim_id: str) -> str:
    with claiming.releasing(space):
        released = assignments.release(space, claim_id)
    return f"Released [{assignments.id_of(released)}] {line(released.title)}"


def entry(held: Claim) -> str:
    holder = "you" if held.mine else line(held.claimed_by)
    return f"- [{assignments.id_of(held)}] {line(held.title)} ({holder}, until {local_time(held.expires_at)})"


TOOLS = (
    Tool(
        "project_task_claim",
        "Claim a task before starting it, so that no other agent does. Claiming it again renews your claim.",
        {
            "task": text("A plan task's handle or title, or any text", required=True),
            "ttl_hours": real(default=2),
            "status": choice(("proposed", "active"), "Either keeps others out", default="proposed"),
            "for_agent_id": text("Claim for the agent whose CONTEXTUI_ACTOR is this"),
            "thread_id": text("The thread that the work is about"),
        },
        claim,
    ),
    Tool("project_task_unclaim", "Release a claim of yours.", {"claim_id": text(required=True)}, unclaim),
)
