"""Widgets that know nothing of records."""
