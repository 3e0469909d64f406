import pytest

from tests.support import git


@pytest.fixture
def ids(cli):
    saves = ["login --key auth.login --tag auth --kind decision", "token --key auth.token --tag auth", "index --tag db"]
    return [cli(f"save {words}")["id"] for words in saves]


@pytest.mark.parametrize(
    ("selection", "held"),
    [
        ("", 3),
        ("--tag auth --tag db", 3),
        ("--kind decision", 1),
        ("--key 'auth.*'", 2),
        ("--filter -tag:auth", 1),
        ("index token", 2),
    ],
)
def test_create_selects_notes(cli, ids, selection, held):
    assert cli(f"checkpoint create c {selection}")["note_count"] == held


def test_show_gives_sections_and_frozen_notes(cli, ids):
    cli("checkpoint create c --status blocked --summary s --decisions d --remaining r1 --remaining r2 --notes n")
    cli("edit index --body changed")
    shown = cli("checkpoint show c")
    assert shown == cli("show c") == cli("checkpoint show 1")
    sections = [shown[name] for name in ("status", "summary", "decisions", "remaining", "remarks")]
    assert sections == ["blocked", "s", "d", ["r1", "r2"], "n"]
    assert [note["body"] for note in shown["notes"]] == ["index", "token", "login"]
    assert cli.each("id", "checkpoint diff c") == [ids[2]]


def test_add_remove_diff_and_delete(cli, ids):
    cli("checkpoint create a --tag db")
    cli("checkpoint create b --tag db")
    assert cli("checkpoint add b login token")["note_count"] == 3
    assert cli("checkpoint remove b token")["note_count"] == 2
    assert cli.each("change", "checkpoint diff a b") == ["added"]
    cli.fails(3, "checkpoint delete login")
    assert cli("checkpoint delete a")["deleted"]
    assert cli.each("name", "checkpoint list") == ["b"]


def test_split_by_filter_picked_notes_and_tag(cli, ids):
    cli("checkpoint create all")
    done = cli(f"checkpoint split all --part choices=kind:decision --part picked=id:{ids[0]},{ids[2]}")
    assert [(part["name"], part["note_count"]) for part in done["items"]] == [("choices", 1), ("picked", 2)]
    assert done["unassigned"] == [ids[1]]
    assert cli.each("name", "checkpoint split all --by-tag") == ["auth", "db"]
    assert "NAME=FILTER" in cli.fails(2, "checkpoint split all --part auth")
    assert "empty" in cli.fails(2, "checkpoint split all --part x=tag:none")


def test_restore_previews_narrows_and_is_exact(cli, ids):
    cli("checkpoint create all")
    cli("delete login index")
    cli("save newer")
    assert len(cli("checkpoint restore all --dry-run")["changes"]) == 2
    assert cli("list")["total"] == 2
    cli("checkpoint restore all --tag db")
    assert sorted(cli.each("body", "list")) == ["index", "newer", "token"]
    cli("checkpoint restore all --exact")
    assert sorted(cli.each("body", "list")) == ["index", "login", "token"]


def test_restore_skips_another_branch_unless_forced(cli, ids, repo):
    cli("checkpoint create all")
    git(repo, "switch", "-c", "other")
    cli("edit index --body changed")
    git(repo, "switch", "main")
    assert f"skipped note {ids[2]}" in cli.text("checkpoint restore all")
    cli("checkpoint restore all --force")
    assert cli("show", ids[2])["body"] == "index"


def test_resume_takes_the_number_in_the_list(cli, repo):
    assert "checkpoint create" in cli.fails(3, "resume")
    cli("checkpoint create older --remaining 'Write docs' --remaining Ship")
    cli("checkpoint create newer")
    assert cli.each("number", "checkpoint list older") == [2]
    assert cli("resume")["checkpoint"]["name"] == "newer"
    assert cli.each("title", "checkpoint issues older") == ["Write docs", "Ship"]
    cli("issue close Ship")
    git(repo, "switch", "-c", "other")
    resumed = cli("resume 2")
    assert [item["outcome"] for item in resumed["remaining"]] == ["open", "done"]
    assert "branch other" in resumed["warnings"][0]
    assert "Ship (done since)" in cli.text("resume 2")
