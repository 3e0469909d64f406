"""What a model's download sends, and what its libraries leave behind."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import contextui
from contextui.settings import DEFAULT_MODEL, DEFAULT_RERANKER
from tests.search.hub import serving
from tests.support import TIMEOUT

TOKEN = "hf_mine"
FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
DOWNLOAD = """
import sys
from pathlib import Path
from contextui.recall import model_download, models
model_download.require_runtime = lambda model: None
model_download.download(models.named(sys.argv[1], Path("store"), sys.argv[2]))
"""


@pytest.fixture
def hub(model, monkeypatch):
    """The user is logged in to the hub, works in a coding agent, and has turned nothing off."""
    for name in [name for name in os.environ if name.startswith(("HF_", "ORT_", "DO_NOT_TRACK", "DISABLE_TELEMETRY"))]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("CI", raising=False)  # ONNX Runtime may stay silent in CI.
    with serving(model) as server:
        for name, value in {"HF_TOKEN": TOKEN, "AI_AGENT": "some-agent", **server.environment}.items():
            monkeypatch.setenv(name, value)
        yield server


def python(*arguments, check=True):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0 or not check, done.stderr
    return done


def left_in_the_home_folder():
    return [path for path in Path.home().rglob("*") if path.is_file() and path.name != ".gitconfig"]


API = "import contextui; memory = contextui.open(); memory.save('Pool size is ten'); assert memory.search('pool')"


@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "contextui", "index"],
        ["-m", "contextui", "search", "pool"],
        ["-c", API],
        ["-c", f"import huggingface_hub.file_download; {API}"],
    ],
    ids=["index", "search", "python", "python with the library loaded"],
)
def test_the_download_asks_for_two_pinned_files_and_says_nothing_about_the_user(hub, home, arguments):
    contextui.open().save("The pool is shared")
    python(*arguments)
    start = f"/{DEFAULT_MODEL}/resolve/751bff37182d3f1213fa05d7196b954e230abad9"
    assert [one[:2] for one in hub.requests] == [
        (verb, f"{start}/{name}") for name in FILES for verb in ("HEAD", "GET")
    ]
    # The trace id is random for each request, and the counter is the constant 1.
    harmless = {"host", "accept", "accept-encoding", "connection", "x-amzn-trace-id", "x-hf-download-counter"}
    for request in hub.requests:
        assert {name: value for name, value in request.headers.items() if name not in harmless} == {
            "user-agent": "contextui"
        }
    assert list((home / "vectors").iterdir()), "the model ran"
    assert left_in_the_home_folder() == []


def test_telemetry_stays_off_whatever_the_environment_says(hub, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    spy = """
import os, sys
def spy(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"])
sys.addaudithook(spy)
"""
    assert python("-c", spy + API).stdout.split() == ["1"]
    assert left_in_the_home_folder() == []


@pytest.fixture
def other_model(hub, tmp_path, monkeypatch):
    folder = tmp_path / "other"
    folder.mkdir()
    for name in ("config.json", "model.safetensors"):
        (folder / name).write_text("{}")
    with serving(folder) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


def tokens(server):
    assert {request.headers["user-agent"] for request in server.requests} == {"contextui"}
    return [request.headers.get("authorization") for request in server.requests]


def test_a_public_model_gets_no_token(other_model):
    python("-c", DOWNLOAD, "acme/public", "search.model")
    assert set(tokens(other_model)) == {None}


def test_a_private_model_gets_the_token_once_the_hub_has_asked_for_it(other_model):
    other_model.token = TOKEN
    python("-c", DOWNLOAD, "acme/private", "search.model")
    first, *others = tokens(other_model)
    assert (first, set(others)) == (None, {f"Bearer {TOKEN}"})
    assert Path("store/models/acme--private/model.safetensors").is_file()


@pytest.mark.parametrize("chosen", [(DEFAULT_MODEL, "search.model"), (DEFAULT_RERANKER, "search.reranker")])
def test_a_default_model_never_gets_the_token(other_model, chosen):
    other_model.token = TOKEN
    assert "Could not download" in python("-c", DOWNLOAD, *chosen, check=False).stderr
    assert set(tokens(other_model)) == {None}


def test_a_saved_login_is_never_sent(other_model, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    login = Path.home() / ".cache" / "huggingface" / "token"
    login.parent.mkdir(parents=True)
    login.write_text(TOKEN)
    other_model.token = TOKEN
    assert "HF_TOKEN gives access" in python("-c", DOWNLOAD, "acme/private", "search.model", check=False).stderr
    assert set(tokens(other_model)) == {None}


@pytest.mark.parametrize(
    ("place", "setting"), [("models/Xenova--all-MiniLM-L6-v2", ""), ("mine", "./mine")], ids=["downloaded", "named"]
)
def test_a_store_in_another_home_uses_the_model_that_is_there(hub, model, home, tmp_path, monkeypatch, place, setting):
    monkeypatch.setenv("CONTEXTUI_MODEL", setting)
    shutil.copytree(model, tmp_path / "elsewhere" / place)
    script = """
import contextui
memory = contextui.open(home="elsewhere")
memory.save("A cat sleeps on the couch")
print(len(memory.search("kitten napping", mode="meaning")))
"""
    assert python("-c", script).stdout == "1\n"
    assert hub.requests == [] and not home.exists()


def test_a_store_in_another_home_downloads_into_that_home(hub, home, tmp_path):
    python("-c", API.replace("open()", "open(home='elsewhere')"))
    assert (tmp_path / "elsewhere" / "models" / "Xenova--all-MiniLM-L6-v2" / "tokenizer.json").is_file()
    assert not home.exists()
