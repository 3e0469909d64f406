import shutil

import pytest

from tests.support import make_repository


@pytest.fixture
def blog(cli, tmp_path):
    """A second project, which `cli` does not run in."""
    folder = make_repository(tmp_path / "blog")
    cli("save 'Posts are Markdown' -C", folder)
    return folder


def test_deleting_this_project_and_undoing_that(cli):
    cli("save Kept")
    cli("plan create Pay --body '- First'")
    deleted = cli("project delete shop")
    assert deleted["deleted"] and "1 note, 1 plan, 1 issue" in deleted["notices"][0]
    assert cli("project list")["total"] == cli("list")["total"] == 0
    assert "already" in cli.fails(3, "project delete shop")
    cli("undo")
    assert (cli.each("name", "project list"), cli.each("total", "plan list")) == (["shop"], [1])


@pytest.mark.parametrize("is_in_a_project", [True, False])
def test_a_project_whose_folder_is_missing_is_marked_and_deleted_from_elsewhere(cli, blog, is_in_a_project):
    if is_in_a_project:
        cli("save Own")
    assert "(missing)" not in cli.text("project list")
    shutil.rmtree(blog)
    assert f"(missing) {blog}" in cli.text("project list")
    cli("project delete blog")
    assert "blog" not in cli.each("name", "project list")
    cli("undo")
    assert cli.each("body", "search Markdown --all-projects") == ["Posts are Markdown"]
    cli("redo")
    assert "blog" not in cli.each("name", "project list")
    assert cli("list")["total"] == is_in_a_project


def test_a_plan_moves_with_its_issues_and_comes_back_by_undo(cli, blog):
    plan = cli("plan create Pay --body '- First'")
    assert "this project" in cli.fails(2, "plan move Pay --project shop")
    assert "project list" in cli.fails(3, "plan move Pay --project nowhere")
    assert cli("plan move Pay --project blog")["id"] == plan["id"]
    assert (cli.each("id", "issue list"), cli.each("id", "issue list -C", blog)) == ([], [plan["next"]["id"]])
    assert cli.each("summary", "log")[0].startswith("moved away plan")
    cli("undo")
    assert (cli.each("id", "plan list"), cli.each("id", "plan list -C", blog)) == ([plan["id"]], [])
