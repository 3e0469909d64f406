import pytest

from contextui import BadInput, to_json
from contextui.actions import notes
from contextui.store.database import Store
from tests.support import Memory, make_repository


def save_from(memory, path):
    """Save the notes in a file, as `contextui save --from` does, and return them."""
    return [saved.note for saved in notes.save_from_file(memory.space, str(path), with_notes=True).saved]


def test_lines_become_notes(memory, write):
    rows = [{"body": "Retry five times", "key": "retry", "tags": ["http"]}, {"body": "Why", "caused_by": "retry"}]
    first, second = save_from(memory, write(*rows))
    assert (first.key, first.tags, second.caused_by) == ("retry", ["http"], first.id)


@pytest.mark.parametrize("as_one_list", [False, True])
def test_printed_notes_can_be_saved_in_another_store(memory, write, tmp_path, as_one_list):
    cause = memory.save("Timeouts seen")
    options = {"key": "retry", "kind": "decision", "priority": "high", "ttl": "7d", "pinned": True, "tags": ["http"]}
    options |= {"what_failed": "Polling", "files": ["README:1"], "metadata": {"tries": 5}}
    printed = to_json(memory.save("Retry five times", caused_by=cause.id, **options))
    other = Memory(Store(tmp_path / "other-store"), make_repository(tmp_path / "other"))

    (saved,) = save_from(other, write({"items": [printed], "total": 1} if as_one_list else printed))

    copy = to_json(saved)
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
def test_a_bad_note_is_refused_by_line(memory, write, row, message):
    with pytest.raises(BadInput) as refusal:
        save_from(memory, write({"body": "Fine"}, b"\n", row))
    assert "line 3: " in str(refusal.value)
    assert message in str(refusal.value)


def test_a_file_without_notes_is_refused(memory, write):
    with pytest.raises(BadInput, match="holds no notes"):
        save_from(memory, write(b"\n"))
