"""A developer's isolated machine, with contextui, a scripted model and a project that has some memory."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from contextui.settings import DEFAULT_MODEL
from tests.clients.machine import Machine
from tests.clients.model import Model
from tests.support import cached_model

BRANCH = "refunds"
RULE = "Never change a released migration"
"""A pinned note, which is in every briefing."""
DECISION = "Failed webhook deliveries are retried with exponential backoff, five times at most"
"""A note that the briefing has no room for."""
QUESTION = "How should failed webhook deliveries be retried?"
FAILING_COMMAND = "sh build.sh"
REMEDY = "Run make assets before the build"
"""Part of the note that explains why the command fails. The briefing has no room for it either."""

_ERROR = "ManifestNotFoundError: static/manifest.json is missing from the asset bundle"
_TOPICS = ("prices", "invoices", "addresses", "coupons", "reviews", "parcels", "baskets", "receipts", "gift cards")
# The briefing gives each section a turn, so other notes have to crowd the first two out of theirs.
_NOTES = [
    {"body": DECISION, "kind": "decision", "priority": "low"},
    {"body": f"{REMEDY}, or it fails with {_ERROR}", "kind": "error", "priority": "low"},
    *(
        note
        for topic in _TOPICS
        for note in (
            {"body": f"Ask the owner of {topic} before changing how {topic} are stored or shown", "pinned": True},
            {
                "body": f"Keep {topic} in their own table",
                "kind": "decision",
                "rationale": f"Joins on {topic} were slow",
            },
            {"body": f"Exporting {topic} runs out of memory, because the query loads all {topic}", "kind": "error"},
        )
    ),
    {"body": RULE, "pinned": True, "priority": "critical"},
]


class Workstation:
    def __init__(self, folder: Path, machine: Machine, model: Model) -> None:
        self.folder, self.machine, self.model = folder, machine, model
        self.home = machine.home
        self.project = self.home / "shop"
        self.project.mkdir()
        (machine.bin / "contextui").symlink_to(Path(sys.executable).with_name("contextui"))
        # Codex runs commands in a login shell, which resets PATH.
        (self.home / ".profile").write_text(f"PATH={machine.environment['PATH']}\n")
        (self.home / ".gitconfig").write_text("[user]\nname = Ann\nemail = ann@example.com\n")
        (self.project / "build.sh").write_text(f"echo '{_ERROR}' >&2\nexit 1\n")
        self.run("sh", "-c", f"git init --initial-branch {BRANCH} && git add . && git commit --message Start")

    def remember(self) -> None:
        """Save the notes, and make the briefing too small for most of them."""
        self.contextui("config", "set", "search.model", str(cached_model(DEFAULT_MODEL).resolve()))
        self.shrink_briefing()
        notes = self.folder / "notes.jsonl"
        notes.write_text("\n".join(map(json.dumps, _NOTES)))
        self.contextui("save", "--from", str(notes))
        self.contextui("index")

    def shrink_briefing(self) -> None:
        self.contextui("config", "set", "briefing.budget", "200")

    def run(self, *command: str | Path) -> str:
        return self.machine.run(command, self.project)

    def files(self) -> dict[Path, bytes]:
        """Return the content of each file in the home folder, except for data and caches."""
        folders = [path for path in self.home.iterdir() if path.name not in (".local", ".cache", ".npm")]
        paths = (path for folder in folders for path in (folder, *folder.rglob("*")))
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def contextui(self, *arguments: str) -> Any:
        """Run a command as the developer, and return its result."""
        return json.loads(self.run("contextui", "--json", *arguments))

    def pin(self, rule: str) -> None:
        self.contextui("save", rule, "--pin", "--priority", "critical")

    def notes(self, body: str) -> list[dict[str, Any]]:
        return [note for note in self.contextui("list", body)["items"] if note["body"] == body]

    def claims(self) -> list[str]:
        return [claim["title"] for claim in self.contextui("claims")["items"]]

    def checkpoints(self) -> list[str]:
        """Return the summary of each checkpoint, newest first."""
        return [checkpoint["summary"] for checkpoint in self.contextui("checkpoint", "list", "--all")["items"]]


@contextmanager
def workstation(*, keep: bool = False) -> Iterator[Workstation]:
    """Set up a workstation, and end its processes afterwards. With `keep`, its files and requests stay."""
    # Codex's sandbox lets commands write under /tmp and hides /dev/shm. Neither is true of a real home.
    folder = Path(tempfile.mkdtemp(prefix="clients-", dir="/var/tmp"))
    try:
        with closing(Machine(folder)) as machine, closing(Model(machine.listener, folder / "requests")) as model:
            yield Workstation(folder, machine, model)
    finally:
        if keep:
            print(f"Kept {folder}")
        else:
            shutil.rmtree(folder)
