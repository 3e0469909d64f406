"""Threads, plans, issues and claims."""

from tests.cli.shell import uncoloured

OUTLINE = "- [x] Form\n- Webhooks\n  - Verify\n  - Retry\n- Invoice\n"


def steps(cli):
    return [child["title"] for child in cli("plan show Pay")["children"]]


def test_a_thread_through_its_states(cli):
    assert cli("thread open Why?")["state"] == "live"
    assert cli("thread open Load --watch")["kind"] == "watch"
    assert cli("thread archive Load")["state"] == "archived"
    assert cli("thread close Why? --answer Because")["answer"] == "Because"
    assert cli("thread")["total"] == 0
    assert cli.each("title", "thread list --state archived") == ["Load"]
    assert cli("thread restore Load")["state"] == "live"
    assert cli("thread restore")["total"] == 0


def test_decayed_threads_are_counted_and_restored(cli):
    cli("config set threads.watch_saves 1")
    cli("thread open Load --watch")
    cli("save later")
    assert "1 expired-watch" in cli.run("thread list").err
    assert cli.each("state", "thread restore") == ["live"]


def test_a_plan_from_markdown_shows_its_tree(cli, tmp_path):
    (tmp_path / "plan.md").write_bytes(OUTLINE.replace("\n", "\r\n").encode("utf-16"))
    plan = cli("plan create Pay --from", tmp_path / "plan.md")
    assert (plan["done"], plan["total"], plan["next"]["title"]) == (1, 3, "Verify")
    shown = cli("plan show pa")
    assert shown == cli("show Pay")
    assert [child["complete"] for child in shown["children"]] == [True, False, False]
    assert [child["title"] for child in shown["children"][1]["children"]] == ["Verify", "Retry"]
    assert f"│  ├─ ○ {plan['next']['id']} Verify  ← next" in cli.text("issue tree Pay")
    assert cli.each("title", "issue tree") == ["Pay"]
    assert cli("plan status Pay cancelled")["status"] == "cancelled"
    assert cli.each("next", "plan list") == [None]
    cli.fails(3, "plan status Verify active")


def test_moving_issues_about_a_plan(cli):
    cli("plan create Pay --body", OUTLINE)
    cli("issue move Invoice --up")
    assert steps(cli) == ["Form", "Invoice", "Webhooks"]
    cli("issue move Form --after Webhooks")
    cli("issue move Retry --out")
    assert steps(cli) == ["Invoice", "Webhooks", "Retry", "Form"]
    assert cli("issue move Retry --in")["parent"] == cli("issue show Webhooks")["id"]
    assert cli("issue move Form --detach")["plan"] is None
    cli("issue create Refunds --plan Pay")
    cli("issue clone Invoice --title Receipt")
    assert steps(cli) == ["Invoice", "Receipt", "Webhooks", "Refunds"]
    cli.fails(2, "issue move Invoice")
    cli.fails(2, "issue move Invoice --up --parent Webhooks")


def test_links_of_every_kind_are_one_undo_step(cli):
    other = cli("issue create B")["id"]
    cli("issue create A --type bug --priority high")
    linked = cli("issue link A --blocked-by B --related B --discovered-from B --duplicate-of B")
    kinds = ("blocked_by", "related", "discovered_from", "duplicate_of")
    assert [linked[kind] for kind in kinds] == [[other]] * 4
    assert cli.each("title", "issue ready") == ["B"]
    assert cli("issue unlink A --blocked-by B")["status"] == "open"
    cli("undo")
    cli("undo")
    assert cli("links A")["total"] == 0
    cli.fails(2, "issue link A")


