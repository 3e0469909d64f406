import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.shell import process


def offers(typed):
    words = {"COMP_WORDS": f"contextui {typed}", "COMP_CWORD": str(len(typed.split(" ")))}
    done = process(env=os.environ | words | {"_CONTEXTUI_COMPLETE": "bash_complete"}, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return [offer.partition(",")[2] for offer in done.stdout.split()]


def test_commands_options_and_choices(cli):
    assert offers("che") == ["checkpoint"]
    assert offers("issue re") == ["ready", "reopen"]
    assert offers("save --k") == ["--key", "--kind", "--keep-secrets"]
    assert offers("save - --kind d") == ["decision"]
    assert offers("config set cl") == ["claims.ttl"]


def test_tags_keys_and_ids_come_from_the_store(cli, repo, monkeypatch):
    note = cli("save text --key retry --tag stripe --tag 'st; ls'")["id"]
    issue = cli("issue create Work")["id"]
    assert offers("save x --tag st") == ["stripe"]
    assert offers("save x --key ") == ["retry"]
    assert offers("list tag:s") == ["tag:stripe"]
    assert offers("show ") == ["retry", issue, note]
    cli("delete retry")
    assert offers("undelete ") == ["retry", note]
    monkeypatch.chdir(repo.parent)
    assert offers(f"-C {repo} issue close sh") == [issue]
    assert offers("-C absent show ") == []


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_accepts_its_script(cli, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    script = process("completion", shell).stdout
    assert b"_CONTEXTUI_COMPLETE" in script
    assert subprocess.run([shell, "-n"], input=script).returncode == 0


@pytest.mark.skipif(not shutil.which("fish"), reason="fish is not installed")
def test_fish_completes_from_the_store(cli, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    cli("save 'Back off' --key retry-policy")
    script = "contextui completion fish | source; complete -C 'contextui show retry-'"
    assert subprocess.run(["fish", "-c", script], capture_output=True, text=True).stdout == "retry-policy\tBack off\n"
