"""Faults that users of similar tools have reported. `pytest -m "fault(row=5)"` runs the tests that prevent one."""

import re
from pathlib import Path

import pytest

from tests.cli.shell import process

KNOWN = {
    1: "concurrent writers overwrite each other", 2: "a second client is locked out",
    3: "reusing a key loses its text", 4: "the index lags behind an edit", 5: "a failed migration empties the store",
    6: "an old server writes to a newer store", 7: "it needs a daemon", 8: "an agent can delete everything",
    9: "each worktree has its own memory", 10: "unusual git layouts", 11: "a move or a new remote loses the project",
    12: "front ends disagree on the project", 13: "ids clash between clones", 14: "one record imported twice is two",
    15: "an export is incomplete", 16: "a broken link fails an import", 17: "sync misses back-dated records",
    18: "an old export revives deletions", 19: "imports choke on types, and blocked issues crowd out ready ones",
    20: "two agents win one claim", 21: "the tool list is too large", 22: "replies are too large",
    23: "stray output on the wire", 24: "arguments sent as strings", 25: "a hook blocks the agent",
    26: "servers outlive their clients", 27: "no briefing after compaction", 28: "set-up damages the user's files",
    29: "files appear in the working tree", 30: "CJK is not found", 31: "queries are taken as syntax",
    32: "filtering after the limit", 33: "time zones", 34: "the briefing drops what is newest",
    35: "outdated notes look current", 36: "superseded facts", 37: "duplicates pile up", 38: "dead ends are forgotten",
    39: "a restore revives plans", 40: "an agent's changes go unseen", 41: "secrets are stored",
    42: "light and colourless terminals", 43: "a query for each id",
}  # fmt: skip


def test_each_has_a_test():
    sources = (path.read_text(encoding="utf-8") for path in Path(__file__).parent.rglob("*.py"))
    marked = {int(row) for source in sources for row in re.findall(r"(?m)^ *@pytest.mark.fault\(row=(\d+)\)", source)}
    assert {row: fault for row, fault in KNOWN.items() if row not in marked} == {}
    assert marked == set(range(1, len(KNOWN) + 1))


@pytest.mark.parametrize("event", ["post-commit", "post-merge", "post-rewrite"])
def test_gits_hooks_survive_a_corrupt_store_too(event, repo, home):
    home.mkdir()
    (home / "store.db").write_bytes(b"not a database" * 500)
    done = process("hook", event, input=b"", cwd=repo)
    assert (done.returncode, done.stderr.count(b"\n"), b"is damaged" in done.stderr) == (0, 1, True)
