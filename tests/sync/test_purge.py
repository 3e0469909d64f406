"""A purge reaches remotes and teammates' stores, and leaves them all with the same records."""

import json
import subprocess

import pytest

from contextui.core import checkpoints, conflicts, edits, issues, notes, projects, purges, sessions
from contextui.core.workspace import Workspace
from contextui.git.mirror import Mirror
from contextui.store import operations
from contextui.sync import git_remote
from tests.importing.test_journal_file import contents
from tests.privacy import test_purge
from tests.privacy.test_purge import OWN, WORD, is_sound, live_text
from tests.support import files_holding, git, make_repository, reread, save, titles, told
from tests.sync.contract import Team, held, sync

REF = git_remote.DEFAULT_REF


@pytest.fixture
def host(tmp_path):
    git(tmp_path, "init", "--bare", "host.git")
    return tmp_path / "host.git"


@pytest.fixture
def team(tmp_path, host):
    made = Team(tmp_path, f"git+{host}")
    yield made
    made.close()


def history(host):
    return git(host, "log", "--patch", REF)


def traces(*spaces):
    """The files and mirrors of these stores that hold the word."""
    found = [name for space in spaces for name in files_holding(space.store.home, WORD)]
    for mirror in (mirror for space in spaces for mirror in space.store.home.glob("remotes/*")):
        if WORD.encode() in objects(mirror):
            found.append(mirror)
    return found


def objects(repository):
    return subprocess.check_output(["git", "-C", repository, "cat-file", "--batch-all-objects", "--batch"])


