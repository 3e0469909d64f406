"""What holds for the transcripts of all four clients."""

import tracemalloc
from pathlib import Path

import pytest

from contextui import transcripts
from contextui.clock import SECOND
from tests.transcripts.writers import CLIENTS

pytestmark = pytest.mark.parametrize("client", CLIENTS)


def test_a_conversation_is_read_without_output_or_injected_text(client, start, reader, folder):
    chat = start(client, id="one", branch="refunds")
    chat.injected("A briefing").prompt("Add refunds").plan("Add a form").output("Some output").failure("make test")
    chat.edit("src/form.py").summary("The form is done").reply("It works")
    assert reader.catch_up() == [
        ("prompt", "Add refunds"),
        ("plan", "Add a form" if client in ("claude-code", "codex") else "- [ ] Add a form"),
        ("failure", "make test"),
        ("edit", str(folder / "src/form.py")),
        ("summary", "The form is done"),
        ("reply", "It works"),
    ]
    [source], [batch] = transcripts.find([folder], everywhere=False), reader.last_batches.values()
    assert (source.client, transcripts.folder_of(source)) == (client, str(folder))
    assert transcripts.refreshed(client, source.place).stamp == source.stamp
    assert (batch.conversation, batch.skipped_lines) == ("one", 0)
    assert batch.branch == ("refunds" if client in ("claude-code", "codex") else None)
    assert 0 <= chat.at - batch.turns[-1].at < SECOND and 0 <= chat.at - source.changed_at < SECOND


def test_reading_goes_on_from_the_cursor_which_has_no_text(client, start, reader):
    chat = start(client, branch="hunter2").prompt("hunter2").failure("echo hunter2").edit("hunter2").reply("First")
    reader.catch_up()
    chat.prompt("hunter2 again")
    assert reader.catch_up()[-1] == ("prompt", "hunter2 again")
    [batch] = reader.last_batches.values()
    assert {turn.text for turn in batch.turns} <= {"First", "hunter2 again"}
    assert batch.branch == ("hunter2" if client in ("claude-code", "codex") else None)
    assert "hunter2" not in batch.cursor + str(list(reader.turns))


def test_the_same_words_typed_twice_are_two_turns(client, start, reader):
    start(client).prompt("Yes").reply("Done").prompt("Yes").reply("Done")
    assert reader.catch_up() == [("prompt", "Yes"), ("reply", "Done")] * 2


def test_a_subagent_adds_only_its_edits_and_failures_to_its_parent(client, start, reader, folder):
    chat = start(client, id="parent").prompt("Get help")
    chat.subagent().prompt("A task").plan("A step").edit("a.py").failure("make").summary("So far").reply("A report")
    assert sorted(reader.catch_up()) == [("edit", str(folder / "a.py")), ("failure", "make"), ("prompt", "Get help")]
    assert reader.conversations == {"parent"}


def test_a_subfolder_is_found_and_another_project_is_told_apart(client, start, folder):
    places = [folder, folder / "src" / "é 🙂", folder.with_name("shop-two"), folder.with_name("other")]
    for place in places:
        start(client, folder=place).prompt("Hello")

    def found(everywhere):
        return {Path(transcripts.folder_of(one)) for one in transcripts.find([folder], everywhere=everywhere)}

    assert found(everywhere=True) == set(places)
    assert found(everywhere=False) >= set(places[:2])
    assert client == "codex" or places[-1] not in found(everywhere=False)


def test_a_clients_variable_moves_its_home(client, start, reader, tmp_path, monkeypatch):
    start(client, home=tmp_path / "elsewhere").prompt("Hello")
    assert transcripts.homes() == {} and reader.catch_up() == []
    variable, value = {
        "claude-code": ("CLAUDE_CONFIG_DIR", ".claude"),
        "codex": ("CODEX_HOME", ".codex"),
        "gemini": ("GEMINI_CLI_HOME", ""),
        "opencode": ("XDG_DATA_HOME", ".local/share"),
    }[client]
    monkeypatch.setenv(variable, str(tmp_path / "elsewhere" / value))
    assert list(transcripts.homes()) == [client] and reader.catch_up() == [("prompt", "Hello")]


def test_text_is_made_valid(client, start, reader):
    start(client).prompt("a\0b \ud83d c\r\nd 🙂")
    assert reader.catch_up() == [("prompt", "ab ? c\nd 🙂")]


def test_a_20_mb_line_keeps_both_ends_of_a_prompt_and_the_status_of_a_command(client, start, reader):
    filler = ('say "é🙂" \\ ' + "x" * 2000 + "\n") * 10_000
    start(client).prompt(f"Start {filler} end").failure("make", output=filler).reply("After")
    tracemalloc.start()
    prompt, *rest = reader.catch_up()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert prompt[1].startswith(f"Start {filler[:50_000]}") and prompt[1].endswith(f"{filler[-50_000:]} end")
    assert rest == [("failure", "make"), ("reply", "After")] and reader.skipped == 0
    assert peak < (80 if client == "opencode" else 15) << 20


def test_a_long_transcript_comes_in_batches_that_can_each_be_the_last(client, start, folder):
    with start(client).at_once() as chat:
        for number in range(20):
            chat.prompt(f"Step {number}").output("x" * 100_000)
    [source] = transcripts.find([folder], everywhere=False)
    first, *rest = transcripts.read(source, None)
    resumed = [turn for batch in transcripts.read(source, first.cursor) for turn in batch.turns]
    assert len(rest) >= 2
    assert [turn.text for turn in first.turns + resumed] == [f"Step {number}" for number in range(20)]


def test_a_transcript_that_is_gone_gives_nothing(client, start, folder):
    chat = start(client).prompt("Hello")
    [source] = transcripts.find([folder], everywhere=False)
    chat.path.unlink()
    assert transcripts.refreshed(client, source.place) is None
    assert list(transcripts.read(source, None)) == [] and not chat.path.exists()
