"""Checkpoints: freezing notes, and splitting, restoring and resuming what was frozen."""
