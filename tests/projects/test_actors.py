import getpass
import subprocess
import sys
from pathlib import Path

import pytest

from contextui import BadInput
from contextui.core import actors

ASK = "from pathlib import Path; from contextui.core.actors import identify; print(*identify(Path()))"


def ask_twice_under(program, tmp_path):
    """The actor that two commands see, each in a shell of its own, under a script of this name."""
    (tmp_path / "ask.py").write_text(ASK)
    script = tmp_path / program
    script.write_text("#!/bin/sh\n" + f"sh -c \"'{sys.executable}' ask.py; true\"\n" * 2 + "true\n")
    script.chmod(0o755)
    return [tuple(line.split()) for line in subprocess.check_output([script], text=True).splitlines()]


def test_the_option_comes_before_the_variable(repo):
    assert [actors.identify(repo, name).name for name in ("bot", None)] == ["bot", "developer"]


def test_the_person_is_gits_user_or_else_the_login(repo, monkeypatch):
    monkeypatch.delenv("CONTEXTUI_ACTOR")
    assert actors.identify(repo, at_keyboard=True) == ("developer", "developer")
    (Path.home() / ".gitconfig").unlink()
    assert actors.identify(repo, at_keyboard=True).name == getpass.getuser()


def test_nobody_can_pass_for_the_system(repo):
    with pytest.raises(BadInput, match="system"):
        actors.identify(repo, "system")


@pytest.mark.skipif(sys.platform == "win32", reason="The stand-in is a shell script")
def test_an_agents_commands_are_one_actor_and_two_agents_are_two(tmp_path, monkeypatch):
    monkeypatch.delenv("CONTEXTUI_ACTOR")
    first, second = ask_twice_under("claude", tmp_path), ask_twice_under("claude", tmp_path)
    assert first[0] == first[1] != second[0] == second[1]
    assert first[0][0] == second[0][0] == "claude-code"


@pytest.mark.parametrize(
    ("command", "program"),
    [
        (["/usr/bin/claude", "--resume"], "claude"),
        (["node", "--no-warnings", "/usr/lib/codex.js"], "codex"),
        (["bash", "-lc", "contextui save docs/claude"], "bash"),
        (["vim", "claude"], "vim"),
        ([""], ""),
    ],
)
def test_an_agents_name_among_the_arguments_makes_no_agent(command, program):
    assert actors._program(command) == program
