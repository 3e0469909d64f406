"""Connecting coding agents: what goes into their settings, and taking it out again."""
