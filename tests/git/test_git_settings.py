"""What contextui reads from git does not depend on the user's set-up, and reading changes nothing."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from contextui.git import commits, files, refs, remotes, worktree
from contextui.git.commits import CommitRange
from contextui.git.location import locate, user_name
from contextui.sync.remotes import Unreachable
from tests.support import Memory, commit, git, make_repository, told
from tests.sync.contract import sync
from tests.sync.git_server import HELPER, SIGNED_IN, HttpHost, script, serving

CODE = "".join(f"line {number}\n" for number in range(40))


@pytest.fixture
def busy(repo):
    """A history with a rename, and staged, unstaged and untracked changes."""
    commit(repo, "Café", **{"a.py": CODE, "naïve.py": "one\n", "moved.py": CODE.upper()})
    git(repo, "mv", "a.py", "b.py")
    commit(repo, "Rename")
    commit(repo, "Reformat", **{"b.py": CODE.replace("line 3", "LINE 3")})
    git(repo, "mv", "moved.py", "staged.py")
    (repo / "README").write_text("Changed.\n")
    (repo / "new").mkdir()
    (repo / "new" / "file.py").write_text("new\n")
    return repo


def everything(root):
    here = locate(root)
    log = commits.log(root, [here.commit])
    spans = [CommitRange(name) for name in log]
    return {
        "location": here,
        "state": worktree.read_state(root),
        "log": (log, commits.resolve(root, "HEAD"), refs.reflogs(root, here.branch)),
        "changes": (commits.changed_paths(root, spans), commits.patch_ids(root, spans)),
        "blame": (files.blame(root, "b.py", None, None), files.list_files(root)),
        "renames": files.renames(root, ["a.py"]),
        "added": (files.recent_additions(root), files.uncommitted_additions(root)),
        "standing": files.status(root / "README"),
        "blobs": files.blobs(root, ["HEAD:b.py"]),
    }


@pytest.mark.parametrize(
    "setting",
    [
        "log.follow=true", "log.showRoot=false", "status.showUntrackedFiles=no", "status.showUntrackedFiles=all",
        "i18n.logOutputEncoding=UTF-16", "i18n.commitEncoding=ISO-8859-1", "core.abbrev=20", "core.quotePath=false",
        "diff.renames=false", "diff.orderFile=absent", "diff.upper.textconv=sed s/^/x/;p",
        "blame.ignoreRevsFile=absent", "blame.ignoreRevsFile=.git/ignored",
        "color.ui=always color.diff=always color.status=always status.branch=true format.pretty=oneline",
    ],
)  # fmt: skip
def test_no_setting_changes_what_is_read(busy, setting):
    (busy / ".git/info/attributes").write_text("*.py diff=upper\n")
    (busy / ".git/ignored").write_text(git(busy, "rev-parse", "HEAD"))
    before = everything(busy)
    assert before["renames"] == {"a.py": "b.py"} and len(before["blame"][0].lines) == 2
    for one in setting.split() if setting.startswith("color") else [setting]:
        git(busy, "config", "--global", *one.split("=", 1))
    assert everything(busy) == before


def test_no_variable_changes_what_is_read(busy, tmp_path, monkeypatch):
    before, other = everything(busy), make_repository(tmp_path / "other")
    variables = dict.fromkeys(git(busy, "rev-parse", "--local-env-vars").split(), str(other / ".git"))
    variables |= {"GIT_GLOB_PATHSPECS": "1", "GIT_ICASE_PATHSPECS": "1", "GIT_DIFF_OPTS": "-u9", "LANGUAGE": "de"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert everything(busy) == before


def test_git_is_given_none_of_its_local_variables(repo, tmp_path, monkeypatch):
    names = git(repo, "rev-parse", "--local-env-vars").split()
    script(tmp_path / "bin/git", f"export -p >> {tmp_path}/seen")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    for name in names:
        monkeypatch.setenv(name, "1")
    locate(repo)
    assert [name for name in (*names, "LC_ALL") if f" {name}=" in (tmp_path / "seen").read_text()] == ["LC_ALL"]


def test_an_identity_given_through_the_environment_still_counts(repo, monkeypatch):
    for name, value in {"COUNT": "1", "KEY_0": "user.name", "VALUE_0": "robot"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    assert user_name(repo) == "robot"


def test_blame_skips_the_commits_that_the_repository_lists(busy):
    reformat = git(busy, "rev-parse", "HEAD")
    for listed, is_blamed in ((reformat, False), ("nonsense", True)):
        (busy / ".git-blame-ignore-revs").write_text(f"{listed}\n")
        assert (reformat in files.blame(busy, "b.py", None, None).lines) == is_blamed


def test_the_index_is_never_rewritten(busy):
    before = everything(busy)
    os.utime(busy / "b.py", (1, 1))
    index = (busy / ".git/index").read_bytes()
    assert everything(busy) == before
    assert (busy / ".git/index").read_bytes() == index


@pytest.mark.parametrize("omitted", ["blob:none", "tree:0"])
def test_a_partial_clone_fetches_nothing(busy, tmp_path, omitted):
    git(busy, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", f"--filter={omitted}", busy.as_uri(), clone := tmp_path / "partial")
    git(clone, "config", "protocol.file.allow", "always")
    packs = sorted((clone / ".git/objects/pack").iterdir())
    assert everything(clone)["blobs"]
    files.blobs(clone, ["HEAD~2:a.py"])
    assert sorted((clone / ".git/objects/pack").iterdir()) == packs


def test_why_says_when_a_partial_clone_lacks_a_files_history(busy, store, tmp_path):
    git(busy, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", busy.as_uri(), clone := tmp_path / "partial")
    memory = Memory(store, clone)
    assert not memory.why("b.py").commits and "partial clone" in told(memory)
    git(clone, "blame", "b.py")
    assert memory.why("b.py").commits and not told(memory)


@pytest.fixture
def host(tmp_path, memory):
    """The project's remote, which needs a password."""
    git(tmp_path, "init", "--bare", "host.git")
    with serving(HttpHost(tmp_path)) as server:
        memory.add_remote("origin", f"git+{server.url}/host.git")
        yield server


