"""Running hooks as clients do: a process, with JSON on standard input."""

import json

from tests.cli.shell import process


def sent(folder, **fields):
    return json.dumps({"session_id": "one", "cwd": str(folder), **fields}).encode()


def hook(event, folder, *options, **fields):
    done = process("hook", event, *options, input=sent(folder, **fields))
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout) if done.stdout else None


def context(reply):
    return reply["hookSpecificOutput"]["additionalContext"]


def said(event, folder, client="codex", **fields):
    """Return what a hook adds to the conversation, or "" if it is silent."""
    reply = hook(event, folder, "--client", client, **fields)
    return context(reply) if reply else ""
