"""The cited lines in the preview, and opening the editor at them."""

import sys
from pathlib import Path

import pytest

from contextui.actions import editor
from tests.app.driving import running

SOURCE = "import time\n\n\nclass Hooks:\n    def retry(self):\n        return [5]\n"


async def preview_of(memory):
    async with running(memory) as ui:
        return ui.main.preview.text


async def test_the_note_comes_first_and_then_its_code_where_it_is_now(memory, repo):
    (repo / "hooks.py").write_text(SOURCE)
    memory.save("Give up after five tries", files=["hooks.py::retry"], rationale="The rate limit")
    (repo / "hooks.py").write_text(f"import os\n{SOURCE}")
    text = await preview_of(memory)
    assert text.startswith("Give up after five tries\n") and "≠" not in text and "value" not in text
    assert text.index("The rate limit") < text.index("hooks.py::Hooks.retry  lines 6-7")
    assert "6  def retry(self):\n7      return [5]\n" in text


async def test_changed_and_deleted_code_is_marked(memory, repo):
    (repo / "hooks.py").write_text(SOURCE)
    (repo / "gone.txt").write_text("Some prose\n")
    memory.save("Five tries", files=["hooks.py:6", "gone.txt:1"])
    (repo / "hooks.py").write_text(SOURCE.replace("5", "3"))
    (repo / "gone.txt").unlink()
    text = await preview_of(memory)
    assert "≠ hooks.py:6\n6  return [3]" in text and "≠ gone.txt:1" in text and "not in this folder" in text


async def test_long_code_is_cut_until_the_note_is_opened(memory, repo):
    (repo / "long.py").write_text("".join(f"line_{number} = 1\n" for number in range(1, 101)))
    memory.save("Long", files=["long.py:11-60", "long.py"])
    async with running(memory) as ui:
        assert "22  line_22 = 1\n… 38 more lines" in ui.main.preview.text
        assert "the file has 100 lines" in ui.main.preview.text
        await ui.press("enter")
        assert "60  line_60" in ui.main.preview.text


async def test_secrets_are_never_shown(memory, repo):
    key = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEAu1SU1LfVLPHCozMxH2Mo4lgOEePzNm0tRgeLezV6ffAt0gun\n" * 3
    (repo / ".gitignore").write_text("local.yml\n")
    (repo / "fixture.txt").write_text(f"{key}-----END RSA PRIVATE KEY-----\n")
    for name in (".env", "local.yml"):
        (repo / name).write_text("door: swordfish\n")
    memory.save("Settings", files=[".env:1", "local.yml", "fixture.txt:3"])
    text = await preview_of(memory)
    assert text.count("not shown") == 2 and "swordfish" not in text and "MIIE" not in text


async def test_a_key_opens_the_editor_at_the_chosen_citation(memory, repo, tmp_path, monkeypatch):
    script, record = tmp_path / "vim.py", tmp_path / "arguments"
    script.write_text(f"import sys\nopen({str(record)!r}, 'w').write(' '.join(sys.argv[1:]))")
    monkeypatch.setenv("EDITOR", f'{sys.executable} "{script}"')
    (repo / "hooks.py").write_text(SOURCE)
    memory.save("Cites nothing")
    memory.save("Five tries", files=["hooks.py:1", "hooks.py::retry"])
    async with running(memory) as ui:
        await ui.press("ctrl+o", "down", "enter")
        assert record.read_text() == f"+5 {(repo / 'hooks.py').resolve()}"
        await ui.press("j", "ctrl+o")
        assert "cites no code" in ui.message


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("/usr/bin/vim.basic", "/usr/bin/vim.basic +7 a.py"),
        ("env TERM=xterm emacs-30 -nw", "env TERM=xterm emacs-30 -nw +7 a.py"),
        ("nano -w", "nano -w +7 a.py"),
        ("code --wait", "code --goto a.py:7"),
        ("subl -w", "subl a.py:7"),
        ("hx", "hx a.py:7"),
        ("zed --wait", "zed a.py:7"),
        (r"C:\bin\idea64.exe --wait", r"C:\bin\idea64.exe --line 7 a.py"),
        ("unheard-of --wait", "unheard-of --wait a.py"),
    ],
)
def test_each_editor_is_given_the_line_in_its_own_way(command, expected):
    assert editor.command_at_line(command.split(), Path("a.py"), 7) == expected.split()
