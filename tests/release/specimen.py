"""Saves a store of the current format as test data, and opens the saved ones."""

import gzip
import hashlib
import json
import shutil
from pathlib import Path

from contextui.store import migrations
from contextui.store.database import Store
from tests.release import scenario

STORES = Path(__file__).parent / "stores"
QUESTIONS = [
    "list", "list is:expired", "list is:superseded", "list is:deleted", "list context:try-redis",
    "list context:try-polling", "list --session spike key:aside", "list exponential", "list -C ../billing",
    "thread list --state all", "plan list", "plan show Payments", "issue list --all", "issue list -C ../billing",
    "claims", "checkpoint list --all", "checkpoint show pre-refactor", "checkpoint show stripe-work", "session list",
    "branch list", "conflicts", "drift", "dependents window --stated", "history tokens", "log", "project list",
]  # fmt: skip
"""Commands that between them show all that the store holds, and rank nothing."""


def migration_hashes():
    """Return the hashes of the scripts with which older releases created their stores."""
    return [hashlib.sha256(script.encode()).hexdigest() for script in migrations.released_scripts().values()]


def keep(stage, home, target):
    stage.monkeypatch.setattr("socket.gethostname", lambda: "laptop")
    scenario.fill(stage, home)
    target.mkdir(parents=True)
    shutil.copy(home / "config.toml", target)
    stage("export --all-projects -o", target / "export.jsonl")
    (target / "export.jsonl").chmod(0o644)
    facts = {
        "migrations": migration_hashes(),
        "moment": stage.clock.moment,
        "tokens": {one.name: (one / ".git" / "contextui-id").read_text() for one in (stage.shop, stage.billing)},
    }
    (target / "store.db.gz").write_bytes(gzip.compress(_without_paths(home, stage.folder), mtime=0))
    (target / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")
    answers = {question: _pinned(stage(question)) for question in QUESTIONS}
    (target / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")


def put_in_place(stage, home, kept):
    """Install a saved store, as if its user had moved their projects to the stage's folders and upgraded."""
    facts = json.loads((kept / "facts.json").read_text())
    home.mkdir(mode=0o700)
    (home / "store.db").write_bytes(gzip.decompress((kept / "store.db.gz").read_bytes()))
    shutil.copy(kept / "config.toml", home)
    for name, token in facts["tokens"].items():
        (stage.folder / name / ".git" / "contextui-id").write_text(token)
    stage.clock.moment = facts["moment"]
    stage.random.seed("Other ids than those in the store")


def limited_to(expected, actual):
    """Return `actual` without the fields that `expected` lacks, since later versions may add some."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {name: limited_to(expected[name], value) for name, value in actual.items() if name in expected}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return [limited_to(*pair) for pair in zip(expected, actual, strict=True)]
    return actual


def _pinned(value):
    """Return a reply without paths or contextui's own wording, such as an operation's summary."""
    if isinstance(value, dict):
        unpinned = {"notices", "reasons", "remark", "folders", *["summary"] * ("verb" in value)}
        return {name: _pinned(part) for name, part in value.items() if name not in unpinned}
    return [_pinned(part) for part in value] if isinstance(value, list) else value


def _without_paths(home, folder):
    """The store's bytes, with its projects under /projects."""
    (draft := folder / "draft").mkdir()
    original = Store(home)
    original.copy_to(draft / "store.db")
    original.close()
    store = Store(draft)
    for table in ("folder", "drift", "local"):
        for column in store.column(f"SELECT name FROM pragma_table_info('{table}') WHERE type = 'TEXT'"):
            store.run(f'UPDATE {table} SET "{column}" = replace("{column}", ?, ?)', [str(folder), "/projects"])
    store.copy_to(draft / "clean.db")
    store.close()
    return (draft / "clean.db").read_bytes()
