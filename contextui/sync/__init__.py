"""Exchanging a project's operations with remotes."""
