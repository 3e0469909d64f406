"""Reads source files as tokens and symbols, so that drift can ignore formatting. It does no I/O."""
