"""Finding the notes that explain why a command failed. This goes by words alone, since it runs at every failure."""

from contextui.core.workspace import Workspace
from contextui.recall.relevance import Match, Query

THRESHOLD = 0.40


def explanations(space: Workspace, command: str, output: str) -> list[Match]:
    """Return the notes that score at least `THRESHOLD` for a command's output, best first."""
    matches = Query(space, f"{command}\n{output[-900:]}", load_model=False).best("lasting notes", THRESHOLD, 6)
    return [match for match in matches if match.record.fields.get("kind") == "error"]
