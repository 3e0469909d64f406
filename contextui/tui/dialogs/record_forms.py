"""The forms that create and edit each type of record."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from contextui.actions import branches, checkpoints, issues, notes, plans, projects, records, threads
from contextui.actions.workspace import Workspace
from contextui.model import vocabulary as words
from contextui.model.items import Checkpoint, Issue, Item, Note, Plan, Project, Thread
from contextui.model.records import EDITABLE
from contextui.text import counted, quoted
from contextui.tui.dialogs.form import Form, FormValues
from contextui.tui.widgets.fields import Field

Then = Callable[[Item], object]
"""A callback that is given the record after the form has saved it."""


def _hint(help: str) -> str:
    """Turn a field's help into a placeholder. A remark in brackets is dropped, since it would not fit."""
    text = help.partition(" (")[0].rstrip(".")
    return text[0].lower() + text[1:]


REMAINING = Field("remaining", hint="Remaining work, an item a line. Drafted from the plans if empty.", is_long=True)
_BODY_HINT = "What should be remembered? In Markdown; the first line is its lead. To cite code, name it: app.py::main"
_TAGS = Field("tags")
_PRIORITY = Field("priority", "normal", options=words.PRIORITIES)
_NOTE_FIELDS_SET_ELSEWHERE = ("body", "kind", "key", "priority", "pinned")
_FIELDS = {
    "note": [
        Field("body", hint=_BODY_HINT, is_long=True),
        Field("kind", "note", options=words.NOTE_KINDS),
        Field("key", hint="optional; a name to update it by"),
        _TAGS,
        _PRIORITY,
        *(
            Field(field.name, label=field.label, hint=_hint(field.help), options=list(field.choices))
            for field in EDITABLE["note"].values()
            if not field.advanced and field.name not in _NOTE_FIELDS_SET_ELSEWHERE
        ),
    ],
    "thread": [
        Field("title", label="Subject", hint="a question, or something to watch"),
        Field("kind", "open", options=words.THREAD_KINDS),
    ],
    "plan": [
        Field("title"),
        Field("body", hint="Markdown. In a new plan, a nested list becomes its steps.", is_long=True),
        Field("success_criteria", label="Success", hint="how to tell that it is done"),
        Field("status", "active", options=words.PLAN_STATUSES),
    ],
    "issue": [
        Field("title"),
        Field("description", hint="What, and why. Markdown.", is_long=True),
        Field("type", "task", options=words.ISSUE_TYPES),
        _PRIORITY,
        _TAGS,
        Field("details", hint="how to go about it"),
    ],
    "checkpoint": [Field("name"), Field("status", hint="in-progress")],
}


def new_note(
    space: Workspace, then: Then, *, supersedes: Sequence[Note] = (), body: str = "", files: Sequence[str] | None = None
) -> Form[Item]:
    """Return the form for a new note. With `supersedes`, it starts with the kind and tags of the first old note."""

    def work(space: Workspace, entered: FormValues) -> Item:
        given: dict[str, Any] = {"body": "", **entered.changed, "supersedes": [note.uid for note in supersedes]}
        saved = notes.save(space, files=files, **given)
        for sentence in saved.expiry:
            space.notices.add(sentence)
        return saved.note

    heading = f"New note, superseding {', '.join(note.id for note in supersedes)}" if supersedes else "New note"
    possible = {"branch": branches.current(space), "project": True, "session": space.session()}
    places = [place for place, is_possible in possible.items() if is_possible]
    scope = [Field("scope", places[0], options=places)] if len(places) > 1 else []
    draft = {"kind": supersedes[0].kind, "tags": ", ".join(supersedes[0].tags)} if supersedes else {}
    draft |= {"body": body} if body else {}
    return Form(heading, _FIELDS["note"] + scope, work, then, draft=draft, templates=words.TEMPLATES)


def new_thread(then: Then) -> Form[Thread]:
    return Form(
        "New thread",
        _FIELDS["thread"],
        lambda space, entered: threads.open_thread(space, entered["title"], watch=entered["kind"] == "watch"),
        then,
    )


