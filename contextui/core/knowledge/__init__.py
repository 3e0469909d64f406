"""Notes and threads: their keys and scopes, context branches, citations and use."""
