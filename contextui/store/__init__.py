"""The SQLite store: the schema, the journal, all queries, the search indexes, backups and recovery.

There are two ways to query, and both go through `Store.run`, `column`, `value` or `exists`. Build queries with the
Peewee models. Use SQL text only on paths that a benchmark times, where building a query costs more than running it, and
for statements that Peewee cannot express.

Terms used throughout: the *journal* is the log of *operations*, each of which is one action with a *change* for each
record that it wrote. A record's *uid* is internal, and its *handle* is the id that users see. An *instance* is one run
of an actor. A *current* note is not deleted, superseded, expired or hidden by a context branch. *Folded* text is
normalised so that case and spacing do not matter.
"""
