"""The SQLite store: its tables, its journal and its word index."""
