"""Transcript files that are still being written, moved, replaced or damaged."""

import json
import os
import shutil
from pathlib import Path
from random import Random

import pytest

from contextui import transcripts
from contextui.clock import SECOND
from contextui.transcripts import json_lines
from tests.transcripts.reader import Reader
from tests.transcripts.writers import CLIENTS

with_files = pytest.mark.parametrize("client", CLIENTS[:3])
PROMPTS = [("prompt", "One"), ("prompt", "Two"), ("prompt", "Three")]
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    1e999,
    10**400,
    "",
    " ",
    "\0",
    "\ud800",
    "/",
    "user",
    "Bash",
    [],
    {},
    [[]],
    [{}],
    {"": []},
]


def converse(chat):
    chat.injected("A briefing").prompt("Add refunds é🙂").plan("A form").output("Out").failure("make").edit("a.py")
    return chat.summary("So far").prompt("Yes").reply("Done").prompt("Yes").failure("make test").reply("Done")


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def line_with(chat, text):
    """Return the transcript up to the end of the last line that has a text, and the rest from its newline on."""
    data = chat.path.read_bytes()
    end = data.index(b"\n", data.rindex(text))
    return data[:end], data[end:]


@with_files
def test_reading_in_pieces_of_any_size_gives_the_same_turns(client, start, folder, reader):
    chat = converse(start(client))
    append(chat.path, b'{"cut": "off\n')
    data, expected, random = converse(chat).path.read_bytes(), reader.catch_up(), Random(1)
    for size in (60, 200, 400, 400, 1000, 1000, 4000, 4000):
        chat.path.write_bytes(b"")
        again = Reader(folder)
        while (written := chat.path.stat().st_size) < len(data):
            append(chat.path, data[written : written + random.randrange(1, size)])
            turns = again.catch_up()
        assert (turns, again.skipped) == (expected, 1)


@with_files
def test_a_last_line_is_read_once_it_is_whole_even_without_a_newline(client, start, reader):
    chat = start(client).prompt("One").reply("Fine").edit("last.py")
    data, _ = line_with(chat, b'"success"' if client == "gemini" else b"last.py")
    chat.path.write_bytes(data[:-1])
    assert len(reader.catch_up()) == 2
    append(chat.path, data[-1:])
    assert len(reader.catch_up()) == 3 and reader.skipped == 0


@with_files
@pytest.mark.parametrize("ending", [b"\n", b"", b"\0" * 50])
def test_a_line_that_was_cut_off_costs_only_itself(client, start, reader, ending):
    chat = start(client).prompt("One")
    append(chat.path, b'{"type":"user","message":{"content":[{"type":"text"},{"text":"Lo' + ending)
    reader.catch_up()
    chat.prompt("Two").prompt("Three")
    assert (reader.catch_up(), reader.skipped) == (PROMPTS, 1)


@with_files
def test_unknown_lines_are_counted_and_blank_ones_are_not(client, start, reader):
    chat = start(client).prompt("One")
    append(chat.path, b"\n \r\nnot JSON\n\xff\xfe\n[1]\n" + b'{"a":' * 100_000 + b"\n")
    chat.write({"type": "from-the-future"}, {"type": ["user"]}, {"type": "user", "message": 7}, {})
    chat.prompt("Two").prompt("Three")
    assert (reader.catch_up(), reader.skipped) == (PROMPTS, 8)


@with_files
def test_a_byte_order_mark_and_windows_line_endings_change_nothing(client, start, folder, reader):
    chat = converse(start(client))
    expected = reader.catch_up()
    chat.path.write_bytes(b"\xef\xbb\xbf" + chat.path.read_bytes().replace(b"\n", b"\r\n"))
    assert (Reader(folder).catch_up(), reader.catch_up(), reader.skipped) == (expected, expected, 0)


@with_files
def test_a_copy_or_a_move_adds_nothing(client, start, reader):
    chat = converse(start(client))
    expected = reader.catch_up()
    shutil.copy(chat.path, chat.path.with_stem("copy"))
    chat.path = chat.path.rename(chat.path.with_stem("moved"))
    chat.prompt("More")
    assert reader.catch_up() == [*expected, ("prompt", "More")]


