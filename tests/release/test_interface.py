"""Nothing that a script, a prompt or a settings file can depend on goes away, or asks for more than it did."""

import asyncio
import json
from pathlib import Path

import click
import pytest

from contextui import compat
from contextui.cli import root
from tests.release import dialect_tour, facts, scenario, tour
from tests.support import make_repository

PINS = Path(__file__).parent / "interface.txt"


def compare(pinned, found):
    """Return the lines that break compatibility, and the new lines that only need to be pinned."""
    found = set(found)
    gone = {f"gone: {line}" for line in pinned - {fact.line for fact in found}}
    new = {fact for fact in found if not fact.is_implied and fact.line not in pinned}
    demanding = {f"new: {fact.line}" for fact in new if fact.required_of in pinned}
    return sorted(gone | demanding), sorted({fact.line for fact in new})


def failures(stage):
    for words in tour.FAILURES:
        code, _, err = stage.run(f"--json {words}")
        error = json.loads(err)
        yield facts.Fact(f"error {error['error']['code']} exits {code}")
        yield from facts.of_failure(error)


def test_what_is_pinned_holds_and_all_is_pinned(stage, home, pinning, request, tmp_path):
    scenario.fill(stage, home)
    found = [*failures(stage)]
    tour.run(stage)
    found += [*facts.of_replies(stage.replies), *facts.of_the_command_line(), *facts.of_settings(), *facts.of_python()]
    memory = request.getfixturevalue("memory")
    replies = asyncio.run(dialect_tour.run(memory, make_repository(tmp_path / "blog")))
    found += [*facts.of_http(home), *facts.of_mcp(memory), *facts.of_tool_replies(replies)]
    lines = {fact.line for fact in found}
    leaves = [path for path, command in facts.commands() if not isinstance(command, click.Group)]
    untoured = {path.removeprefix("contextui ") for path in leaves if f"json {path}: object" not in lines}
    assert untoured == tour.WITHOUT_JSON, "Run each new command in tests/release/tour.py."
    tools = {(name, tool.name) for name in ("savecontext", "devmcp") for tool in compat.toolset(name).tools}
    assert not tools - {reply[:2] for reply in replies}, "Call each new tool in tests/release/dialect_tour.py."

    pinned = set() if pinning == "anew" else set(PINS.read_text(encoding="utf-8").splitlines())
    broken, new = compare(pinned, found)
    assert not broken, "This would break what was released:\n" + "\n".join(broken)
    if pinning:
        PINS.write_text("".join(f"{line}\n" for line in sorted({*pinned, *new})), encoding="utf-8")
    else:
        assert not new, "These are new. If they are meant to stay, run `make pins`:\n" + "\n".join(new)


@pytest.mark.parametrize(
    ("params", "broken", "new"),
    [
        ([], ["gone: command contextui prune --dry-run"], []),
        ([click.Option(["--dry-run"])], ["gone: command contextui prune --dry-run"], ["--dry-run VALUE"]),
        ([click.Option(["--dry-run", "-n"], is_flag=True)], [], ["-n"]),
        (
            [click.Option(["--dry-run"], is_flag=True), click.Argument(["what"])],
            ["new: command contextui prune argument 1 (required)"],
            ["argument 1 (required)"],
        ),
    ],
    ids=["removed", "takes a value", "added", "added and required"],
)
def test_changing_a_command_is_noticed(params, broken, new, monkeypatch):
    prune = root.contextui.get_command(None, "prune")
    monkeypatch.setattr(prune, "params", [click.Option(["--dry-run"], is_flag=True)])
    pinned = set(compare(set(), facts.of_the_command_line())[1])
    monkeypatch.setattr(prune, "params", params)
    assert compare(pinned, facts.of_the_command_line()) == (broken, [f"command contextui prune {one}" for one in new])


def test_a_json_field_that_one_command_drops_or_retypes_is_noticed(stage):
    note = stage("save 'A note'")
    pinned = set(compare(set(), facts.of_replies([("save", note), ("edit", note)]))[1])

    def broken(changed):
        return compare(pinned, facts.of_replies([("save", note), ("edit", changed)]))[0]

    assert broken(note | {"extra": 1}) == []
    assert broken(note | {"created": "yes"}) == ["gone: json contextui edit .created: boolean"]
    assert broken({name: note[name] for name in note.keys() - {"body"}}) == ["gone: json contextui edit: <note>"]
