import pytest

from contextui.setup import project_facts
from tests.setup.stand_in import put

MANIFESTS = {
    "pyproject.toml": '[project]\nname = "shop"\ndescription = "A café"\nrequires-python = ">=3.12"\n'
    'dependencies = ["flask[async]>=3"]\n[tool.pytest]\n',
    "uv.lock": "",
    "package.json": '{"name": "web", "packageManager": "pnpm@9", "scripts": {"test": "vitest", "other": "x"}}',
    "Cargo.toml": '[package]\nname = "core"\nedition = "2021"\n[dependencies]\nserde = "1"\n',
    "go.mod": "module example.com/api\n\ngo 1.22\n\nrequire (\n\ta.org/b v1.0.0\n\tc.org/d v1.0.0 // indirect\n)\n",
    "Makefile": "run := no\n.PHONY: dev\ntest lint: build\n\techo format: no\n",
}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_what_manifests_say(tmp_path, encoding, newline):
    put(tmp_path, {name: text.replace("\n", newline).encode(encoding) for name, text in MANIFESTS.items()})
    assert [fact.body for fact in project_facts.read_facts(tmp_path, pytest.fail)] == [
        "shop is written in Python >=3.12, managed with uv. A café. It depends on flask.",
        "Python commands: `uv run pytest`.",
        "web is written in JavaScript, managed with pnpm.",
        "Node commands: `pnpm run test`.",
        "core is written in Rust 2021. It depends on serde.",
        "example.com/api is written in Go 1.22. It depends on a.org/b.",
        "Make commands: `make test`, `make lint`.",
    ]


@pytest.mark.parametrize("content", ["[1]", "{", "project = 3", b"\xff\xfe"])
def test_a_broken_manifest_gives_a_notice_and_no_facts(tmp_path, content):
    put(tmp_path, dict.fromkeys(MANIFESTS, content))
    told = []
    assert project_facts.read_facts(tmp_path, told.append) == []
    assert "package.json" in " ".join(told)


def test_facts_are_offered_once(cli, repo):
    put(repo, MANIFESTS)
    assert cli("init --yes --client codex --no-facts")["facts"] == []
    assert len(cli("init --yes")["facts"]) == cli("list tag:manifest")["total"] == 7
    cli("delete make-commands")
    assert cli("init --yes")["facts"] == []
