"""Starting, switching, ending and listing sessions."""

from contextui.core.sessions import current, delete, end, listing, pause, show, start, switch, update
from contextui.core.usage import session_read_first

__all__ = ["current", "delete", "end", "listing", "pause", "session_read_first", "show", "start", "switch", "update"]
