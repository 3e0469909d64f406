"""The field table: a class for each type of stored record, which declares its fields.

Cleaning, validation, search, merging, purging, Markdown sections and the front ends' options all come from here.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, cast

from contextui.model import fields as types
from contextui.model import vocabulary
from contextui.model.fields import Field, Links

Fields = dict[str, Any]
"""Stored names and JSON values, as the journal holds them. In a change, None removes the field."""
Quote = Sequence[str]
"""A record's uid and one of its versions."""

_PRIORITY_HELP = "How much it matters: critical, high, normal, low or lowest, or P0 to P4."
_METADATA_HELP = "A JSON object of your own."


class _Row(NamedTuple):
    n: int | None
    """Its row in the `record` table; None for a past or planned version."""
    uid: str
    project: str
    heads: str
    """Its version: the operations of its latest changes, joined by spaces."""
    fields: Fields
    """All that is stored, including fields that this version of contextui does not know."""


class StoredRecord(_Row):
    """A record at one point in its history. Creating one gives the subclass that its `record` field names."""

    record = Field[str](types.NAME, default="")
    handle = Field[str](types.NAME, default="")
    title = Field[str](types.LINE, default="")
    body = Field[str](types.TEXT, default="")
    kind = Field[str](types.NAME, default="")
    status = Field[str](types.STRING, default="")
    priority = Field[int](types.PRIORITY, default=vocabulary.NORMAL)
    metadata = Field[dict[str, Any] | None](types.JSON)
    tags = Links(types.NAME, stored_as="tag")
    comments = Links(types.COMMENT, stored_as="comment")
    actor = Field[str](types.NAME, default="system")
    session = Field[str | None](types.REFERENCE, targets=["session"])
    branch = Field[str | None](types.STRING)
    commit = Field[str | None](types.COMMIT)
    created_at = Field[int](types.TIME, default=0)
    updated_at = Field[int](types.TIME, default=0)
    touched_at = Field[int](types.TIME, default=0)
    """The time that lists are ordered by, and that lifetimes count from."""
    deleted_at = Field[int | None](types.TIME)
    gone = Field[str | None](types.REMOVAL)
    """Why a deleted record cannot be restored: it was `purged`, or its creation was undone (`unmade`)."""
    external_id = Field[str | None](types.NAME)
    imported_from = Field[str | None](types.STRING)
    imported_as = Field[str | None](types.STRING)

    def __new__(cls, n: int | None, uid: str, project: str, heads: str, fields: Fields) -> Self:
        subclass = cast("type[Self]", RECORD_TYPES.get(fields.get("record", ""), cls))
        return tuple.__new__(subclass, (n, uid, project, heads, fields))

    @classmethod
    def unsaved(cls, fields: Fields, uid: str = "", project: str = "") -> Self:
        """Return a record that has these fields and is in no store."""
        return cls(None, uid, project, "", fields)

    @classmethod
    def of(cls, record: "StoredRecord | None") -> Self:
        """Return a record that is known to be of this type, with this type."""
        assert isinstance(record, cls)
        return record

    @classmethod
    def among(cls, records: Iterable["StoredRecord"]) -> list[Self]:
        """Return those of the records that are of this type."""
        return [record for record in records if isinstance(record, cls)]

    @property
    def live(self) -> bool:
        return "deleted_at" not in self.fields

    def changed(self, change: Mapping[str, Any]) -> Self:
        """Return the record as it would be after a change."""
        return type(self)(self.n, self.uid, self.project, self.heads, merged(self.fields, change))

    def members(self, kind: str) -> Fields:
        """Return the targets and values of the links of one kind."""
        return types.links(self.fields, kind)


