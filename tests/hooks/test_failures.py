"""What a conversation is told when one of its commands fails."""

import os

import pytest

from tests.cli.shell import process
from tests.hooks.calls import said, sent
from tests.mcp.clients import ids

NOISE = "".join(f"tests/test_orders.py::test_error_number_{number} PASSED\n" for number in range(3000))
LOCKED = "sqlite3.OperationalError: database table is locked: orders"


@pytest.fixture
def notes(person, codex):
    bodies = {
        "quoted": 'The tests die with "database table is locked".\nClose the cursor before dropping the table.',
        "gap": 'The worker logs "Broker … refused 12 channels" at start. Raise channel_max.',
        "unquoted": "No module named stripe means that the extras are missing. Run make install.",
        "described": "Webpack runs out of heap memory while minifying sourcemaps. Turn off devtool.",
    }
    saved = {name: person.save(body, kind="error").id for name, body in bodies.items()}
    person.save("Run `pytest tests/test_orders.py` before each release", kind="command")
    return saved


@pytest.fixture
def fail(repo):
    def told(output, command="pytest tests/test_orders.py", **fields):
        error = f"Exit code 1\n{output}"
        return said("tool-failed", repo, "claude-code", tool_input={"command": command}, error=error, **fields)

    return told


@pytest.mark.parametrize(
    ("output", "name"),
    [
        (LOCKED, "quoted"),
        (f"{NOISE}\x1b[31mE   {LOCKED}\x1b[0m\r\n{NOISE}1 failed in 3s", "quoted"),
        ("Broker amqp://localhost refused 40 channels", "gap"),
        ("ModuleNotFoundError: No module named 'stripe'", "unquoted"),
        ("webpack: minifying sourcemaps\nFATAL: JavaScript heap out of memory", "described"),
    ],
    ids=["alone", "amid noise", "with other details", "not in quotes", "in other words"],
)
def test_an_error_brings_the_note_that_explains_it(notes, fail, output, name):
    assert ids(fail(output)) == [notes[name]]


@pytest.mark.parametrize(
    "output",
    [
        "ModuleNotFoundError: No module named 'redis'",
        "sqlite3.OperationalError: no such table: orders in this database",
        f"{NOISE}pytest tests/test_orders.py: assert 1 == 2",
        "",
    ],
    ids=["another module", "another message", "the same command", "no output"],
)
def test_another_error_brings_nothing(notes, fail, output):
    assert fail(output) == ""


@pytest.mark.parametrize(
    ("body", "same", "other"),
    [
        (
            'Tests fail with "connection refused" on port 5432. Start Postgres with make db.',
            'connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused',
            "Could not connect to Redis at 127.0.0.1:6379: Connection refused",
        ),
        (
            'uvicorn fails with "Address already in use" on port 8000. Stop the compose stack.',
            "ERROR: [Errno 98] Address already in use",
            "Error: listen EADDRINUSE: address already in use :::3000",
        ),
        (
            "ModuleNotFoundError: No module named 'shop' when running pytest. Run pip install -e . first.",
            "ModuleNotFoundError: No module named 'shop.cart'",
            "ModuleNotFoundError: No module named 'requests'",
        ),
    ],
    ids=["another service", "another server", "another module"],
)
def test_a_common_message_brings_its_note_only_if_the_details_agree(person, codex, fail, body, same, other):
    note = person.save(body, kind="error")
    assert fail(other) == ""
    assert ids(fail(same)) == [note.id]


def test_the_note_comes_with_its_remedy_once_for_the_agent_and_once_for_each_subagent(notes, fail):
    assert fail(LOCKED, is_interrupt=True) == ""
    assert "Close the cursor before dropping the table. (just now)" in fail(LOCKED)
    assert fail(LOCKED) == ""
    assert ids(fail(LOCKED, agent_id="a")) == [notes["quoted"]]


def test_gemini_has_one_event_for_success_and_failure(notes, repo):
    def fields(status):
        content = f"<untrusted_context>\nOutput: {LOCKED}\n{status}Process Group PGID: 41\n</untrusted_context>"
        return {"tool_input": {"command": "cat log"}, "tool_response": {"llmContent": content}}

    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = process("hook", "tool-failed", "--client=gemini", input=sent(repo, **fields("")), env=environment)
    assert (done.stdout, b"peewee" in done.stderr) == (b"", False)
    assert ids(said("tool-failed", repo, "gemini", **fields("Exit Code: 2\n"))) == [notes["quoted"]]
