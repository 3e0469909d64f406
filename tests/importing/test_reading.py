import gzip
import io
import json

import pytest

from contextui import BadInput
from contextui.transfer import sources
from contextui.transfer.sources import open_source, read_text

ROWS = [{"body": "Café 種子 🌱"}, {"body": "one\u2028line\x85still"}]
CLEAN = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_read_alike(source, encoding, line_end):
    content = CLEAN.replace("\n", line_end).encode(encoding)
    assert list(source(content).json_lines()) == [(1, ROWS[0]), (2, ROWS[1])]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ('\n{"a": 1}\n  \n\t{"a": 2} ', [2, 4]),
        ('\ufeff{"a": 1}\n\ufeff{"a": 2}\n\x1a', [1, 2]),
        ('{\n  "a": 1\n}\n{\n  "a": 2\n}\n', [1, 4]),
        ('[\n  {"a": 1},\n\n  {"a": 2}\n]\n', [2, 4]),
    ],
)
def test_objects_keep_their_line_numbers_in_any_layout(source, content, lines):
    assert list(source(content.encode()).json_lines()) == [(lines[0], {"a": 1}), (lines[1], {"a": 2})]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"a": 1}\n{"a": "cut', "line 2: The JSON is cut off"),
        (b'{"a": 1}\n{"a": 2,\n', "line 2: The JSON is cut off"),
        (b'[\n{"a": 1},\n', "line 2: The JSON is cut off"),
        (b'{"a": 1}\n{"a": "\xc3', "line 2: The file ends in the middle of a character"),
        (b'{"a": 1\n{"a": 2}\n', "line 1: The JSON object is not complete"),
        (b'{"a": 1}\n{"a": oops}\n{"a": 3}\n', "line 2: This is not valid JSON at column 7"),
        (b'{"a": 1}\n<<<<<<< HEAD\n{"a": 2}\n=======\n{"a": 3}\n>>>>>>> topic\n', "line 2: This is a merge conflict"),
        (b'{\n<<<<<<< HEAD\n"a": 2\n', "line 2: This is a merge conflict"),
        (b"id,title\n1,Refunds\n", "line 1: Expected JSON Lines.*id,title"),
        (b'{"a": 1}\n42\n', "line 2: Expected JSON Lines"),
        (b'{"a": NaN}\n', "line 1: It holds NaN"),
        (b'{"a": 1}\n{"a": "caf\xe9"}\n', "line 2: The byte 0xE9 is not UTF-8"),
        (gzip.compress(b'{"a": 1}\n', mtime=0), "is a binary file"),
        (b"\0\0\0\x18ftypmp42", "is a binary file"),
        ('{"a": 1}\n{"a": 2}'.encode("utf-16")[:-1], "line 2: The file ends in the middle of a character"),
    ],
)
def test_a_bad_file_is_refused_by_line(source, content, message):
    with pytest.raises(BadInput, match=message):
        list(source(content).json_lines())


def test_text_loses_only_its_mark_and_carriage_returns(tmp_path):
    (tmp_path / "plan.md").write_bytes("- One\r\n\r\n=======\r\n".encode("utf-16"))
    assert read_text("plan.md") == "- One\n\n=======\n"


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("Café\r\n".encode("utf-8-sig"))))
    assert read_text("-") == "Café\n"


@pytest.mark.parametrize(
    ("path", "message"),
    [("absent.md", "There is no file absent.md"), (".", "is a folder"), ("", "is empty"), ("loop", "Cannot read loop")],
)
def test_what_is_no_readable_file_is_refused(tmp_path, path, message):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(BadInput, match=message):
        read_text(path)


def test_the_size_limit_holds_for_files_and_pipes(source, monkeypatch):
    monkeypatch.setattr(sources, "MAX_IMPORT_BYTES", 10)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"x" * 11)))
    assert source(b"x" * 10).text() == "x" * 10
    for too_big in (source(b"x" * 11), open_source("-")):
        with pytest.raises(BadInput, match="limit of 1 GB"):
            too_big.text()
