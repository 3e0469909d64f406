"""Times as other tools write them."""

from datetime import UTC, datetime

from contextui.clock import to_moment

YEARS = range(1971, 9000)
"""Outside these, a time is a placeholder or a mistake."""


def parsed(written: object) -> datetime | None:
    """An ISO 8601 time, with a zone only if it has one."""
    try:
        when = datetime.fromisoformat(written.strip().upper()) if isinstance(written, str) else None
    except ValueError:
        return None
    return when if when and when.year in YEARS else None


def moment(written: object) -> int | None:
    """Without a zone, it is in UTC."""
    return to_moment(when if when.tzinfo else when.replace(tzinfo=UTC)) if (when := parsed(written)) else None
