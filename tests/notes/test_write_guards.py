"""A write changes no more than was meant: repeated texts, empty input and durations."""

import json
import shlex
import sys
from itertools import permutations

import pytest

from contextui import BadInput
from contextui import clock as time
from contextui.actions import sessions
from contextui.compat import toolset
from contextui.model.vocabulary import NOTE_KINDS
from tests.app.driving import running
from tests.cli.shell import Shell
from tests.mcp.clients import in_memory
from tests.support import reread, told


@pytest.fixture
def cli(repo, monkeypatch):
    monkeypatch.chdir(repo)
    return Shell()


@pytest.mark.parametrize(
    "weaker",
    [
        *({"kind": kind} for kind in NOTE_KINDS if kind != "decision"),
        {"ttl": "1h"},
        {"priority": "low"},
        {"pinned": False},
        {"kind": "scratch", "ttl": "5m", "priority": "lowest", "pinned": False},
    ],
    ids=str,
)
def test_repeating_a_decision_does_not_demote_it(memory, agent, weaker):
    first = memory.save("Use Postgres", kind="decision", priority="high", pinned=True)
    again = agent.save("Use Postgres", **weaker)
    assert (again.id, again.kind, again.priority, again.pinned, again.ttl) == (first.id, "decision", "high", True, None)
    assert "keeps its" in told(agent)


def test_repeating_a_text_in_a_session_leaves_the_projects_note(memory):
    first = memory.save("Use Postgres", kind="decision")
    memory.start_session("Morning")
    memory.save("use postgres", kind="scratch", scope="session")
    assert reread(memory, first) == first


LIVES = [{"kind": "scratch"}, {"kind": "error"}, {"kind": "fact", "ttl": "7d"}, {"kind": "scratch", "ttl": "60d"}]


@pytest.mark.parametrize(("first", "second"), list(permutations([*LIVES, {"kind": "note"}], 2)), ids=str)
def test_a_repeated_text_lasts_as_long_as_either_save_asked(memory, first, second):
    alone = [memory.save(f"Alone {number}", **options) for number, options in enumerate((first, second))]
    lives = [note.expires_at and note.expires_at - note.saved_at for note in alone]
    memory.save("Use Postgres", **first)
    note = memory.save("Use Postgres", **second)
    assert (note.expires_at and note.expires_at - note.saved_at) == (max(lives) if all(lives) else None)


@pytest.mark.parametrize("kind", ["scratch", "trace"])
def test_an_ordinary_save_is_not_swallowed_by_a_throwaway_note(memory, kind):
    memory.save("Use Postgres", kind=kind)
    note = memory.save("Use Postgres")
    assert (note.kind, note.expires_at) == ("note", None)


def test_repeating_a_text_adds_to_its_details(memory):
    memory.save("Use Postgres", rationale="Transactions", what_failed="SQLite", metadata={"a": 1})
    note = memory.save("Use Postgres", kind="decision", rationale="JSON", what_failed="SQLite", metadata={"b": 2})
    assert (note.kind, note.rationale, note.what_failed) == ("decision", "Transactions\nJSON", "SQLite")
    assert note.metadata == {"a": 1, "b": 2}


def test_an_edit_or_a_key_can_still_demote(memory):
    note = memory.save("Use Postgres", kind="decision", key="db")
    assert memory.save("Use Postgres", key="db", kind="reminder").expires_at
    assert memory.edit(note.id, ttl="1h").ttl == "1h"
    assert "expires in 1h" in told(memory)


def test_watching_an_open_question_does_not_make_it_expire(memory):
    memory.open_thread("Which database?")
    assert memory.open_thread("which database?", watch=True).expires_at is None


async def test_a_dialects_defaults_do_not_demote_a_repeated_item(memory):
    async with in_memory(memory, toolset=toolset("savecontext")) as call:
        await call("context_session_start", name="Morning", description="")
        await call("context_save", key="db", value="Postgres", category="decision", priority="high")
        await call("context_save", key="db", value="Postgres")
        (item,) = json.loads(await call("context_get", key="db"))["data"]["items"]
    assert (item["category"], item["priority"]) == ("decision", "high")


@pytest.mark.parametrize("nothing", ["", "\n", " \r\n\t", "\ufeff"])
@pytest.mark.parametrize("option", ["--description", "--details", "--metadata", "--append"])
def test_empty_standard_input_clears_nothing(cli, option, nothing):
    made = cli("issue create Pay --description Why --details How")
    before = cli(f"edit {made['id']} --metadata", '{"a": 1}')
    assert "Standard input is empty" in cli.fails(2, f"edit {made['id']} {option} -", stdin=nothing)
    assert cli(f"show {made['id']}").items() >= before.items()


def test_an_empty_file_is_refused(cli, repo):
    (repo / "empty.md").write_text("\n")
    assert "empty.md is empty" in cli.fails(2, "plan create Pay --from empty.md")


