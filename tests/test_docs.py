import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from contextui.tui.keymap import ACTIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_key_table_lists_every_action_as_it_is():
    page = (ROOT / "docs" / "app.md").read_text()
    rows = [f"| `{a.id}` | {' '.join(f'`{key}`' for key in a.keys)} | {a.description} |" for a in ACTIONS.values()]
    assert page.partition("| Id | Keys | Action |\n|---|---|---|\n")[2].splitlines() == rows


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_the_readme_lists_the_page(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()


def test_the_readme_example_runs(repo):
    (example,) = re.findall(r"```sh\n(contextui save.*?)```", PAGES[0].read_text(), re.DOTALL)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["sh", "-ec", example], cwd=repo, env=os.environ | {"PATH": path}, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b'"total": 1' in done.stdout