def test_statuses_and_the_board(cli, monkeypatch):
    for title in "ABC":
        cli("issue create", title)
    assert cli("issue status A deferred")["status"] == "deferred"
    assert cli("issue close B --reason Done")["close_reason"] == "Done"
    assert cli("issue duplicate C A")["status"] == "closed"
    assert [cli(f"issue list {flag}")["total"] for flag in ("", "--all")] == [1, 3]
    columns = {column["status"]: column for column in cli("issue board --limit 1")["items"]}
    assert (columns["closed"]["total"], len(columns["closed"]["items"]), columns["open"]["total"]) == (2, 1, 0)
    assert cli.text("issue board").startswith("Deferred 1\n")
    monkeypatch.setenv("COLUMNS", "120")
    assert uncoloured(cli.text("issue board", terminal=True)).split()[:4] == ["Deferred", "1", "Closed", "2"]
    assert cli.each("status", "issue reopen B C") == ["open", "open"]


def test_claims_have_one_winner(cli):
    cli("issue create Work")
    assert cli("issue next --actor agent")["claimed_by"] == "agent"
    cli.fails(3, "issue next")
    assert "agent" in cli.fails(4, "claim Work")
    assert f"release {cli('show Work')['id']} --force" in cli.fails(4, "release Work")
    assert cli("claim 'the parser' --ttl 5m")["issue"] is None
    assert cli.each("title", "claims") == ["the parser", "Work"]
    assert "2h left" in cli.text("claims")
    cli("release Work --force")
    cli("release 'the parser'")
    assert cli("claims")["total"] == 0


def test_forcing_a_release_names_the_holder(cli):
    cli("--actor agent claim 'Tidy the docs'")
    assert "held by agent" in cli.run("release 'Tidy the docs' --force").err


def test_several_plans_change_status_at_once(cli):
    cli("plan create First")
    cli("plan create Second")
    assert cli.each("status", "plan status First Second cancelled") == ["cancelled", "cancelled"]
    cli("undo")
    assert cli.each("status", "plan list") == ["active", "active"]


def test_a_link_that_leaves_nothing_ready_says_so(cli):
    for words in ("Epic", "Child --parent Epic", "Other"):
        cli(f"issue create {words}")
    assert "notices" not in cli("issue link Epic --blocked-by Other")
    assert "neither can become ready" in cli("issue link Epic --blocked-by Child")["notices"][0]


def test_a_deadlock_by_way_of_another_tree_says_so_too(cli):
    for words in ("Design", "Build --blocked-by Design", "Form --parent Build", "Invoice --parent Build"):
        assert "notices" not in cli(f"issue create {words}")
    assert "notices" not in cli("issue link Invoice --blocked-by Form")
    assert "neither can become ready" in cli("issue create Review --parent Build --blocked-by Build")["notices"][0]
    cli("undo")
    assert "neither can become ready" in cli("issue link Design --blocked-by Form")["notices"][0]
    cli.fails(3, "issue next")


def test_a_filter_that_names_no_plan_says_so(cli):
    cli("plan create 'CSV export' --body '- Quote commas'")
    assert "No plan has the id or whole title “CSV”" in cli("issue list plan:CSV")["notices"][0]
    assert "notices" not in cli("issue list 'plan:\"csv export\"'")


def test_a_usual_word_for_a_command_leads_to_it(cli):
    assert "`contextui issue close`" in str(cli.fails(2, "issue done Form"))


def test_a_status_that_an_issue_has_already_is_not_reported_as_a_change(cli):
    first, second = cli("issue create First")["id"], cli("issue create Second")["id"]
    again = cli.run("issue reopen First")
    assert (again.out, f"{first} was already open" in again.err) == ("", True)
    cli("issue close First")
    both = cli.run("issue close First Second")
    assert first not in both.out and second in both.out and f"{first} was already closed" in both.err
    assert cli("issue close First")["status"] == "closed"


def test_work_deferred_before_a_wrap_up_is_not_said_to_be_deferred_since(cli):
    cli("issue create Refunds")
    cli("issue status Refunds deferred")
    cli("wrap-up --remaining Refunds")
    assert "(deferred)" in cli.text("resume")
