"""The project's past: an index of its conversations with agents and of its commits, and what is drawn from it."""
