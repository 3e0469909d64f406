"""The tables. Models are bound to no database: a `Store` runs each query against its own."""

import json
from collections.abc import Iterable

from peewee import SQL, AutoField, BlobField, CompositeKey, FloatField, IntegerField, Model, Node, TextField


class Operation(Model):
    """One action by one actor."""

    n = AutoField()  # The order of arrival in this store. It never leaves the store.
    uid = TextField()
    project = TextField()
    replica = TextField()
    sequence = IntegerField()
    clock = IntegerField()
    at = IntegerField()
    actor = TextField()
    instance = TextField()
    session = TextField(null=True)
    branch = TextField(null=True)
    commit = TextField(null=True)
    verb = TextField()
    reverts = TextField(null=True)
    origin = TextField()  # The project's uid in the store that made the operation.
    format = IntegerField()
    batch = TextField(null=True)  # Shared by one action's operations in several projects. It never leaves the store.


class Change(Model):
    """What one operation did to one record."""

    n = AutoField()
    operation = TextField()
    record = TextField()
    clock = IntegerField()
    replaces = TextField()  # The record's heads before this change.
    fields = TextField()


class Record(Model):
    """The present state of a record of any sort. Fields that no query needs are JSON in `extra`."""

    n = AutoField()
    uid = TextField()
    project = TextField()
    heads = TextField()  # The operations of the changes that nothing has replaced, joined by spaces.
    name = TextField(null=True)  # The folded key or title.
    digest = TextField(null=True)  # A hash of a note's folded body.
    dead_end = TextField(null=True)  # The start of what a note says was tried and failed.
    record = TextField()
    handle = TextField(null=True)
    external_id = TextField(null=True)
    key = TextField(null=True)
    namespace = TextField(null=True)
    scope = TextField(null=True)
    kind = TextField(null=True)
    status = TextField(null=True)
    priority = IntegerField(null=True)
    pinned = IntegerField(null=True)
    ttl = IntegerField(null=True)
    parent = TextField(null=True)
    plan = TextField(null=True)
    position = FloatField(null=True)
    superseded_by = TextField(null=True)
    caused_by = TextField(null=True)
    actor = TextField(null=True)
    session = TextField(null=True)
    branch = TextField(null=True)
    commit = TextField(null=True)
    created_at = IntegerField(null=True)
    updated_at = IntegerField(null=True)
    touched_at = IntegerField(null=True)  # What lists are ordered by, and lifetimes and decay count from.
    deleted_at = IntegerField(null=True)
    gone = TextField(null=True)  # Why a deleted record cannot be revived: `purged` or `unmade`.
    title = TextField(null=True)
    extra = TextField(null=True)
    body = TextField(null=True)


class Link(Model):
    """A field named `kind:target`: a tag, a cited file, a link to a record, a note in a checkpoint."""

    source = TextField()
    kind = TextField()
    target = TextField()
    value = TextField()

    class Meta:
        primary_key = CompositeKey("source", "kind", "target")


class Claim(Model):
    """A lease on an issue, whose uid is the subject, or on free text. Not journaled."""

    project = TextField()
    subject = TextField()
    text = TextField(null=True)
    actor = TextField()
    instance = TextField()
    ttl = IntegerField()
    expires_at = IntegerField()

    class Meta:
        primary_key = CompositeKey("project", "subject")


class Drift(Model):
    """The last verdict on a citation in a worktree: a cache, whose columns `Verdict` explains. Not journaled."""

    note = TextField()
    citation = TextField()
    worktree = TextField()
    basis = TextField()  # The citation's value when it was judged.
    path = TextField()
    first = IntegerField(null=True)
    last = IntegerField(null=True)
    change = TextField(null=True)
    watched = TextField()
    stamp = TextField()

    class Meta:
        primary_key = CompositeKey("note", "citation", "worktree")


class Original(Model):
    """A cited file as it was, masked and compressed, for diffs. Not journaled."""

    blob = TextField(primary_key=True)
    text = BlobField()


class Use(Model):
    """How often a note has been shown, when last, and how many notes name it as their cause. Not journaled."""

    note = TextField(primary_key=True)
    home = TextField()  # The note's project.
    reads = IntegerField()
    read_at = IntegerField()
    dependents = IntegerField()  # Triggers keep it.


class Reader(Model):
    """When an actor last consulted a project's memory. Not journaled."""

    attendance = TextField(primary_key=True)
    read_at = IntegerField()


class Stretch(Model):
    """A session or an agent's run that has written, and whether it had read memory by then. Not journaled."""

    project = TextField()
    name = TextField()  # The session's uid, or the agent's instance.
    read_first = IntegerField()
    began_at = IntegerField()

    class Meta:
        primary_key = CompositeKey("project", "name")


class Summary(Model):
    """What a model wrote about a note. Not journaled."""

    note = TextField(primary_key=True)
    model = TextField()
    version = TextField()  # The note's heads when this was last known to be current.
    basis = TextField()  # A hash of the text that the model was given.
    text = TextField(null=True)  # None if the reply was unusable.
    tags = TextField()


class Mend(Model):
    """A field that the tables do not have as the journal says, since that would break a rule. Derived."""

    project = TextField()
    record = TextField()
    field = TextField()
    value = TextField()  # The journal's, as JSON.

    class Meta:
        primary_key = CompositeKey("record", "field")


class Clash(Model):
    """A change to a text that lost to one made at the same time elsewhere. Derived."""

    record = TextField()
    field = TextField()
    loser = TextField()

    class Meta:
        primary_key = CompositeKey("record", "field", "loser")


class SetAside(Model):
    """An operation that is kept but not applied, since it cannot be taken in or its import was undone."""

    n = AutoField()
    project = TextField()
    operation = TextField()
    undo = TextField(null=True)  # The operation that undid its import.
    reason = TextField(null=True)  # Why it was refused, or why only some of its changes are here.
    line = TextField()  # As it would be exported.

    class Meta:
        table_name = "set_aside"


class Alias(Model):
    """The uid under which a project keeps a record that another project of this store has too."""

    project = TextField()
    shared = TextField()
    local = TextField()

    class Meta:
        primary_key = CompositeKey("project", "shared")


class Folder(Model):
    """A folder of this machine that belongs to a project. Not journaled."""

    path = TextField(null=True)  # None once another folder has taken the path: the token may turn up elsewhere.
    token = TextField(null=True)
    project = TextField()

    class Meta:
        primary_key = False


class Local(Model):
    """What this copy of the store remembers for itself. Not journaled."""

    name = TextField(primary_key=True)
    value = TextField()


def each(values: Iterable[object]) -> Node:
    """The right side of an IN, for any number of values at the price of one parameter."""
    return SQL("(SELECT value FROM json_each(?))", [json.dumps(list(values))])


def literal(value: str | int) -> Node:
    """Write a constant into the SQL text. SQLite picks a partial index by literals, not by parameters."""
    return SQL(str(value) if isinstance(value, int) else "'{}'".format(value.replace("'", "''")))