class StoredNote(StoredRecord):
    body = Field[str](types.TEXT, "The text, in Markdown.", default="", required=True)
    key = Field[str | None](
        types.IDENTIFIER,
        "A name for the note. Saving to it again updates the note.",
        agent_help="A name; saving to it again replaces the text",
    )
    kind = Field[str](types.CHOICE, "The kind of note.", default="note", required=True, choices=vocabulary.NOTE_KINDS)
    priority = Field[int](
        types.PRIORITY, _PRIORITY_HELP, default=vocabulary.NORMAL, agent_help="critical, high, normal or low"
    )
    rationale = Field[str | None](types.TEXT, "The reason for it.")
    what_worked = Field[str | None](types.TEXT, "What worked.", label="Worked", option="--worked")
    what_failed = Field[str | None](
        types.TEXT,
        "What was tried and failed, so that nobody retries it.",
        label="Failed",
        option="--failed",
        agent_help="What was tried or rejected, and why",
    )
    ttl = Field[int | None](
        types.LIFETIME,
        "A duration such as 7d, or never (default: by its kind).",
        label="Lifetime",
        agent_help="7d, never",
    )
    pinned = Field[bool](
        types.FLAG,
        "A pinned note never expires.",
        default=False,
        option="--pin/--unpin",
        agent_help="In every briefing",
    )
    source = Field[str | None](types.LINE, "Where it was learned.", advanced=True)
    channel = Field[str | None](types.IDENTIFIER, "A topic to file it under.", advanced=True)
    action_type = Field[str | None](
        types.CHOICE, "The type of work that led to it.", choices=vocabulary.ACTION_TYPES, advanced=True
    )
    metadata = Field[dict[str, Any] | None](types.JSON, _METADATA_HELP, advanced=True)
    namespace = Field[str | None](types.STRING)
    scope = Field[str | None](types.REFERENCE, targets=["session", "branch"])
    """The session or context branch that it is limited to."""
    superseded_by = Field[str | None](types.REFERENCE, targets=["note"])
    caused_by = Field[str | None](types.REFERENCE, targets=["note"])
    based_on = Field[Quote | None](types.QUOTE)
    """The project's note that this one, on a context branch, began as a copy of."""
    conflicts_with = Links(types.ANY, targets=["note"])
    distinct_from = Links(types.STRING, targets=["note"])
    """The look-alikes that someone dismissed, each with a mark of this note's text at the time."""
    overridden_by = Links(types.STRING, targets=["note"])
    """The notes that replace this imported ADR or a rule in this section, each with a mark of its words then."""
    replaces = Links(types.ANY)
    """The notes that this one, on a context branch, supersedes once the branch is merged."""
    cites = Links(types.CITATION)
    named_code = Field[dict[str, Any] | None](types.NAMED_CODE)
    """How to tell which identifiers in the text were in the repository. See `core/named_code.py`."""


class StoredThread(StoredRecord):
    title = Field[str](types.IDENTIFIER, "A question, or something to watch.", default="", required=True)
    kind = Field[str](
        types.CHOICE, "The kind of thread.", default="open", required=True, choices=vocabulary.THREAD_KINDS
    )
    answer = Field[str | None](types.TEXT, "The answer to it.")
    status = Field[str](types.CHOICE, default="", required=True, choices=["open", "closed", "archived"])


class StoredPlan(StoredRecord):
    title = Field[str](types.LINE, "The title.", default="", required=True)
    body = Field[str](types.TEXT, "The text, in Markdown.", default="")
    success_criteria = Field[str | None](types.TEXT, "How to tell that it is done.", option="--criteria")
    status = Field[str](types.CHOICE, "The status.", default="", required=True, choices=vocabulary.PLAN_STATUSES)
    approved_in = Field[str | None](types.ANY)
    """The agent's conversation in which a person approved it."""


class StoredIssue(StoredRecord):
    title = Field[str](types.LINE, "The title.", default="", required=True)
    description = Field[str | None](types.TEXT, "What is needed, and why.", stored_as="body")
    details = Field[str | None](types.TEXT, "How to go about it.")
    type = Field[str](
        types.CHOICE,
        "The type of issue.",
        default="task",
        stored_as="kind",
        required=True,
        choices=vocabulary.ISSUE_TYPES,
    )
    priority = Field[int](types.PRIORITY, _PRIORITY_HELP, default=vocabulary.NORMAL)
    status = Field[str](types.CHOICE, "The status.", default="", required=True, choices=vocabulary.ISSUE_STATUSES)
    assignee = Field[str | None](types.ACTOR, "Who should do it: a name, me or none.")
    deferred_until = Field[int | None](types.TIME, "Defer it until then.", option="--until")
    close_reason = Field[str | None](types.TEXT, "Why it was closed.", label="Closed", option="--reason")
    metadata = Field[dict[str, Any] | None](types.JSON, _METADATA_HELP)
    closed_at = Field[int | None](types.TIME)
    plan = Field[str | None](types.REFERENCE, targets=["plan"])
    parent = Field[str | None](types.REFERENCE, targets=["issue"])
    position = Field[float](types.POSITION, default=0)
    """Its place among its siblings."""
    blocked_by = Links(types.ANY, targets=["issue"])
    duplicate_of = Links(types.ANY)


