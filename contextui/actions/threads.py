"""Opening, closing and listing threads."""

from contextui.core.threads import DECAYED, archive, close, counts, listing, open_thread, restore

__all__ = ["DECAYED", "archive", "close", "counts", "listing", "open_thread", "restore"]
