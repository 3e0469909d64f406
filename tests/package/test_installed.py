"""The package as a user gets it: built, installed without the extras, and run away from the checkout.

`make test-package` runs these. The install from git takes the last commit, not the working tree.
"""

import json
import os
import pty
import select
import subprocess
import sys
import tarfile
import termios
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.mcp.clients import over_stdio
from tests.support import git

ROOT = Path(__file__).parents[2]
NOTE = "Tokens last 15 minutes"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    direct, indirect = tmp_path_factory.mktemp("direct"), tmp_path_factory.mktemp("indirect")
    run(sys.executable, "-m", "build", "--wheel", "--outdir", direct, ROOT)
    run(sys.executable, "-m", "build", "--outdir", indirect, ROOT)  # An sdist, then a wheel from that.
    return {
        "wheel": next(direct.glob("*.whl")),
        "sdist": next(indirect.glob("*.tar.gz")),
        "wheel from the sdist": next(indirect.glob("*.whl")),
        "git": f"git+{ROOT.as_uri()}",
    }


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """One for all the installs, so that the dependencies are fetched once."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.fixture(scope="module", params=["wheel", "wheel from the sdist", "git"])
def program(request, built, environment):
    run(environment / "pip", "install", "--no-compile", built[request.param])
    yield environment / "contextui"
    run(environment / "pip", "uninstall", "--yes", "contextui")


def screen_until(text, command, folder):
    """Run the app in a pseudo-terminal until it has drawn the text, then quit it."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 140))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    app = subprocess.Popen(command, cwd=folder, env=os.environ | {"TERM": "xterm-256color"}, **streams)
    os.close(theirs)
    drawn, has_quit, deadline = b"", False, time.monotonic() + 120
    try:
        with suppress(OSError):  # Reading fails once the app has ended.
            while app.poll() is None and time.monotonic() < deadline:
                if select.select([ours], [], [], 0.2)[0]:
                    drawn += os.read(ours, 65536)
                if text.encode() in drawn and not has_quit:
                    has_quit = os.write(ours, b"q")
        assert (app.wait(10), bool(has_quit)) == (0, True), drawn[-3000:].decode(errors="replace")
    finally:
        app.kill()
        os.close(ours)
    return drawn.decode(errors="replace")


def test_the_wheels_hold_the_whole_package_and_nothing_else(built):
    source = set(git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard", "contextui").splitlines())
    assert {"contextui/py.typed", "contextui/tui/app.tcss"} < source
    for wheel in (built["wheel"], built["wheel from the sdist"]):
        with zipfile.ZipFile(wheel) as archive:
            names = archive.namelist()
        assert {name for name in names if ".dist-info" not in name} == source
        assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)


def test_the_sdist_holds_the_tests_and_docs_and_no_cache(built):
    with tarfile.open(built["sdist"]) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"README.md", "LICENSE", "Makefile", "docs/commands.md", "tests/conftest.py"} < names
    assert [name for name in names if name.startswith(".") or "__pycache__" in name] == [".gitignore"]


def test_a_command_and_the_python_api_run(program, repo):
    saved = json.loads(run(program, "save", NOTE, "--json", cwd=repo))
    script = f"import contextui; print(contextui.__file__, contextui.open().show({saved['id']!r}).body)"
    imported, body = run(program.with_name("python"), "-c", script, cwd=repo).strip().split(" ", 1)
    assert (Path(imported).is_relative_to(program.parents[1]), body) == (True, NOTE)


def test_every_module_imports_with_the_declared_dependencies(program, repo):
    script = """
import importlib, pkgutil, contextui
for module in pkgutil.walk_packages(contextui.__path__, "contextui."):
    try:
        module.name.endswith("__main__") or importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        print(error.name)
"""
    optional = {"apsw", "pg8000", "sentence_transformers", "torch", "transformers"}
    if sys.version_info >= (3, 15):
        optional.add("onnxruntime")
    assert set(run(program.with_name("python"), "-c", script, cwd=repo).split()) <= optional


def test_the_app_shows_a_note_and_quits(program, repo):
    run(program, "save", NOTE, cwd=repo)
    assert "Checkpoints" in screen_until(NOTE, [program], repo)


async def test_the_server_saves_and_finds(program, repo):
    async with over_stdio(repo, command=[program, "mcp"]) as agent:
        await agent("save", body=NOTE)
        assert NOTE in await agent("search", query="tokens")