@pytest.mark.parametrize("condition", ["gitdir:{repo}/", "onbranch:main", "hasconfig:remote.*.url:**/host.git"])
def test_sync_signs_in_with_settings_from_a_conditional_include(host, memory, repo, tmp_path, condition):
    git(repo, "remote", "add", "origin", f"{host.url}/host.git")
    git(repo, "config", "--file", tmp_path / "work", "credential.helper", HELPER)
    git(repo, "config", "--global", f"includeIf.{condition.format(repo=repo)}.path", tmp_path / "work")
    assert sync(memory).pushed


@pytest.mark.parametrize("scope", ["--global", "--local", "environment"])
def test_a_header_is_sent_once(host, memory, repo, scope, monkeypatch):
    key, value = f"http.{host.url}/.extraHeader", f"Authorization: {SIGNED_IN}"
    if scope == "environment":
        for name, text in {"COUNT": "1", "KEY_0": key, "VALUE_0": value}.items():
            monkeypatch.setenv(f"GIT_CONFIG_{name}", text)
    else:
        git(repo, "config", scope, key, value)
    assert sync(memory).pushed


def test_a_setting_without_a_value_is_true(repo):
    with (repo / ".git/config").open("a") as file:
        file.write("[http]\nsslVerify\nproxy =\n")
    assert remotes.resolve(repo, "/host.git").settings == [("http.sslverify", "true"), ("http.proxy", "")]


@pytest.mark.parametrize("name", ["GIT_ASKPASS", "SSH_ASKPASS", "core.askPass"])
def test_only_a_command_may_run_a_password_dialog(host, memory, repo, tmp_path, monkeypatch, name):
    dialog = script(tmp_path / "ask", f"touch {tmp_path}/asked; case $1 in User*) echo dev;; *) echo s3cret;; esac")
    if name.isupper():
        monkeypatch.setenv(name, str(dialog))
    else:
        git(repo, "config", name, dialog)
    with ThreadPoolExecutor() as background, pytest.raises(Unreachable, match="check your access"):
        background.submit(sync, memory).result()
    assert not (tmp_path / "asked").exists()
    assert sync(memory).pushed


def test_commits_are_by_the_user_and_run_none_of_their_hooks(memory, repo, tmp_path):
    git(tmp_path, "init", "--bare", host := tmp_path / "host.git")
    git(host, "config", "core.hooksPath", "hooks")
    script(tmp_path / "hooks/reference-transaction", f"touch {tmp_path}/hooked")
    git(repo, "config", "--global", "core.hooksPath", tmp_path / "hooks")
    git(repo, "config", "--global", "push.pushOption", "ci.skip")
    git(repo, "config", "user.email", "dev@work.example")
    memory.add_remote("origin", f"git+{host}")
    sync(memory)
    git(repo, "config", "user.name", "")
    memory.save("With no identity")
    sync(memory)
    assert git(host, "log", "--format=%ae %ce", "refs/contextui/journal").splitlines() == [
        "contextui@localhost contextui@localhost",
        "dev@work.example dev@work.example",
    ]
    assert not (tmp_path / "hooked").exists()