def close_threads(uids: Sequence[str], then: Callable[[object], object]) -> Form[list[Thread]]:
    return Form(
        f"Close {counted(len(uids), 'thread')}",
        [Field("answer", hint="optional")],
        lambda space, entered: threads.close(space, uids, entered["answer"] or None),
        then,
    )


def new_plan(then: Then) -> Form[Plan]:
    title, *rest = _FIELDS["plan"]
    fields = [title._replace(enter_advances=True), *rest]
    return Form("New plan", fields, lambda space, entered: plans.create(space, **entered, advise=False), then)


def new_issue(heading: str, then: Then, **place: Any) -> Form[Issue]:
    return Form(heading, _FIELDS["issue"], lambda space, entered: issues.create_issue(space, **entered, **place), then)


def defer_issues(uids: Sequence[str], then: Callable[[object], object]) -> Form[list[Issue]]:
    return Form(
        f"Defer {counted(len(uids), 'issue')}",
        [Field("until", hint="optional; tomorrow, 2w or 2027-03-01")],
        lambda space, entered: issues.set_status(space, uids, "deferred", until=entered["until"]),
        then,
    )


def new_checkpoint(space: Workspace, then: Then, *, marked: Sequence[str], filter: str) -> Form[Checkpoint]:
    """Return the form for a checkpoint of the marked notes, or else of those that match the filter."""

    def work(space: Workspace, entered: FormValues) -> Checkpoint:
        lines = entered.pop("remaining").splitlines()
        return checkpoints.create_checkpoint(space, **entered, remaining=lines, notes=marked, filter=filter)

    sections = [
        Field("summary", hint="drafted from the notes if empty"),
        REMAINING,
    ]
    if marked:
        scope = counted(len(marked), "marked note")
    elif filter:
        scope = f"the notes matching {quoted(filter)}"
    else:
        scope = "this session's notes" if space.session() else "all notes"
    return Form(f"Checkpoint of {scope}", _FIELDS["checkpoint"] + sections, work, then)


def edit(item: Item, draft: Mapping[str, str] | None = None) -> Form[Item | None]:
    """Return the form that edits a record. Overwriting someone else's concurrent edit takes a second submit."""

    def work(space: Workspace, entered: FormValues) -> Item | None:
        based_on = None if entered.is_retry else item
        return records.edit(space, [item.uid], entered.changed, based_on=based_on)[0] if entered.changed else None

    fields = _FIELDS[item.record] + ([Field("answer", is_long=True)] if isinstance(item, Thread) else [])
    return Form(f"Edit {item.record} {item.id}", _filled(fields, item), work, draft=draft)


def tag(items: Sequence[Item], then: Callable[[object], object], note: str) -> Form[object]:
    """Return the form that tags records. It starts with the tags that they all share, and keeps their other tags."""
    common = [tag for tag in items[0].tags if all(tag in item.tags for item in items)]

    def work(space: Workspace, entered: FormValues) -> object:
        add, remove = entered["tags"], [tag for tag in common if tag not in entered["tags"]]
        return (add or remove) and records.tag(space, [item.uid for item in items], add=add, remove=remove)

    heading = f"Tag {items[0].id if len(items) == 1 else counted(len(items), items[0].record)}"
    return Form(heading, [Field("tags", "".join(f"{tag}, " for tag in common))], work, then, note=note)


def edit_project(project: Project) -> Form[Project]:
    fields = _filled([Field("name"), Field("description", label="About"), Field("prefix", label="Id prefix")], project)
    return Form("Project", fields, lambda space, entered: projects.update(space, **entered.changed))


def _filled(fields: Sequence[Field], item: Item) -> list[Field]:
    """Return the fields with the record's current values."""
    values = {field.name: getattr(item, field.name) or "" for field in fields} | {"tags": ", ".join(item.tags)}
    return [field._replace(value=values[field.name]) for field in fields]
