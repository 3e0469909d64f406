from tests.support import commit, git


def test_a_drifted_note_is_flagged_everywhere_until_it_is_confirmed(cli, repo):
    commit(repo, **{"cache.py": "TTL = 900\n"})
    cli("save 'Entries last 900 seconds' --key ttl --file cache.py:1")
    assert "No note's code has changed" in cli.run("drift").err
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


def test_a_check_in_a_fresh_shallow_clone_fails_only_for_the_pull_requests_changes(cli, repo, tmp_path, monkeypatch):
    commit(repo, **{"a.py": "A = 1\nB = 1\n"})
    cli("save 'A is 1' --key a --file a.py::A")
    cli("save 'B is 1' --key b --file a.py:2")
    assert cli.run("drift --check").code == 0
    cli(f"export --output {tmp_path}/memory.jsonl")
    commit(repo, **{"a.py": "A = 2\nB = 1\n"})
    commit(repo, **{"a.py": "# Reformatted.\nA=2\nB=1\n"})
    git(tmp_path, "clone", "--depth", "2", repo.as_uri(), "ci")
    monkeypatch.setenv("CONTEXTUI_HOME", str(tmp_path / "ci-home"))
    monkeypatch.chdir(tmp_path / "ci")
    cli(f"import contextui {tmp_path}/memory.jsonl")
    assert (cli.run("drift --check").code, cli.run("drift --base HEAD~ --check").code) == (1, 0)
    (tmp_path / "ci" / "a.py").write_text("A = 2\nB = 3\n")
    assert cli.each("key", "drift --base HEAD~") == ["b"]
    assert (cli.run("drift --base HEAD~ --check").code, cli.run("drift --base HEAD~").code) == (1, 0)
    assert (cli.run("drift --base nothing").code, cli.run("drift a --base HEAD").code) == (3, 2)
