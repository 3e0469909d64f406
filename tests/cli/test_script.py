def test_a_script_browses_saves_tags_splits_restores_and_undoes(cli, shared):
    assert cli("import beads", shared / "data" / "tracker.jsonl")["created"] == 2190
    assert sum(cli.each("total", "issue board --limit 5")) == 2190
    epic = next(tree for tree in cli("issue tree")["items"] if tree["children"])
    assert cli("issue show", epic["id"])["type"] == "epic"
    assert cli(f"issue list --all parent:{epic['id']}")["total"] == epic["total"]
    assert epic["children"][0]["id"] in cli.text("issue tree", epic["id"])

    for key, body in {"login": "Use OAuth", "token": "Tokens last an hour", "index": "Index by date"}.items():
        cli("save --key", key, body)
    cli("tag login token --add auth")
    cli("checkpoint create before")
    cli("tag --filter -tag:auth --add db")
    parts = cli("checkpoint split before --part auth-work=tag:auth --part db-work=tag:db")
    assert [part["note_count"] for part in parts["items"]] == [2, 1]

    def notes():
        return {note["key"]: note["body"] for note in cli("list")["items"]}

    cli("edit login --body 'Use passwords'")
    cli("delete token index")
    assert notes() == {"login": "Use passwords"}
    cli("checkpoint restore auth-work")
    assert notes() == {"login": "Use OAuth", "token": "Tokens last an hour"}
    cli("undo")
    assert notes() == {"login": "Use passwords"}
