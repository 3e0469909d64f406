"""Patterns take linear time. Each input here would take a quadratic one far longer than a test may run."""

import json

import pytest

from contextui.core import keywords
from contextui.core.secrets import mask
from contextui.setup import project_facts
from contextui.setup.client_config import TomlServer

LENGTH = 300_000


def test_a_minified_file_can_be_cited(memory, repo):
    rows = [{"id": number, "token": None} for number in range(40_000)]
    (repo / "users.json").write_text(json.dumps([*rows, {"name": "A B"}], separators=(",", ":")))
    assert memory.save("Fixtures are in users.json").files == ["users.json"]


@pytest.mark.parametrize("unit", ["token=", "password ", 'key":"', "pass", "curl ", "://a:1/@", ":5432:", "<key>", " "])
def test_masking_is_quick_on_a_line_of_near_misses(unit):
    text = "token" + unit * (LENGTH // 4 // len(unit))
    assert mask(text)[1] <= text.count(unit)


def test_tags_are_found_after_one_long_word(memory):
    passages = [keywords.Passage("a" * LENGTH + " in SQLite", "sentence")]
    assert keywords.Lexicon(memory.store, memory.space.project).tags("", passages) == ["sqlite"]


@pytest.mark.parametrize("filler", ["\n", "a."])
def test_a_go_module_is_read_after_blank_or_long_lines(repo, filler):
    (repo / "go.mod").write_text(filler * LENGTH + "x\nmodule shop\nrequire example.com/pay v1.0.0\n")
    assert any("example.com/pay" in fact.body for fact in project_facts.read_facts(repo, print))


def test_a_banner_of_comment_marks_after_our_toml_table_is_handled_quickly(tmp_path):
    server = TomlServer(
        tmp_path / "config.toml", "mcp_servers", {"command": "python", "args": ["-P", "-m", "contextui"]}
    )
    rest = "#" * 80 + "\n[other]\nname = 1\n"
    assert server.remove(server.add("", {}) + rest, {}).strip() == rest.strip()
