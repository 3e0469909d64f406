"""Deleting a project and undoing: what they take back, and that they leave teammates' stores alone."""

import json

import pytest

from tests.sync.machines import sync


def tracker(folder, *titles):
    rows = [
        {"id": f"shop-{n}", "title": title, "status": "open", "updated_at": "2026-01-01T00:00:00Z"}
        for n, title in enumerate(titles)
    ]
    (path := folder / "issues.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class TestDeletingAProject:
    def test_it_stays_on_this_machine_and_stops_syncing(self, office):
        alpha, beta = office.team("alpha", "beta")
        assert "this machine only" in beta.told("project delete shop")
        assert "no remote" in beta.fails(3, "sync") and beta.bodies() == []
        beta("export -o", office.folder / "beta.jsonl")
        alpha("import contextui", office.folder / "beta.jsonl")
        sync(alpha)
        assert alpha.bodies() == ["Seed"]

    @pytest.mark.parametrize("way_back", ["undo", "remote add origin git+origin"])
    def test_it_comes_back_with_what_the_team_did_meanwhile(self, office, way_back):
        alpha, beta = office.team("alpha", "beta")
        alpha("save Gone --key gone"), sync(alpha, beta)
        beta("save Unsent"), beta("project delete shop")
        alpha("delete gone"), alpha("edit seed --append More"), sync(alpha)
        beta(way_back)
        sync(beta, alpha)
        assert alpha.bodies() == beta.bodies() == ["Seed\nMore", "Unsent"] and beta.each("name", "project list")

    def test_it_can_be_redone_and_survives_a_rebuild(self, office):
        alpha, beta = office.team("alpha", "beta")
        for command in ("project delete shop", "undo", "redo", "doctor --rebuild"):
            beta.run(command)
        assert beta.bodies() == [] and beta("project list")["total"] == 0
        beta("undo"), sync(beta, alpha)
        assert beta.bodies() == alpha.bodies() == ["Seed"]

    def test_removing_the_remote_first_changes_nothing(self, office):
        alpha, beta = office.team("alpha", "beta")
        for command in ("remote remove origin", "project delete shop", "remote add origin git+origin", "sync"):
            alpha(command)
        assert sync(beta) and beta.bodies() == ["Seed"]

    def test_a_project_that_was_never_shared_stays_deleted_when_its_folder_begins_to_sync(self, office):
        alpha, beta = office.machine("alpha"), office.machine("beta")
        for command in ("save Old", "project delete shop", "save New"):
            alpha(command)
        for one in (alpha, beta):
            one("remote add origin git+origin"), one("sync")
        assert alpha.bodies() == beta.bodies() == ["New"]

    def test_everywhere_reaches_the_team(self, office):
        alpha, beta = office.team("alpha", "beta")
        alpha("issue create Task"), alpha("claim Task"), sync(alpha, beta)
        beta("project delete shop --everywhere")
        assert "deleted everywhere" in str(sync(beta, alpha))
        assert alpha.bodies() == alpha.each("title", "claims") == []


class TestUndoingAnImport:
    @pytest.fixture
    def team(self, office):
        alpha, beta = office.team("alpha", "beta")
        beta("save Theirs --key theirs"), beta("save Reworded --key seed")
        beta("export -o", office.folder / "beta.jsonl")
        alpha("import contextui", office.folder / "beta.jsonl")
        return alpha, beta

    @pytest.mark.parametrize("between", [[], ["save Mine --key seed", "undo"], ["tag theirs --add x", "undo"]])
    def test_it_deletes_nothing_of_others_and_their_work_arrives_by_sync(self, team, between):
        alpha, beta = team
        for command in (*between, "undo"):
            alpha(command)
        assert alpha.bodies() == ["Seed"] and "Theirs" not in alpha.text("export")
        sync(alpha, beta, alpha)
        assert alpha.bodies() == beta.bodies() == ["Reworded", "Theirs"]

    def test_it_can_be_redone_again_and_again(self, team):
        alpha, _ = team
        for _ in range(2):
            alpha("undo"), alpha("redo")
            assert alpha.bodies() == ["Reworded", "Theirs"]
        assert not [one for one in json.loads(alpha.run("doctor --json").out)["items"] if one["status"] == "broken"]

    def test_an_edit_that_was_undone_before_it_can_be_redone_after_it(self, team):
        alpha, beta = team
        for command in ("edit theirs --append Mine", "undo", "undo", "redo", "redo", "undo", "undo", "redo", "redo"):
            alpha(command)
        sync(alpha, beta)
        assert alpha.bodies() == beta.bodies() == ["Reworded", "Theirs\nMine"]

    def test_it_is_refused_once_an_undone_edit_has_been_exported(self, team):
        alpha, _ = team
        alpha("edit theirs --append Mine"), alpha("undo"), alpha("export")
        assert "synced or exported" in alpha.fails(4, "undo")

    def test_what_has_been_synced_stays(self, team):
        alpha, beta = team
        sync(alpha)
        assert "had been synced" in alpha.told("undo")
        sync(alpha, beta)
        assert alpha.bodies() == beta.bodies() == ["Reworded", "Theirs"]

    def test_it_is_refused_while_something_builds_on_it(self, team):
        alpha, _ = team
        operation = alpha.each("id", "log")[0]
        alpha("edit theirs --append Mine")
        assert "alpha changed the body" in alpha.fails(4, "undo", operation)

    @pytest.mark.parametrize("synced_first", [True, False])
    def test_a_tracker_that_a_teammate_imported_too_stays(self, office, synced_first):
        alpha, beta = office.team("alpha", "beta")
        for one in (alpha, beta):
            one("import beads", tracker(office.folder, "Card form"))
        if synced_first:
            sync(alpha, beta, alpha)
        alpha("undo"), sync(alpha, beta, alpha)
        assert alpha.each("title", "issue list") == beta.each("title", "issue list") == ["Card form"]
        beta("undo"), sync(beta, alpha)
        assert alpha.each("title", "issue list") == []


class TestTheLatestAction:
    def test_it_is_the_latest_by_time_and_not_by_arrival(self, office):
        desktop, laptop = office.team("desktop", "laptop", actor="developer")
        desktop("save Monday"), sync(desktop)
        laptop("save Tuesday"), sync(laptop, desktop)
        for one in (laptop, desktop):
            assert "Tuesday" in one("undo")["summary"] and one.bodies() == ["Monday", "Seed"]

    def test_a_folder_without_a_project_does_not_reach_an_older_import(self, office):
        alpha = office.machine("alpha")
        alpha("import beads", tracker(office.folder, "Card form")), alpha("save Later")
        (office.folder / "plain").mkdir()
        assert "nothing to undo" in alpha.fails(3, "undo -C", office.folder / "plain")

    def test_an_older_action_that_arrives_does_not_end_a_redo(self, office):
        desktop, laptop = office.team("desktop", "laptop", actor="developer")
        desktop("save Monday"), sync(desktop)
        laptop("save Tuesday"), laptop("undo"), sync(laptop)
        assert "Tuesday" in laptop("redo")["summary"]

    @pytest.mark.parametrize("claim", ["claim Task", "issue next", "claim 'Free text'"])
    def test_a_claim_and_a_release_are_steps(self, office, claim):
        alpha = office.machine("alpha")
        alpha("save Keep"), alpha("issue create Task"), alpha(claim)
        (held,) = alpha.each("title", "claims")
        alpha("release", held)
        assert alpha("undo")["summary"].startswith("undid: released") and alpha.each("title", "claims") == [held]
        assert held in alpha("undo")["summary"] and alpha.each("title", "claims") == []
        alpha("redo")
        assert alpha.each("title", "claims") == [held]
        alpha("undo"), alpha("undo")
        assert (alpha.bodies(), alpha.each("title", "issue list")) == (["Keep"], [])
