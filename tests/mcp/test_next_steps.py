"""Next steps name real commands and tool calls, and each front end words them for its reader."""

import ast
import re
from pathlib import Path
from typing import get_args

import click
import pytest

import contextui
import contextui.core
from contextui import Conflict
from contextui.errors import Action, ActionName, Message, NextStep, Option
from contextui.mcp import tools
from contextui.mcp.native import TOOLSET
from contextui.mcp.wording import FLAGGED_CALLS, TOOL_CALLS, for_agent, for_dialect
from tests.release.facts import commands

PACKAGE = Path(contextui.__file__).parent
LAYERS = ("store", "core", "recall", "sync")


@pytest.fixture(scope="module")
def flags():
    """The flags of each command."""
    found = {}
    for path, command in commands():
        found[path] = {flag for one in command.get_params(click.Context(command)) for flag in one.opts}
    return found


@pytest.fixture(scope="module")
def calls():
    """Every call of NextStep, Action and Option in the package."""
    found = {"NextStep": [], "Action": [], "Option": []}
    for path in PACKAGE.rglob("*.py"):
        if re.search(r"from contextui\.errors import [^\n]*(\(|NextStep|Action)", source := path.read_text()):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Call) and getattr(node.func, "id", None) in found:
                    found[node.func.id].append(node)
    return found


def command_of(name):
    return f"contextui {name.replace('.', ' ')}"


def flag_of(node):
    return str(Option(node.args[0].value))


def test_every_action_and_option_is_on_the_command_line(flags, calls):
    assert {command_of(name) for name in get_args(ActionName)} <= flags.keys()
    assert len(calls["Action"]) > 15
    assert {flag_of(option) for option in calls["Option"]} <= set().union(*flags.values())
    for action in calls["Action"]:
        options = {flag_of(one) for one in action.args if one in calls["Option"]}
        assert not options or options <= flags[command_of(action.args[0].value)]


@pytest.mark.parametrize("call", [*TOOL_CALLS.values(), *FLAGGED_CALLS.values()])
def test_every_tool_call_is_in_the_tool_table(call):
    node = ast.parse(call.replace("=true", "=True").replace("...", "'x'").replace(" in=", " in_="), mode="eval").body
    name = getattr(node, "func", node).id
    (tool,) = [tool for tool in TOOLSET.tools if tool.name == name]
    if isinstance(node, ast.Call):
        given = {keyword.arg.removesuffix("_"): ast.literal_eval(keyword.value) for keyword in node.keywords}
        tools.check_arguments(tool.name, tool.parameters, given)
        for parameter, value in given.items():
            assert value in (tool.parameters[parameter].choices or [value])


def test_every_sentence_is_a_literal_with_a_place_for_each_value(calls):
    for step in calls["NextStep"]:
        sentence, *values = step.args
        assert isinstance(sentence, ast.Constant), ast.unparse(step)
        assert sentence.value.count("{}") == len(values), sentence.value


def test_no_rule_spells_out_a_command_or_flag():
    spelled = []
    for path in (path for layer in LAYERS for path in (PACKAGE / layer).rglob("*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = (str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
        spelled += [text for text in texts if re.search(r"`contextui |^(?!.*`(git|pip) ).*\s--[a-z]", text)]
    assert spelled == []


def test_each_front_end_words_a_step_for_its_reader():
    error = Conflict("It is deleted.", NextStep("{} brings it back.", Action("undelete", "a1")))
    error.add_context("Note 2: ", " Nothing was saved.")
    around = "Note 2: It is deleted. {} brings it back. Nothing was saved.".format
    assert str(error) == around("`contextui undelete a1`")
    assert for_agent(error.message) == around('`edit(action="undelete", ids=["a1"])`')
    assert for_dialect(error.message) == around("`contextui undelete a1` (a shell command)")


def test_an_action_without_a_tool_call_is_a_shell_command():
    step = Message(NextStep("Run {}.", Action("search", Option("deep"))))
    assert for_agent(step) == "Run `contextui search --deep` (a shell command)."


def test_a_step_for_people_is_replaced_for_agents():
    step = Message(NextStep("Pass {}.", Option("force"), for_agents="Ask."))
    assert (step, for_agent(step), for_dialect(step)) == ("Pass --force.", "Ask.", "Ask.")


def test_the_users_text_is_never_reworded():
    text = "Replaced {0} {} “Run `contextui log`” and `contextui log`."
    assert for_agent(text) == text
    assert for_agent(Message(text, NextStep(" See {}.", text))) == f"{text} See {text}."


def test_a_list_in_a_tool_call_takes_several_arguments():
    step = Message(NextStep("{}", Action("supersede", "a1", "b2", "c3")))
    assert (step, for_agent(step)) == ("`contextui supersede a1 b2 c3`", '`edit(ids=["a1", "b2"], superseded_by="c3")`')
