from tests.support import commit


def test_a_drifted_note_is_flagged_everywhere_until_it_is_confirmed(cli, repo):
    commit(repo, **{"cache.py": "TTL = 900\n"})
    cli("save 'Entries last 900 seconds' --key ttl --file cache.py:1")
    assert "No note has drifted" in cli.run("drift").err
    (repo / "cache.py").write_text("TTL = 600\x1b[2J\n")
    for command in ("list", "search entries", "show ttl", "list is:drifted"):
        assert "drifted" in cli.text(command)
    for command in ("drift", "drift ttl", "show ttl"):
        assert "-TTL = 900\n+TTL = 600" in cli.text(command) and "\x1b" not in cli.text(command)
    (found,) = cli("drift")["items"]
    assert found["drifted"] and found["drift"] == cli("show ttl")["drift"] != []
    assert "Confirmed" in cli.text("confirm ttl") and cli("drift")["total"] == 0
    assert "1 change accepted" in cli.text("history ttl")
    cli("undo")
    assert cli.each("drifted", "list") == [True]