def push_without_rewriting(space, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(git_remote.GitRemote, "erase_purged", lambda self: None)
        sync(space)


class PurgeContract:
    """What every kind of remote must do. It needs the fixture `team`."""

    @pytest.mark.parametrize(
        "plant",
        [
            test_purge.summary_from_its_note, test_purge.remaining_items_carried_forward, test_purge.edited_clones,
            test_purge.copy_on_a_merged_branch, test_purge.step_in_its_plan, test_purge.name_of_a_session,
            test_purge.earlier_names_of_the_project,
        ],
    )  # fmt: skip
    def test_copies_are_erased_there_and_in_every_store(self, team, plant):
        first, second = team.clone("first"), team.clone("second")
        record = plant(first)
        sync(first, second)
        purges.purge(first, record.id)
        assert sync(first, second).pushed == 0
        sync(late := team.clone("late"), first, second)
        assert WORD not in str(held(first)) and traces(first, second, late) == []
        assert contents(first) == contents(second) == contents(late)
        assert OWN in live_text(second.store) and is_sound(second.store)

    @pytest.mark.parametrize("is_pushed_first", [False, True])
    def test_a_copy_that_a_teammate_made_meanwhile_is_erased_by_their_store(self, team, is_pushed_first):
        first, second = team.clone("first"), team.clone("second")
        issue = issues.create_issue(first, "Log in", description=f"The password is {WORD}")
        sync(first, second)
        clone = issues.clone(second, issue.id, OWN)
        if is_pushed_first:
            sync(second)
        purges.purge(first, issue.id)
        sync(first, second, first)
        assert WORD not in str(held(first)) and traces(first, second) == []
        assert contents(first) == contents(second) and reread(first, clone).title == OWN

    def test_an_edit_of_a_copy_keeps_its_own_words(self, team):
        first, second = team.clone("first"), team.clone("second")
        issue = issues.create_issue(first, f"Replace {WORD}")
        clone = issues.clone(first, issue.id)
        projects.update(first, description=f"Log in as {WORD}")
        sync(first, second)
        edits.edit(second, clone.id, {"title": f"Replace {WORD} {OWN}"})
        projects.update(second, description=f"Log in as {WORD}\n{OWN}")
        purges.purge(first, issue.id), purges.purge(first, projects.current(first).id)
        sync(first, second, first)
        assert WORD not in str(held(first)) and traces(first, second) == []
        assert titles(issues.listing(first)) == [f"[18 characters purged] {OWN}"] and not conflicts.listing(first)
        assert projects.current(first).description.endswith(OWN) and contents(first) == contents(second)

    def test_pushing_an_offline_edit_without_pulling_puts_nothing_back(self, team):
        first, second = team.clone("first"), team.clone("second")
        note = save(first, WORD)
        sync(first, second)
        edits.edit(second, note.id, {"body": f"{WORD} again"})
        purges.purge(first, note.id)
        sync(first)
        sync(second, pull=False)
        assert WORD not in str(held(first))


class TestGit(PurgeContract):
    pass


def test_the_ref_is_rewritten_once_and_no_history_has_the_text(team, host):
    first, second = team.clone("first"), team.clone("second")
    note = save(first, WORD)
    sync(first, second)
    edits.edit(second, note.id, append=WORD), save(second, OWN)
    purges.purge(first, note.id)
    assert traces(first) == []
    sync(first)
    rewritten = git(host, "rev-parse", REF)
    sync(second, pull=False)
    assert WORD not in history(host) and OWN in history(host)
    assert git(host, "rev-parse", f"{REF}~") == rewritten


def test_a_teammates_checkpoint_files_are_erased_when_the_purge_arrives(team):
    first, second = team.clone("first"), team.clone("second")
    note = save(first, WORD, kind="decision")
    checkpoints.create_checkpoint(first, "before")
    sync(first, second)
    checkpoints.export(second, "before")
    purges.purge(first, note.id)
    sync(first, second)
    assert files_holding(second.directory, WORD) == []


def test_a_session_is_erased_from_the_remote_of_a_project_that_it_spans(team, host, tmp_path):
    first = team.clone("first")
    elsewhere = Workspace(first.store, make_repository(tmp_path / "blog"))
    session = sessions.start(elsewhere, "Both")
    sessions.update(first, sessions.switch(first, session.id).id, description=WORD)
    sync(first)
    assert WORD in history(host)
    purges.purge(elsewhere, session.id)
    sync(first)
    assert WORD not in history(host) and is_sound(first.store)


def test_notes_that_became_one_are_erased_together(team, host):
    first, second = team.clone("first"), team.clone("second")
    save(first, WORD, key="db"), save(second, WORD, key="db")
    sync(first, second, first)
    purges.purge(first, "db")
    sync(first, second)
    assert WORD not in history(host) and traces(first, second) == []


def test_a_mirror_that_an_earlier_release_left_unpruned_is_pruned(team, monkeypatch):
    first, second = team.clone("first"), team.clone("second")
    note = save(first, WORD)
    sync(first, second)
    purges.purge(first, note.id)
    for space in (first, second, second):
        push_without_rewriting(space, monkeypatch)
    sync(first)
    with monkeypatch.context() as patch:
        patch.setattr(Mirror, "prune", lambda *_: None)
        push_without_rewriting(second, monkeypatch)
    assert traces(second)
    sync(second)
    assert traces(second) == []


def test_a_push_that_gets_in_before_the_rewrite_is_kept(team, host, monkeypatch):
    first, second = team.clone("first"), team.clone("second")
    note = save(first, WORD)
    sync(first, second)
    purges.purge(first, note.id)
    push = Mirror.push

    def racing(mirror, *arguments, replace=False):
        if replace:
            monkeypatch.setattr(Mirror, "push", push)
            save(second, OWN)
            push_without_rewriting(second, monkeypatch)
        return push(mirror, *arguments, replace=replace)

    monkeypatch.setattr(Mirror, "push", racing)
    sync(first, late := team.clone("late"))
    assert WORD not in history(host) and titles(notes.listing(late)) == [OWN] and "still holds" not in told(first)


def test_a_host_that_refuses_forced_pushes_is_named_and_the_rest_syncs(team, host):
    hook = host / "hooks" / "update"
    hook.write_text('#!/bin/sh\ngit merge-base --is-ancestor "$2" "$3" || { echo "no forced pushes"; exit 1; }\n')
    first, second = team.clone("first"), team.clone("second")
    note = save(first, WORD)
    sync(first, second)
    hook.chmod(0o755)
    purges.purge(first, note.id), save(first, OWN)
    sync(first, second)
    assert "still holds purged text" in (said := told(first)) and "no forced pushes" in said
    assert titles(notes.listing(second)) == [OWN] and traces(first, second) == []
    hook.unlink()
    sync(first)
    assert WORD not in history(host) and "still holds" not in told(first)


def test_a_purge_that_was_pushed_without_rewriting_is_made_good(team, host, monkeypatch):
    first, second = team.clone("first"), team.clone("second")
    note = save(first, WORD)
    sync(first, second)
    purges.purge(first, note.id)
    for space in (first, second, first, second):
        push_without_rewriting(space, monkeypatch)
    assert WORD in history(host) and traces(first) and traces(second)
    sync(second, first)
    assert WORD not in history(host) and traces(first, second) == []


def test_the_rewrite_drops_what_should_have_stayed_local_and_keeps_what_it_cannot_read(team, host, monkeypatch):
    first = team.clone("first")
    note = save(first, WORD)
    checkpoints.create_checkpoint(first, "automatic one"), checkpoints.create_checkpoint(first, "chosen one")
    files = git_remote._files

    def as_format_1(new):
        *_, automatic, chosen = new
        automatic["changes"][0]["fields"] |= {"automatic": True, "body": "compaction summary"}
        chosen["changes"][0]["fields"]["git"] = {"changed_files": ["untracked.txt"]}
        chosen["format"] = 1
        return files(new) | {"notes.txt": b"\xff not JSON\n" + operations.as_line({"changes": 1}).encode()}

    with monkeypatch.context() as patch:
        patch.setattr(git_remote, "_files", as_format_1)
        sync(first)
    odd = git(host, "rev-parse", f"{REF}:notes.txt")
    purges.purge(first, note.id)
    sync(first)
    sent = json.dumps(held(first))
    assert "chosen one" in sent and not any(text in sent for text in (WORD, "compaction", "untracked"))
    assert git(host, "rev-parse", f"{REF}:notes.txt") == odd
