"""Tests of other models that need no extra, and so also run in `make test`."""

import json
import sys

import pytest

from contextui.recall import model_download, models
from contextui.settings import default_home

INSTALL = 'pip install ".[sentence-transformers]"'


@pytest.fixture(autouse=True)
def absent(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)


def test_deep_search_says_how_to_install_the_extra(cli):
    cli("save", "Tokens last 15 minutes")
    assert INSTALL in cli.fails(1, "search tokens --deep")


def test_another_model_says_how_to_install_it_and_words_still_find(cli, monkeypatch):
    monkeypatch.setenv("CONTEXTUI_MODEL", "intfloat/e5-small-v2")
    cli("save", "Tokens last 15 minutes")
    assert INSTALL in cli.fails(1, "index")
    code, out, err = cli.run("search tokens")
    assert (code, "15 minutes" in out, INSTALL in err) == (0, True, True)
    assert not model_download.has_failed_lately(models.named("intfloat/e5-small-v2", default_home())), (
        "installing must work at once"
    )


def test_without_onnxruntime_words_still_find_and_nothing_is_downloaded(cli, home, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.delenv("CONTEXTUI_MODEL")
    cli("save", "Tokens last 15 minutes")
    assert "needs onnxruntime" in cli.fails(1, "index")
    code, out, err = cli.run("search tokens")
    assert (code, "15 minutes" in out, err.count("needs onnxruntime")) == (0, True, 1)
    assert not (home / "models").exists()
    advice = cli.run("doctor").out
    assert "onnxruntime" in advice and "contextui index" not in advice


def test_only_one_form_of_the_weights_is_fetched_and_no_code(tmp_path):
    modules = tmp_path / "modules.json"
    modules.write_text(json.dumps([{"path": ""}, {"path": "1_Pooling"}, {"path": "2_Dense"}]))
    wanted = ["config.json", "vocab.txt", "model.safetensors", "1_Pooling/config.json", "2_Dense/pytorch_model.bin"]
    others = ["modules.json", "pytorch_model.bin", "tf_model.h5", "modeling.py", "onnx/model.onnx", "onnx/config.json"]
    assert sorted(
        model_download.needed_files(models.named("a/b", default_home()), wanted + others, lambda _: modules)
    ) == sorted(wanted)
    with pytest.raises(models.ModelUnavailable, match="no weights"):
        model_download.needed_files(
            models.named("a/b", default_home()), ["config.json", "onnx/model.onnx"], lambda _: modules
        )
