"""The plugin under Node, with a stand-in for OpenCode's side."""

import json
import shutil
import subprocess

import pytest

from contextui.setup.client_config import Command
from contextui.setup.opencode_plugin import Plugin
from tests.support import TIMEOUT

NODE = shutil.which("node")
pytestmark = pytest.mark.skipif(not NODE, reason="Node is not installed")

CONVERSATION = """
const { Contextui } = await import(process.argv[1]);
const parents = { grandchild: "child", child: "root" };
const client = { session: { get: async ({ path }) => ({ data: { parentID: parents[path.id] } }) } };
const hooks = await Contextui({ client, directory: process.cwd() });
await hooks.config({ mcp: { contextui: {}, contextui_extra: {} } });

async function request(sessionID) {
  const messages = [{ info: { role: "user", id: "m", sessionID }, parts: [{ type: "text", text: "Typed" }] }];
  await hooks["experimental.chat.messages.transform"]({}, { messages });
  return messages[0].parts.map((part) => part.text).join("\\n");
}
async function argumentsOf(tool) {
  const args = {};
  await hooks["tool.execute.before"]({ tool, sessionID: "grandchild" }, { args });
  return args;
}
const seen = { first: await request("root"), subagent: await request("child"), env: {} };
await hooks["experimental.session.compacting"]({ sessionID: "root" });
[seen.summarising, seen.compacted] = [await request("root"), await request("root")];
seen.arguments = await Promise.all(["contextui_save", "contextui_extra_save", "bash"].map(argumentsOf));
await hooks["shell.env"]({ sessionID: "child" }, seen);
await hooks["tool.execute.after"]({ tool: "bash" }, { metadata: { exit: 1 } });
await hooks.dispose();
console.log(JSON.stringify(seen));
"""


def converse(folder, source):
    (plugin := folder / "plugin.mjs").write_text(source)
    command = [NODE, "--input-type=module", "-e", CONVERSATION, plugin.as_uri()]
    return json.loads(subprocess.check_output(command, timeout=TIMEOUT))


def test_requests_are_briefed_and_calls_name_their_conversation(cli, user, tmp_path):
    cli("init --yes --client opencode")
    cli("save --pin", "Invoices are numbered per tenant")
    seen = converse(tmp_path, (user / ".config/opencode/plugins/contextui.js").read_text())
    counts = {name: seen[name].count("per tenant") for name in ("first", "subagent", "summarising", "compacted")}
    assert counts == {"first": 1, "subagent": 1, "summarising": 0, "compacted": 1}
    assert seen["arguments"] == [{"_conversation": "root"}, {}, {}]
    assert seen["env"] == {"OPENCODE_CONVERSATION_ID": "root"}
    assert cli("checkpoint list")["total"] == 1


@pytest.mark.parametrize("argv", [("/gone/python",), (NODE, "-p", "'not JSON'", "--")])
def test_a_broken_installation_does_not_stop_the_agent(tmp_path, argv):
    seen = converse(tmp_path, Plugin.of(tmp_path, Command(argv, {})).body)
    assert seen["first"] == seen["compacted"] == "Typed"
