"""A purge reaches remotes and teammates' stores, and leaves them all with the same records."""

import json
import subprocess

import pytest

from contextui.actions import checkpoints, issues, projects, sessions
from contextui.git.mirror import Mirror
from contextui.store import operations
from contextui.sync import git_remote
from tests.importing.test_journal_file import contents
from tests.privacy import test_purge
from tests.privacy.test_purge import OWN, WORD, is_sound, live_text
from tests.support import Memory, files_holding, git, make_repository, purge, reread, titles, told
from tests.sync.contract import held, sync
from tests.sync.machines import Team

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
    found = [name for memory in spaces for name in files_holding(memory.store.home, WORD)]
    for mirror in (mirror for memory in spaces for mirror in memory.store.home.glob("remotes/*")):
        if WORD.encode() in objects(mirror):
            found.append(mirror)
    return found


def objects(repository):
    return subprocess.check_output(["git", "-C", repository, "cat-file", "--batch-all-objects", "--batch"])


def push_without_rewriting(memory, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(git_remote.GitRemote, "erase_purged", lambda self: None)
        sync(memory)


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
        purge(first, record.id)
        assert sync(first, second).pushed == 0
        sync(late := team.clone("late"), first, second)
        assert WORD not in str(held(first)) and traces(first, second, late) == []
        assert contents(first) == contents(second) == contents(late)
        assert OWN in live_text(second.store) and is_sound(second.store)

    @pytest.mark.parametrize("is_pushed_first", [False, True])
    def test_a_copy_that_a_teammate_made_meanwhile_is_erased_by_their_store(self, team, is_pushed_first):
        first, second = team.clone("first"), team.clone("second")
        issue = first.create_issue("Log in", description=f"The password is {WORD}")
        sync(first, second)
        clone = issues.clone(second.space, issue.id, OWN)
        if is_pushed_first:
            sync(second)
        purge(first, issue.id)
        sync(first, second, first)
        assert WORD not in str(held(first)) and traces(first, second) == []
        assert contents(first) == contents(second) and reread(first, clone).title == OWN

    def test_an_edit_of_a_copy_keeps_its_own_words(self, team):
        first, second = team.clone("first"), team.clone("second")
        issue = first.create_issue(f"Replace {WORD}")
        clone = issues.clone(first.space, issue.id)
        projects.update(first.space, description=f"Log in as {WORD}")
        sync(first, second)
        second.edit(clone.id, title=f"Replace {WORD} {OWN}")
        projects.update(second.space, description=f"Log in as {WORD}\n{OWN}")
        purge(first, issue.id), purge(first, projects.current(first.space).id)
        sync(first, second, first)
        assert WORD not in str(held(first)) and traces(first, second) == []
        assert titles(first.issues()) == [f"[18 characters purged] {OWN}"] and not first.conflicts()
        assert projects.current(first.space).description.endswith(OWN) and contents(first) == contents(second)

    def test_pushing_an_offline_edit_without_pulling_puts_nothing_back(self, team):
        first, second = team.clone("first"), team.clone("second")
        note = first.save(WORD)
        sync(first, second)
        second.edit(note.id, body=f"{WORD} again")
        purge(first, note.id)
        sync(first)
        sync(second, pull=False)
        assert WORD not in str(held(first))


class TestGit(PurgeContract):
    pass


def test_the_ref_is_rewritten_once_and_no_history_has_the_text(team, host):
    first, second = team.clone("first"), team.clone("second")
    note = first.save(WORD)
    sync(first, second)
    second.edit(note.id, append=WORD), second.save(OWN)
    purge(first, note.id)
    assert traces(first) == []
    sync(first)
    rewritten = git(host, "rev-parse", REF)
    sync(second, pull=False)
    assert WORD not in history(host) and OWN in history(host)
    assert git(host, "rev-parse", f"{REF}~") == rewritten


def test_a_teammates_checkpoint_files_are_erased_when_the_purge_arrives(team):
    first, second = team.clone("first"), team.clone("second")
    note = first.save(WORD, kind="decision")
    first.create_checkpoint("before")
    sync(first, second)
    checkpoints.export(second.space, "before")
    purge(first, note.id)
    sync(first, second)
    assert files_holding(second.directory, WORD) == []


def test_a_session_is_erased_from_the_remote_of_a_project_that_it_spans(team, host, tmp_path):
    first = team.clone("first")
    elsewhere = Memory(first.store, make_repository(tmp_path / "blog"))
    session = elsewhere.start_session("Both")
    sessions.update(first.space, sessions.switch(first.space, session.id).id, description=WORD)
    sync(first)
    assert WORD in history(host)
    purge(elsewhere, session.id)
    sync(first)
    assert WORD not in history(host) and is_sound(first.store)


def test_notes_that_became_one_are_erased_together(team, host):
    first, second = team.clone("first"), team.clone("second")
    first.save(WORD, key="db"), second.save(WORD, key="db")
    sync(first, second, first)
    purge(first, "db")
    sync(first, second)
    assert WORD not in history(host) and traces(first, second) == []


def test_a_mirror_that_an_earlier_release_left_unpruned_is_pruned(team, monkeypatch):
    first, second = team.clone("first"), team.clone("second")
    note = first.save(WORD)
    sync(first, second)
    purge(first, note.id)
    for memory in (first, second, second):
        push_without_rewriting(memory, monkeypatch)
    sync(first)
    with monkeypatch.context() as patch:
        patch.setattr(Mirror, "prune", lambda *_: None)
        push_without_rewriting(second, monkeypatch)
    assert traces(second)
    sync(second)
    assert traces(second) == []


def test_a_push_that_gets_in_before_the_rewrite_is_kept(team, host, monkeypatch):
    first, second = team.clone("first"), team.clone("second")
    note = first.save(WORD)
    sync(first, second)
    purge(first, note.id)
    push = Mirror.push

    def racing(mirror, *arguments, replace=False):
        if replace:
            monkeypatch.setattr(Mirror, "push", push)
            second.save(OWN)
            push_without_rewriting(second, monkeypatch)
        return push(mirror, *arguments, replace=replace)

    monkeypatch.setattr(Mirror, "push", racing)
    sync(first, late := team.clone("late"))
    assert WORD not in history(host) and titles(late.notes()) == [OWN] and "still holds" not in told(first)


def test_a_host_that_refuses_forced_pushes_is_named_and_the_rest_syncs(team, host):
    hook = host / "hooks" / "update"
    hook.write_text('#!/bin/sh\ngit merge-base --is-ancestor "$2" "$3" || { echo "no forced pushes"; exit 1; }\n')
    first, second = team.clone("first"), team.clone("second")
    note = first.save(WORD)
    sync(first, second)
    hook.chmod(0o755)
    purge(first, note.id), first.save(OWN)
    sync(first, second)
    assert "still holds purged text" in (said := told(first)) and "no forced pushes" in said
    assert titles(second.notes()) == [OWN] and traces(first, second) == []
    hook.unlink()
    sync(first)
    assert WORD not in history(host) and "still holds" not in told(first)


def test_a_purge_that_was_pushed_without_rewriting_is_made_good(team, host, monkeypatch):
    first, second = team.clone("first"), team.clone("second")
    note = first.save(WORD)
    sync(first, second)
    purge(first, note.id)
    for memory in (first, second, first, second):
        push_without_rewriting(memory, monkeypatch)
    assert WORD in history(host) and traces(first) and traces(second)
    sync(second, first)
    assert WORD not in history(host) and traces(first, second) == []


def test_the_rewrite_drops_what_should_have_stayed_local_and_keeps_what_it_cannot_read(team, host, monkeypatch):
    first = team.clone("first")
    note = first.save(WORD)
    first.create_checkpoint("automatic one"), first.create_checkpoint("chosen one")
    files = git_remote._as_files

    def as_format_1(new):
        *_, automatic, chosen = new
        automatic["changes"][0]["fields"] |= {"automatic": True, "body": "compaction summary"}
        chosen["changes"][0]["fields"]["git"] = {"changed_files": ["untracked.txt"]}
        chosen["format"] = 1
        return files(new) | {"notes.txt": b"\xff not JSON\n" + operations.as_line({"changes": 1}).encode()}

    with monkeypatch.context() as patch:
        patch.setattr(git_remote, "_as_files", as_format_1)
        sync(first)
    odd = git(host, "rev-parse", f"{REF}:notes.txt")
    purge(first, note.id)
    sync(first)
    sent = json.dumps(held(first))
    assert "chosen one" in sent and not any(text in sent for text in (WORD, "compaction", "untracked"))
    assert git(host, "rev-parse", f"{REF}:notes.txt") == odd
