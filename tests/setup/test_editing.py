import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contextui.setup.config_files import ConfigEditor
from contextui.setup.git_hooks import GitHook
from contextui.setup.jsonc import Document
from tests.setup.stand_in import put, snapshot_of
from tests.support import commit, git

GAPS = st.sampled_from(["", " ", "\n", "\r\n\t", "\n\n  ", " // a, } \n", '/* " ] */', " /* a */ \n"])
LEAVES = st.sampled_from(["1", "null", '"// \\" ,}"', "[]", "[ 1 , ]", '{"a": {}}'])


@st.composite
def objects(draw, depth=2):
    keys = draw(st.lists(st.sampled_from("abc"), unique=True))
    values = [draw(objects(depth - 1) if key == "a" and depth else LEAVES) for key in keys]
    members = [f'{draw(GAPS)}"{key}":{draw(GAPS)}{value}{draw(GAPS)}' for key, value in zip(keys, values, strict=True)]
    last_comma = "," if members and draw(st.booleans()) else ""
    return f"{{{','.join(members)}{last_comma}{draw(GAPS)}}}"


@settings(max_examples=400)
@given(objects())
def test_deleting_undoes_setting_in_any_layout(text):
    document, value = Document(text), {"x": [1, "é"]}
    others = {key: document.get(key) for key in "bc"}
    document.set(("a", "a", "ours"), value)
    document.set(("new", "ours"), value)
    assert document.get("a", "a", "ours") == document.get("new", "ours") == value
    assert {key: document.get(key) for key in "bc"} == others
    document.delete(("a", "a", "ours"))
    document.delete(("new", "ours"))
    assert document.text == text


def test_additions_follow_the_files_indentation():
    document = Document(json.dumps({"a": {"b": 1}}, indent=4))
    document.append(("a", "c"), {"d": 2})
    assert document.text == json.dumps({"a": {"b": 1, "c": [{"d": 2}]}}, indent=4)


def test_a_comment_does_not_swallow_the_member_after_a_deleted_one():
    document = Document('{ // note\n"ours": 1, "b": 2\n}')
    document.delete(("ours",))
    assert document.data == {"b": 2}


def change(home, wanted=(), unwanted=()):
    editor = ConfigEditor(home)
    changes = editor.preview("git", wanted, unwanted)
    for one in changes:
        editor.apply(one)
    return changes


@pytest.mark.parametrize("theirs", [None, "#!/bin/sh\necho theirs >> log\nexit 0"])
@pytest.mark.parametrize("folder", [".git/hooks", "moved"])
def test_a_block_in_a_git_hook_runs_beside_the_users_and_comes_out_again(repo, home, theirs, folder):
    if folder == "moved":
        git(repo, "config", "core.hooksPath", folder)
    if theirs:
        put(repo, {f"{folder}/post-commit": theirs})
        (repo / folder / "post-commit").chmod(0o755)
    before, hook = snapshot_of(repo / folder), GitHook.of(repo, "post-commit", "echo ours >> log")
    assert [len(change(home, [hook])) for _ in range(2)] == [1, 0]
    commit(repo)
    assert (repo / "log").read_text().split() == ["ours", "theirs"][: 1 + bool(theirs)]
    change(home, unwanted=[hook])
    assert snapshot_of(repo / folder) == before


def test_a_git_hook_in_another_language_is_left_alone(repo, home):
    put(repo, {".git/hooks/post-commit": "#!/usr/bin/env python3\n"})
    (skipped,) = change(home, [GitHook.of(repo, "post-commit", "echo ours")])
    assert skipped.reason == "it is not a shell script"
    assert subprocess.check_output(["/bin/sh", "-c", skipped.snippet]) == b"ours\n"
