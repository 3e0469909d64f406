"""The SQLite store: the schema, the journal, all queries, the search indexes, backups and recovery.

There are two ways to query, and both go through `Store.run`, `column`, `value` or `exists`. Build queries with the
Peewee models. Use SQL text only on paths that a benchmark times, where building a query costs more than running it,
and for what Peewee cannot express.
"""
