from datetime import UTC, datetime

import pytest

from contextui import BadInput, clock

NOON = clock.to_moment(datetime(2026, 3, 10, 12, tzinfo=UTC))


@pytest.mark.parametrize("lifetime", ["never", "90s", "30m", "36h", "7d"])
def test_a_lifetime_reads_back_as_it_was_written(lifetime):
    assert clock.exact_lifetime(clock.parse_lifetime(lifetime)) == lifetime


@pytest.mark.parametrize("text", ["", "7", "-1d", "0s", "101y", "soon", "1e9d"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(BadInput, match="not a duration"):
        clock.parse_duration(text)


@pytest.mark.parametrize(
    ("text", "hours_ago"),
    [("today", 12), ("Yesterday", 36), ("2h", 2), ("1D", 24), ("2026-03-10", 12), ("2026-03-10T13:00+02:00", 1)],
)
def test_moments(text, hours_ago):
    assert clock.parse_moment(text, NOON) == NOON - hours_ago * clock.HOUR


@pytest.mark.parametrize("text", ["", "d", "monday", "2026-13-01", "0001-01-01T00:00+05:00"])
def test_what_is_no_moment_is_refused(text):
    with pytest.raises(BadInput, match="not a time"):
        clock.parse_moment(text, NOON)


def test_ages_are_rounded_down_to_their_largest_unit():
    ages = [clock.age(clock.to_datetime(NOON - ago), NOON) for ago in (-5, 90 * clock.MINUTE, 9 * clock.DAY)]
    assert ages == ["now", "1h", "9d"]
