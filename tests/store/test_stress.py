"""A short run of the stress command, and that each of its checks can fail."""

import sys
from contextlib import closing
from dataclasses import replace

import pytest

from contextui.store.database import Store


@pytest.mark.skipif(sys.platform != "linux", reason="needs a pseudo-terminal and waitid")
def test_a_short_run_holds_and_tampering_is_found(tmp_path, monkeypatch):
    from benchmarks.stress.running import stress

    def has_seen_everything(run):
        done = run.with_outcome("acknowledged")
        undone = {one.marker for one in run.attempts if one.kind == "undo"}
        standing = {one.kind for one in done if one.marker not in undone}
        is_varied = len(standing) == 5 and undone and len({one.through for one in done}) == 2
        return is_varied and len(run.with_outcome("killed")) >= 2

    run = stress(tmp_path / "stress", seconds=120, writers=3, seed=1, until=has_seen_everything)
    assert list(run.faults()) == []
    assert len(run.with_outcome("killed")) >= 2 and "By MCP" in run.figures()

    with closing(Store(run.site.home)) as store:
        store.run("DELETE FROM record WHERE record = 'thread'")
        store.run("UPDATE record SET body = '' WHERE title = 'Shared log'")
        store.run("UPDATE claim SET actor = 'thief'")
    told = "\n".join(replace(run, complaints="Traceback (most recent call last):").faults())
    for fault in ("Half applied: save", "Lost: append", "thief holds", "differs from a rebuild", "index", "traceback"):
        assert fault in told
