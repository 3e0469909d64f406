"""Connecting agent clients (`init`), and checking and repairing the installation (`doctor`)."""
