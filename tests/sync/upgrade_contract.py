"""What must hold for every kind of remote, also across an upgrade.

A test class inherits `SafeRemote`, and gives the fixtures `remote_url` and `remote_bytes`. The second is a function
that returns all that the remote stores.
"""

import json

from tests.release.specimen import limited_to
from tests.support import commit, files_holding, git
from tests.sync.machines import sync

MARKERS = ("untrackedmarker", "uncommittedmarker", "summarymarker", "purgedmarker")


def plant(machine):
    """Put each marker where contextui will read it, next to something that is meant to be shared."""
    commit(machine.directory, **{"config.yml": "host: db\nname: shop\n"})
    git(machine.directory, "push")
    (machine.directory / "config.yml").write_text("host: db\nname: uncommittedmarker\n")
    (machine.directory / "untrackedmarker.txt").touch()
    machine("save 'The database is set in config.yml:1-2' --key config")
    payload = {"cwd": str(machine.directory), "session_id": "s", "compact_summary": "It was about summarymarker"}
    machine.run("hook post-compact", stdin=json.dumps(payload))
    machine("save 'The password is purgedmarker' --key secret")
    machine("checkpoint create deliberate"), machine("wrap-up 'Done for today'")
    assert "summarymarker" in str(machine("checkpoint list --all"))


def found_in(content):
    return [marker for marker in MARKERS if marker.encode() in content]


class SafeRemote:
    def test_nothing_that_was_not_chosen_reaches_the_remote(self, office, remote_url, remote_bytes):
        alpha, beta = office.team("alpha", "beta", url=remote_url)
        plant(alpha)
        alpha("tag before-compaction --add later")
        sync(alpha, beta)
        assert found_in(remote_bytes()) == ["purgedmarker"]
        alpha("purge secret --yes")
        sync(alpha, beta)
        assert found_in(remote_bytes()) == [] and b"Done for today" in remote_bytes()
        for one in (alpha, beta):
            assert (
                found_in("".join(one.text(f"export --format {name}") for name in ("contextui", "markdown")).encode())
                == []
            )
        shown = [one("checkpoint show deliberate")["git"]["changed_files"] for one in (alpha, beta)]
        assert shown == [["config.yml", "untrackedmarker.txt"], ["config.yml"]]

    def test_a_store_of_format_1_stops_sending_what_it_picked_up(self, office, remote_url, remote_bytes, release):
        alpha, beta = office.machine("alpha"), office.machine("beta")
        alpha.release = release
        plant(alpha)
        assert len(found_in(alpha.text("export").encode())) == 4
        alpha.release = None
        alpha("purge secret --yes")
        for one in (alpha, beta):
            one("remote add origin", remote_url), one("sync --join")
        assert found_in(remote_bytes()) == [] and alpha.bodies() == beta.bodies() != []
        assert "summarymarker" in str(alpha("checkpoint list --all")) and beta("checkpoint list --all")["total"] == 2
        assert "untrackedmarker.txt" in alpha("checkpoint show deliberate")["git"]["changed_files"]

    def test_purging_a_summary_that_format_1_sent_reaches_teammates(
        self, office, remote_url, remote_bytes, release, upgrade_remote
    ):
        alpha, beta = office.team("alpha", "beta", url=remote_url, release=release)
        plant(alpha), sync(alpha, beta)
        assert files_holding(beta.home, "summarymarker")
        upgrade_remote()
        alpha.release = beta.release = None
        alpha("purge before-compaction --yes"), sync(alpha, beta)
        assert files_holding(beta.home, "summarymarker") == [] and b"summarymarker" not in remote_bytes()

    def test_a_purged_claim_leaves_no_text(self, office, remote_url, remote_bytes):
        alpha, beta = office.team("alpha", "beta", url=remote_url)
        alpha("claim 'Rotate claimmarker'"), sync(beta)
        alpha("purge 'Rotate claimmarker' --yes"), sync(alpha, beta)
        assert files_holding(alpha.home, "claimmarker") == files_holding(beta.home, "claimmarker") == []
        assert b"claimmarker" not in remote_bytes()

    def test_a_team_upgrades_one_by_one_and_loses_nothing(self, office, remote_url, release, upgrade_remote):
        alpha, beta = office.team("alpha", "beta", url=remote_url, release=release)
        alpha("issue create Task"), alpha("checkpoint create before"), sync(alpha, beta)
        alpha("save 'By alpha' --key seed"), beta("save 'By beta' --key seed"), sync(alpha, beta, alpha)
        questions = ("list", "issue list", "conflicts", "checkpoint show before", "log")
        before = [alpha(question) for question in questions]
        upgrade_remote()
        alpha.release = None
        assert [
            limited_to(answer, alpha(question)) for question, answer in zip(questions, before, strict=True)
        ] == before
        beta("save 'Still on the release'"), sync(beta)
        alpha("edit seed --append Upgraded"), sync(alpha)
        beta("save Offline")
        assert "Upgrade contextui" in beta.run("sync").err
        beta.release, late = None, office.machine("late")
        late("remote add origin", remote_url)
        sync(beta, alpha, late)
        for one in (alpha, beta, late):
            assert one.bodies() == ["By beta\nUpgraded", "Offline", "Still on the release"]
            assert (one("conflicts")["total"], one("checkpoint show before")["note_count"]) == (1, 1)