def test_only_edit_clears_a_note(cli):
    cli("""save Old --key k --rationale Why --tag db --ttl 7d --metadata '{"a": 1}'""")
    cli("save New --key k --rationale '' --ttl '' --metadata ''")
    cli("save --from -", stdin='{"key": "k", "body": "Newer", "tags": [], "rationale": " ", "metadata": {}}')
    note = cli("show k")
    assert [note[name] for name in ("rationale", "tags", "ttl", "metadata")] == ["Why", ["db"], "7d", {"a": 1}]
    assert cli("edit k --rationale ''")["rationale"] is None


def test_an_editor_left_empty_changes_nothing(cli, monkeypatch):
    monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-c", "import sys; open(sys.argv[1], 'w').write('\\n')"]))
    made = cli("issue create Pay --description Why")
    result = cli.run(f"edit {made['id']}", terminal=True)
    assert (result.code, cli(f"show {made['id']}")["description"]) == (0, "Why")


def test_closing_or_resuming_with_an_empty_text_keeps_the_earlier_one(memory):
    thread = memory.open_thread("Which database?")
    memory.close_thread(thread.id, "Postgres")
    assert memory.close_thread(thread.id, "").answer == "Postgres"
    memory.start_session("Morning", "Payments")
    sessions.pause(memory.space)
    assert memory.start_session("Morning", "").description == "Payments"


async def test_a_client_that_fills_every_blank_clears_nothing(memory):
    note = memory.save("Use Postgres", key="db", rationale="Why", what_failed="SQLite", tags=["a"])
    async with in_memory(memory) as call:
        await call("edit", ids=[note.id], priority="high", key="", rationale=" ", what_failed="", files=[])
        await call("save", body="Use Postgres 16", key="db", rationale=" ", tags=[], ttl="")
        kept = reread(memory, note)
        assert (kept.key, kept.rationale, kept.what_failed, kept.tags) == ("db", "Why", "SQLite", ["a"])
        await call("edit", ids=[note.id], rationale="")
    assert reread(memory, note).rationale is None


async def test_nor_does_it_in_a_dialect(memory):
    parent = memory.create_issue("Pay")
    child = memory.create_issue("Card", parent=parent.id)
    async with in_memory(memory, toolset=toolset("savecontext")) as call:
        await call("context_issue_update", id=child.id, issue_title="Card", details="How", parentId="", planId="")
    assert reread(memory, child).parent == parent.id
    async with in_memory(memory, toolset=toolset("devmcp")) as call:
        await call("context_save", category="decisions", key="db", value="Postgres", tags=["a"])
        await call("context_save", category="decisions", key="db", value="Postgres 16", tags=[], what_worked="")
    assert memory.notes()[0].tags == ["a"]


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("3m", 3), ("3 min", 3), ("3 Minutes", 3), ("120secs", 2), ("2H", 120), ("1.5 hours", 90), ("1 day", 1440),
        ("2 weeks", 14 * 1440), ("1mo", 30 * 1440), ("1 month", 30 * 1440), ("3MO", 90 * 1440), ("1 year", 365 * 1440),
    ],
)  # fmt: skip
def test_durations_are_read_alike_as_lifetimes_and_as_times_ago(text, minutes):
    assert time.parse_lifetime(text) == -time.parse_moment(text, 0) == minutes * time.MINUTE


@pytest.mark.parametrize("text", ["500ms", "1,5h", "1h30", "3 mon", "2 fortnights"])
def test_a_doubtful_duration_is_refused(text):
    with pytest.raises(BadInput, match="not a duration"):
        time.parse_duration(text)


@pytest.mark.parametrize(
    "command",
    ["save x --ttl 3M", "edit k --ttl '3 M'", "claim k --ttl 3M", "config set lifetimes.error 3M", "brief --since 3M"],
)
def test_a_capital_m_is_neither_months_nor_minutes(cli, command):
    cli("save Text --key k")
    assert "3mo or 3min" in cli.fails(2, command)


async def test_a_save_says_when_the_note_expires(cli, memory):
    assert "It expires in 90d, at 20" in cli.text("save Renew --ttl 3mo")
    assert "expires" not in cli.text("save Lasting")
    lines = '{"body": "A", "kind": "error"}\n{"body": "B", "ttl": "2h"}\n{"body": "C"}'
    assert "2 of the 3 notes will expire, the first in 2h" in cli.run("save --from -", stdin=lines).err
    async with in_memory(memory) as call:
        assert "It expires in 1d, at 2026-03-11 12:00." in await call("save", body="Soon gone", kind="scratch")


async def test_the_app_says_when_a_note_expires(memory):
    async with running(memory) as ui:
        await ui.type("sSoon gone", "tab", "s", "enter")
        assert "It expires in 1d" in ui.message