class StoredCheckpoint(StoredRecord):
    name = Field[str](types.IDENTIFIER, "The name.", default="", stored_as="title", required=True)
    status = Field[str](types.LINE, "Where the work stands, such as in-progress.", default="")
    summary = Field[str | None](types.TEXT, "What was done.", stored_as="body")
    decisions = Field[str | None](types.TEXT, "What was decided.")
    remarks = Field[str | None](types.TEXT, "Anything else worth knowing.")
    remaining = Field[Sequence[str | Quote]](types.LINES_OR_QUOTES, default=(), targets=["issue", "thread"])
    # A section that nobody wrote is drafted from these notes.
    drafted_summary = Field[Sequence[Quote]](types.QUOTES, default=(), targets=["note"])
    drafted_decisions = Field[Sequence[Quote]](types.QUOTES, default=(), targets=["note"])
    drafted_remarks = Field[Sequence[Quote]](types.QUOTES, default=(), targets=["note"])
    parent = Field[str | None](types.REFERENCE, targets=["checkpoint"])
    """The checkpoint that it was split from."""
    previous = Field[str | None](types.REFERENCE, targets=["checkpoint"])
    note_set = Field[str | None](types.REFERENCE, targets=["note_set"])
    holds = Links(types.VERSION, targets=["note"])
    selection = Field[Sequence[str] | None](types.STRINGS)
    """The filters that chose its notes; None if they were picked one by one."""
    plans = Field[Sequence[str]](types.REFERENCES, default=())
    duration_seconds = Field[int | None](types.SECONDS)
    git = Field[dict[str, Any] | None](types.GIT_STATE)
    automatic = Field[bool](types.ANY, default=False)
    file = Field[str](types.ANY, default="")
    """The name of the file that it was imported from."""


class StoredNoteSet(StoredRecord):
    """The versions of the notes in one or more checkpoints, as the differences from an earlier set."""

    note_count = Field[int](types.COUNT, default=0, required=True)
    extends = Field[str | None](types.REFERENCE, targets=["note_set"])
    member = Links(types.VERSION, targets=["note"])


class StoredSession(StoredRecord):
    name = Field[str](types.IDENTIFIER, "The name.", default="", stored_as="title", required=True)
    description = Field[str | None](types.TEXT, "What the session is for.", stored_as="body")
    channel = Field[str | None](types.IDENTIFIER, "A topic to file it under.")
    status = Field[str](types.CHOICE, default="", required=True, choices=vocabulary.SESSION_STATUSES)
    attended_by = Links(types.ANY)


class StoredBranch(StoredRecord):
    name = Field[str](types.IDENTIFIER, "The name.", default="", stored_as="title", required=True)
    description = Field[str | None](types.TEXT, "What is being tried.", stored_as="body")
    status = Field[str](types.CHOICE, default="", required=True, choices=["active", "merged", "abandoned"])


class StoredProject(StoredRecord):
    name = Field[str](types.IDENTIFIER, "The name.", default="", stored_as="title", required=True)
    description = Field[str | None](types.TEXT, "What the project is.", stored_as="body")
    prefix = Field[str](types.PREFIX, "What its issue ids begin with.", default="", required=True)
    removed_at = Field[int | None](types.ANY)
    people = Links(types.ANY, stored_as="person")
    """The names of the users of the machines that share the project."""


RECORD_TYPES: dict[str, type[StoredRecord]] = {
    "note": StoredNote,
    "thread": StoredThread,
    "plan": StoredPlan,
    "issue": StoredIssue,
    "checkpoint": StoredCheckpoint,
    "note_set": StoredNoteSet,
    "session": StoredSession,
    "branch": StoredBranch,
    "project": StoredProject,
}


def merged(fields: Fields, change: Mapping[str, Any]) -> Fields:
    """Return a record's fields after a change."""
    return {name: value for name, value in {**fields, **change}.items() if value is not None}


def _declared_by(*classes: type) -> list[Field[Any]]:
    return [field for cls in classes for field in vars(cls).values() if isinstance(field, Field)]


FIELDS = {record: _declared_by(cls) for record, cls in RECORD_TYPES.items()}
"""The fields of each type of record, apart from those that all have."""
EDITABLE = {record: {field.name: field for field in fields if field.help} for record, fields in FIELDS.items()}
"""The fields that users can set on each type of record, by the names that users know."""
STORED: dict[str, Field[Any]] = {}
"""Every field by its stored name. Where several types share a name, the first declaration says how it is stored."""
for _field in _declared_by(StoredRecord, *RECORD_TYPES.values()):
    STORED.setdefault(_field.stored_as, _field)

SEARCHED_TEXTS = tuple(name for name, field in STORED.items() if field.type.searched)
MERGED_TEXTS = tuple(name for name, field in STORED.items() if field.type.merged)
EXTRA_NOTE_TEXTS = tuple(field for field in FIELDS["note"] if field.type is types.TEXT and field.name != "body")
"""The texts that a note can have besides its body."""
