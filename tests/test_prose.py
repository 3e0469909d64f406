import pytest

from contextui import markdown


@pytest.mark.parametrize(
    ("body", "dead_end"),
    [
        ("Tried polling, but it didn't work.\n\nMore.", "polling, but it didn't work."),
        ("We tried a lock. It deadlocks under load", "a lock. It deadlocks under load"),
        ("Tried resending failed webhooks, and it works", ""),
        ("Tried uv; it failed at first but works now", ""),
        ("Retried jobs do not work twice", ""),
    ],
)
def test_an_attempt_is_a_dead_end_if_it_is_said_to_have_failed(body, dead_end):
    assert markdown.dead_end({"body": body}) == dead_end


def test_abridging_keeps_whole_lines_of_both_ends():
    lines = [f"Line {number} of it" for number in range(100)]
    kept = markdown.abridged("\n".join(lines), 200)
    assert len(kept) <= 200
    assert {lines[0], lines[-1]} < set(kept.split("\n")) <= {*lines, "[…]"}
    assert len(markdown.abridged("x" * 1000, 200)) == 199
