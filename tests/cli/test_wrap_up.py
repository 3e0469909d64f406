from pathlib import Path

import contextui
from contextui.actions import hooks


def test_the_workflows(cli):
    assert "Nothing is remembered" in cli.text("status")
    cli("session start payments")
    cli("save 'Use Stripe' --kind decision")
    assert cli("status")["notes"]["by_kind"] == {"decision": 1}
    assert cli("session show")["read_first"] is False
    assert cli.each("read_first", "session list") == [False]
    assert "Use Stripe" in cli.text("compact")
    done = cli("wrap-up - --name cards --remaining Refunds", stdin="The form works")
    assert (done["tag"], done["checkpoint"]["remaining"], done["session"]["status"]) == ("cards", ["Refunds"], "paused")
    assert "Over to you" in cli.text("handoff 'Over to you'")
    assert cli.each("name", "checkpoint list") == ["handoff", "cards", "compact"]


def test_automatic_checkpoints_are_folded_and_keep_their_numbers(cli, memory):
    hooks.after_compaction(memory.space, "talk", "Oldest")
    hooks.after_compaction(memory.space, "talk", "Older")
    cli("checkpoint create mine")
    assert "2 automatic checkpoints folded" in cli.run("checkpoint list").err
    assert (cli.each("number", "checkpoint list"), cli.each("number", "checkpoint list --all")) == ([1], [1, 2, 3])
    assert cli("resume 3")["checkpoint"]["summary"] == "Oldest"


def test_backup(cli, tmp_path):
    cli("save Something")
    made = cli("backup", tmp_path)
    assert (Path(made["path"]).parent, made["notices"]) == (tmp_path, ["`purge` does not reach this copy."])
    assert "never overwrites" in cli.fails(4, "backup", made["path"])


def test_the_python_api(repo):
    with contextui.open(repo) as memory:
        memory.save("Use Stripe", kind="decision")
        assert [note.title for note in memory.compact().decisions] == ["Use Stripe"]
        assert memory.wrap_up("Done", remaining="Refunds").checkpoint.remaining == ["Refunds"]
        assert memory.handoff().tag == "handoff"
        assert memory.status().checkpoint_count == 3
        assert Path(memory.backup().path).is_file()
