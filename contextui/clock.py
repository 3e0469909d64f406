"""Parsing and formatting times. A duration is in microseconds, and a moment is in microseconds since 1970."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from contextui.errors import BadInput
from contextui.text import quoted

Clock = Callable[[], int]

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NEVER = 0
"""The lifetime of a record that does not expire."""

_UNITS = {"y": 365 * DAY, "w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_UNIT_NAMES = {
    name: length
    for names, length in (
        ("y yr yrs year years", _UNITS["y"]),
        ("mo mos month months", 30 * DAY),
        ("w wk wks week weeks", _UNITS["w"]),
        ("d day days", DAY),
        ("h hr hrs hour hours", HOUR),
        ("m min mins minute minutes", MINUTE),
        ("s sec secs second seconds", SECOND),
    )
    for name in names.split()
}
_DURATION = r"([0-9]{1,12}(?:\.[0-9]+)?) *([A-Za-z]+)"
_LONGEST = 100 * _UNITS["y"]
_STORED_YEARS = range(1970, 9000)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def system_clock() -> int:
    return time.time_ns() // 1000


def to_datetime(moment: int) -> datetime:
    return _EPOCH + timedelta(microseconds=moment)


def to_moment(when: datetime) -> int:
    """Convert a datetime to a moment. One without a time zone is taken as local."""
    return (when.astimezone(UTC) - _EPOCH) // timedelta(microseconds=1)


def parse_duration(text: str) -> int:
    """Parse a number and a unit, such as `90s`, `3mo` or `2 weeks`. A month is 30 days."""
    match = re.fullmatch(_DURATION, text.strip())
    if match and match[2] == "M":
        raise BadInput(f"{quoted(text)} could mean months or minutes. Write {match[1]}mo or {match[1]}min.")
    duration = round(float(match[1]) * _UNIT_NAMES.get(match[2].lower(), 0)) if match else 0
    if not 0 < duration <= _LONGEST:
        raise BadInput(f"{quoted(text)} is not a duration. Write one such as 90s, 30m, 2h, 7d, 4w or 3mo, up to 100y.")
    return duration


@lru_cache
def parse_lifetime(text: str) -> int:
    return NEVER if text.strip().lower() == "never" else parse_duration(text)


def parse_moment(text: str, now: int) -> int:
    """Parse a past time: `today`, `yesterday`, a duration ago or an ISO date, all in local time."""
    days_back = {"today": 0, "yesterday": 1}.get(text.lower())
    if days_back is not None:
        day = local_date(now) - timedelta(days=days_back)
        return to_moment(datetime.combine(day, datetime.min.time()))
    if re.fullmatch(_DURATION, text.strip()):
        return now - parse_duration(text)
    try:
        return to_moment(datetime.fromisoformat(text))
    except (ValueError, OverflowError, OSError):
        raise BadInput(f"{quoted(text)} is not a time. Write today, yesterday, 2h, 7d or 2026-03-01.") from None


def parse_future(text: str, now: int) -> int:
    """Parse a future time: `tomorrow`, a duration from now, or an ISO date or time. A day starts at local midnight."""
    if text.lower() == "tomorrow":
        text = (local_date(now) + timedelta(days=1)).isoformat()
    if re.fullmatch(_DURATION, text):
        return now + parse_duration(text)
    with suppress(ValueError, OverflowError, OSError):
        if (when := datetime.fromisoformat(text.upper())).year in _STORED_YEARS:
            return to_moment(when)
    raise BadInput(f"{quoted(text)} is not a date. Write one such as 2027-03-01, tomorrow, or 2w for in two weeks.")


def local_date(moment: int) -> date:
    return to_datetime(moment).astimezone().date()


def local_time(when: datetime) -> str:
    return when.astimezone().strftime("%Y-%m-%d %H:%M")


def expiry(moment: int, now: int) -> str:
    """Return when something expires, such as `in 3d, at 2027-03-01 09:00`."""
    return f"in {rough_duration(moment - now)}, at {local_time(to_datetime(moment))}"


def exact_lifetime(lifetime: int) -> str:
    """Format a lifetime so that `parse_lifetime` gives the same value back."""
    if lifetime == NEVER:
        return "never"
    unit = next((unit for unit in "dhm" if lifetime % _UNITS[unit] == 0), "s")
    return f"{lifetime / _UNITS[unit]:f}".rstrip("0").rstrip(".") + unit


def rough_duration(duration: int) -> str:
    """Format a duration in its largest unit, rounded down, such as `3h`."""
    unit = next((unit for unit in "ydhm" if duration >= _UNITS[unit]), "s")
    return f"{max(duration, 0) // _UNITS[unit]}{unit}"


def age(when: datetime, now: int) -> str:
    elapsed = now - to_moment(when)
    return "now" if elapsed < MINUTE else rough_duration(elapsed)


def ago(when: datetime, now: int) -> str:
    """Return an age for use in a sentence, such as `3h ago` or `just now`."""
    return "just now" if (elapsed := age(when, now)) == "now" else f"{elapsed} ago"
