"""From a format's records to one action: cleaning them, planning what is new, and writing it."""
