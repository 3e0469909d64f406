"""Checkpoint files, as the autodev protocol, gstack, people and contextui write them."""
