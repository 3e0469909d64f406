"""What writers do, in the words of both front ends. Each action puts a marker of its own into all that it makes."""

from collections.abc import Callable
from typing import Any, NamedTuple

LOG = "Shared log"
"""The issue that everyone appends to."""
SEED_TAG, SEEDS = "seed", 3
"""The notes that every checkpoint freezes."""


class Request(NamedTuple):
    command: list[str]
    tool: str
    arguments: dict[str, Any]


class Kind(NamedTuple):
    request: Callable[[str], Request]
    parts: int
    """How many things with its marker it leaves, if it is whole."""
    weight: int


def _save(marker: str) -> Request:
    body, question = f"Note {marker}", f"Question {marker}"
    return Request(
        ["save", body, "--tag", marker, "--opens", question],
        "save",
        {"body": body, "tags": [marker], "opens": [question]},
    )


def _append(marker: str) -> Request:
    return Request(["edit", LOG, "--append", marker], "edit", {"ids": [LOG], "append": marker})


def _issues(marker: str) -> Request:
    title, body = f"Plan {marker}", "\n".join(f"- Step {number} {marker}" for number in range(3))
    return Request(["plan", "create", title, "--body", body], "work", {"action": "plan", "title": title, "body": body})


def _claim(subject: str) -> Request:
    return Request(["claim", subject], "work", {"action": "claim", "ids": [subject]})


def _checkpoint(marker: str) -> Request:
    arguments = {"action": "create", "name": marker, "filter": f"tag:{SEED_TAG}"}
    return Request(["checkpoint", "create", marker, "--tag", SEED_TAG], "checkpoint", arguments)


def _undo(_: str) -> Request:
    return Request(["undo"], "undo", {})


KINDS = {
    "save": Kind(_save, 3, 5),
    "append": Kind(_append, 1, 3),
    "issues": Kind(_issues, 4, 2),
    "claim": Kind(_claim, 0, 2),
    "checkpoint": Kind(_checkpoint, 1 + SEEDS, 1),
    "undo": Kind(_undo, 0, 2),
}
UNDOABLE = ("save", "issues", "checkpoint")
"""Others append after an append, so its undo would be refused."""


class Attempt(NamedTuple):
    actor: str
    kind: str
    marker: str
    """For a claim, its subject; for an undo, the marker of what it takes back."""
    through: str
    outcome: str
    """`acknowledged`, `killed`, `beaten` to a claim, or `failed`."""
    said: str
    seconds: float
