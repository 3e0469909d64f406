"""A project's memory, for its developers and their coding agents."""
