"""Finding notes to clean up, and changing many records with one command."""


def test_unread_notes_are_changed_together_in_one_undo_step(cli):
    for key in "abc":
        cli(f"save 'Note {key}' --key {key}")
    cli("show a")
    result = cli.run("edit --filter is:unread --priority low --ttl 30d")
    assert result.err.count("expire") == 1 and "2 notes will expire" in result.err
    assert sorted(cli.each("key", "list priority:low")) == ["b", "c"]
    cli("undo")
    assert cli.each("key", "list priority:low") == []


def test_chatter_is_deleted_unless_someone_took_trouble_over_it(cli):
    cli("save 'Ran the tests.'")
    cli("save 'Ran the linter.' --pin")
    cli("save 'Ran the build.' --failed 'Without the cache'")
    cli("save 'Tokens last an hour'")
    assert cli.each("body", "delete --filter is:chatter") == ["Ran the tests."]
    assert "No note matches" in cli.run("delete --filter is:chatter").err


def test_a_misspelt_filter_changes_nothing(cli):
    cli("save 'Keep this' --pin")
    for filter in ("-is:pinnd", "-stauts:open", " "):
        assert cli.run("delete", f"--filter={filter}").code == 2
    assert len(cli.each("id", "list")) == 1


def test_tags_are_renamed_merged_and_removed_on_every_type_of_record(cli):
    cli("save First --tag hooks --tag Webhooks")
    cli("issue create Fix --tag hook --tag old")
    cli("tags --rename hooks --rename hook --to webhooks")
    assert cli("tags")["items"] == [{"tag": "Webhooks", "count": 2}, {"tag": "old", "count": 1}]
    cli("tags --rename webhooks --to WebHooks")
    cli("tags --remove old")
    assert cli.each("tag", "tags") == ["WebHooks"]
    assert "Did you mean" in cli.run("tags --rename webhoks --to x").err
    assert cli.run("tags --rename webhooks").code == cli.run("tags --rename webhooks --to a,b").code == 2
    assert cli.run("tags --rename webhooks --to '#'").code == 2


def test_tagging_that_adds_nothing_says_so(cli):
    cli("save Hm --key plain")
    assert cli.text("tag plain --suggested").startswith("Unchanged:")


def test_notes_are_merged_with_a_new_text(cli):
    cli("save Retry --key a --tag x")
    cli("save 'Back off' --key b --failed 'A delay'")
    merged = cli("merge a b --body 'Retry, backing off'")
    assert (merged["key"], merged["tags"], merged["what_failed"]) == ("a", ["x"], "A delay")
    assert cli.each("body", "list") == ["Retry, backing off"]
