import pytest

from contextui import BadInput, to_json
from contextui.core import notes
from contextui.store.database import Store
from contextui.transfer.formats.note_lines import read_drafts
from tests.support import Memory, make_repository


def test_lines_become_notes(memory, source):
    rows = [{"body": "Retry five times", "key": "retry", "tags": ["http"]}, {"body": "Why", "caused_by": "retry"}]
    first, second = (saved.note for saved in notes.save_drafts(memory.space, read_drafts(memory.space, source(*rows))))
    assert (first.key, first.tags, second.caused_by) == ("retry", ["http"], first.id)


@pytest.mark.parametrize("as_one_list", [False, True])
def test_printed_notes_can_be_saved_in_another_store(memory, source, tmp_path, as_one_list):
    cause = memory.save("Timeouts seen")
    options = {"key": "retry", "kind": "decision", "priority": "high", "ttl": "7d", "pinned": True, "tags": ["http"]}
    options |= {"what_failed": "Polling", "files": ["README:1"], "metadata": {"tries": 5}}
    printed = to_json(memory.save("Retry five times", caused_by=cause.id, **options))
    other = Memory(Store(tmp_path / "other-store"), make_repository(tmp_path / "other"))

    drafts = read_drafts(other.space, source({"items": [printed], "total": 1} if as_one_list else printed))

    copy = to_json(notes.save_drafts(other.space, drafts)[0].note)
    other.store.close()
    assert {name: copy[name] for name in options} == options
    assert copy["id"] != printed["id"]
    assert any(cause.id in notice for notice in other.take_notices())


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"body": "x", "tag": ["a"]}, "no field “tag”. Did you mean tags?"),
        ({"body": "x", "knd": None}, "no field “knd”. Did you mean kind?"),
        ({"body": "x", "title": "Would be lost"}, "first line of its body"),
        ({"key": "k"}, "needs a body"),
        ({"body": "x", "kind": "decison"}, "Did you mean decision?"),
        ({"body": 7}, "must be text"),
        ({"record": "issue", "title": "x"}, "only notes"),
        ({"items": [{"body": "x"}, "y"]}, "Item 2: A note must be a JSON object"),
    ],
)
def test_a_bad_note_is_refused_by_line(memory, source, row, message):
    with pytest.raises(BadInput) as refusal:
        read_drafts(memory.space, source({"body": "Fine"}, b"\n", row))
    assert "line 3: " in str(refusal.value)
    assert message in str(refusal.value)


def test_a_file_without_notes_is_refused(memory, source):
    with pytest.raises(BadInput, match="holds no notes"):
        read_drafts(memory.space, source(b"\n"))