@with_files
@pytest.mark.parametrize("length", [1, 50_000])
def test_a_file_that_was_replaced_is_read_from_its_start(client, start, reader, length):
    chat = start(client).prompt("One").output("x" * 10_000)
    reader.catch_up()
    start(client).prompt("Two").output("y" * length).prompt("Three").path.replace(chat.path)
    assert reader.catch_up() == PROMPTS


@with_files
def test_catching_up_reads_only_what_is_new(client, start, reader, monkeypatch):
    chat = start(client).prompt("One")
    for _ in range(50):
        chat.output("Some output")
    reader.catch_up()
    texts, parsed = [], json_lines.parsed
    monkeypatch.setattr(json_lines, "parsed", lambda text: texts.append(text) or parsed(text))
    chat.prompt("Two")
    assert reader.catch_up() == PROMPTS[:2] and 0 < len(texts) < 10


@pytest.mark.parametrize("client", CLIENTS)
def test_a_folder_a_pipe_or_a_broken_link_with_a_transcripts_name_is_passed_over(client, start, folder, reader):
    path = start(client).prompt("One").path
    path.with_stem("folder").mkdir()
    os.mkfifo(path.with_stem("pipe"))
    path.with_stem("link").symlink_to("nowhere")
    path.with_stem("empty").touch()
    assert reader.catch_up(everywhere=True) == PROMPTS[:1]
    sources = list(transcripts.find([folder], everywhere=True))
    path.unlink()
    os.mkfifo(path)
    assert [batch for source in sources for batch in transcripts.read(source, None)] == []


@pytest.mark.parametrize(
    ("timestamp", "seconds"),
    [
        ("2026-03-10T13:00:05+01:00", 5),
        ("2026-03-10 12:00:05", 5),
        (1773144005, 5),
        (1773144005000, 5),
        *((odd, 1) for odd in (None, "soon", "0001-01-01T00:00:00+01:00", "9999-12-31", 1e999, 0, [])),
    ],
)
def test_a_turn_with_no_plausible_time_has_that_of_the_line_before(start, reader, timestamp, seconds):
    chat = start("claude", at=1773144000 * SECOND).prompt("One")
    chat.line("user", "Two", timestamp=timestamp)
    reader.catch_up()
    assert [turn.at for turn in reader.turns.values()][1] == (1773144000 + seconds) * SECOND


@pytest.mark.parametrize("filler", ["\\", "\\\\n", '"', "é", "🙂\n", "x"])
def test_a_long_string_is_never_cut_inside_an_escape(tmp_path, filler):
    for shift in range(7):
        text = "a" * shift + filler * (1_100_000 // len(json.dumps(filler)[1:-1]))
        (tmp_path / "t").write_text(json.dumps({"text": text, "after": 1}) + "\n")
        with json_lines.opened(tmp_path / "t") as file:
            [[entry]] = [line.entries for line in json_lines.lines(file)]
        assert entry["after"] == 1 and entry["text"][:9000] == text[:9000] and entry["text"][-9000:] == text[-9000:]


def corrupted(value, random):
    """Return some JSON with one value somewhere in it replaced."""
    if not value or not isinstance(value, dict | list) or random.random() < 0.05:
        return random.choice(ODD_VALUES)
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = corrupted(value[key], random)
    return value


@with_files
def test_no_value_in_any_field_raises_or_gives_invalid_text(client, start, folder):
    chat, random = converse(start(client)), Random(1)
    lines = chat.path.read_text().splitlines()
    for _ in range(int(os.environ.get("FUZZ_EXAMPLES", "150"))):
        changed = [json.dumps(corrupted(json.loads(line), random)) if random.random() < 0.5 else line for line in lines]
        chat.path.write_text("")
        reader = Reader(folder)
        for half in (changed[: len(lines) // 2], changed[len(lines) // 2 :]):
            append(chat.path, "\n".join([*half, ""]).encode())
            reader.catch_up()
        for source in transcripts.find([folder], everywhere=True):
            assert Path(transcripts.folder_of(source) or "/").resolve().is_absolute()
        for (conversation, _), turn in reader.turns.items():
            assert b"\0" not in (conversation + turn.key + turn.text).encode() and 0 < turn.at < 2**63
