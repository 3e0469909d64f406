"""Importing other tools' data, and exporting a project."""
