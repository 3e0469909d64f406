"""Nothing interactive grows with the journal. SQLite's steps are counted, since a time would depend on the machine."""

from collections import Counter

import pytest

from benchmarks.journal import ROUND, SET_UP, lengthen
from contextui.core import history
from contextui.store.database import Store
from contextui.store.sqlite import compile_query
from tests.cli.shell import Shell
from tests.support import Memory, switch_branch

MORE = (
    "log --new --limit 5",
    "list is:drifted",
    "dependents retry",
    "project list",
    "session start work --new",
    "save 'Half way' --kind progress --key state",
    "wrap-up",
    "handoff",
    "compact",
)
ADDED = 600


@pytest.fixture
def steps(monkeypatch):
    """Count SQLite's steps for each statement."""
    counted, run = Counter(), Store.run

    def counting(store, query, parameters=()):
        connection = store._connection()
        sql = query if isinstance(query, str) else compile_query(query)[0]
        connection.progress(lambda: counted.update([sql]) or 0, 1)
        try:
            return run(store, query, parameters)
        finally:
            connection.progress(None)

    monkeypatch.setattr(Store, "run", counting)
    return counted


@pytest.mark.parametrize("actor", ["developer", "agent"])
def test_no_command_works_harder_after_a_longer_history(repo, monkeypatch, request, actor):
    monkeypatch.chdir(repo)
    monkeypatch.setattr(history, "NEWS_REACH", 100)
    cli = Shell()
    for line in SET_UP:
        cli.text(line)
    writer = switch_branch(Memory.open(repo, actor=actor), "side")

    def work_after(operations):
        lengthen([writer.space], operations, keys=5)
        steps, found = request.getfixturevalue("steps"), {}
        for line in (*ROUND, *MORE) * 2:  # The first round may catch up.
            steps.clear()
            cli.text(line)
            found[line] = steps.copy()
        return found

    short, long = work_after(150), work_after(ADDED)
    grown = [
        f"{line}: {more} more steps in {' '.join(sql.split())}"
        for line in short
        for sql, more in (long[line] - short[line]).items()
        if more > 2 * ADDED
    ]
    assert not grown, "\n".join(grown)
