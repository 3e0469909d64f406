"""Records as text for people: a line of facts, and Markdown."""

from contextui.clock import SECOND, local_time, rough_duration
from contextui.model.items import Checkpoint, Issue, Item, Note, Plan, Thread
from contextui.text import counted

_TREE_REASONS = {
    "closed": "all its children are complete",
    "dropped": "under a closed issue or a finished plan",
    "backlog": "under a backlog issue",
    "deferred": "under a deferred issue",
    "blocked": "under a blocked issue",
}


def facts(item: Item) -> list[str]:
    """What is worth knowing at a glance, most telling first."""
    own: list[object] = []
    match item:
        case Note():
            expiry = item.expires_at and f"{'expired' if item.expired else 'expires'} {local_time(item.expires_at)}"
            own = [item.kind, item.priority != "normal" and item.priority, item.pinned and "pinned"]
            own += [item.superseded_by and "superseded", item.drifted and "drifted", expiry]
            own += [item.unmerged and "unmerged"]
            own += [item.scope == "session" and "session scope", *standing(item)]
        case Thread():
            own = ["watch" if item.kind == "watch" else "question", item.state]
        case Issue():
            own = [item.type, item.status.replace("_", " "), why_not_ready(item)]
            own += [item.priority != "normal" and item.priority]
            own += [item.claimed_by and f"claimed by {item.claimed_by}"]
        case Plan():
            own = ["plan", item.status, f"{item.done}/{item.total} done"]
        case Checkpoint():
            took = item.duration_seconds and f"{rough_duration(item.duration_seconds * SECOND)} of work"
            own = [item.status, counted(item.note_count, "note"), took]
    where = "@".join(part for part in (item.branch, (item.commit or "")[:7]) if part)
    when = local_time(item.saved_at if isinstance(item, Note) else item.created_at)
    everything = [
        item.deleted and "deleted",
        *own,
        *(f"#{tag}" for tag in item.tags),
        item.actor,
        where,
        when,
    ]
    return [str(fact) for fact in everything if fact]


def why_not_ready(issue: Issue) -> str | None:
    """What holds an issue back, where its status does not say it all."""
    if issue.status == "blocked" and issue.waits_for:
        return f"waits for {' '.join(issue.waits_for[:5])}"
    if issue.status == "deferred" and issue.deferred_until:
        return f"until {local_time(issue.deferred_until)}"
    return _TREE_REASONS.get(issue.work_state) if issue.work_state != issue.status else None


def standing(note: Note) -> list[str]:
    """What a context branch or a merge makes of a note."""
    where = "tried on the abandoned" if note.abandoned else "on the"
    branch = [f"{where} context branch {note.context_branch}"] if note.context_branch else []
    conflict = [f"conflicts with {note.conflicts_with}"] if note.conflicts_with else []
    return branch + conflict + ["has a conflicting version"] * note.disputed


def sections(item: Item) -> list[tuple[str | None, str]]:
    """A record's Markdown texts, each under its heading; the main text has none."""
    found: list[tuple[str | None, str | None]] = []
    match item:
        case Note():
            found = [(None, item.body), ("Rationale", item.rationale)]
            found += [("Worked", item.what_worked), ("Failed", item.what_failed)]
            found += [("Files", "\n".join(f"- `{path}`" for path in item.files))]
        case Thread():
            found = [("Answer", item.answer)]
        case Issue():
            found = [(None, item.description), ("Details", item.details), ("Closed", item.close_reason)]
        case Plan():
            in_body = item.success_criteria and item.success_criteria in (item.body or "")
            found = [(None, item.body), ("Success criteria", None if in_body else item.success_criteria)]
        case Checkpoint():
            work = "\n".join(f"{number}. {text}" for number, text in enumerate(item.remaining, 1))
            found = [("Summary", item.summary), ("Decisions Made", item.decisions)]
            found += [("Remaining Work", work), ("Notes", item.remarks)]
    return [(heading, text) for heading, text in found if text]


def markdown(item: Item) -> str:
    name = item.key if isinstance(item, Note) else item.title
    parts = [f"## {name or item.record} [{item.id}]", " · ".join(facts(item))]
    parts += [f"### {heading}\n\n{text}" if heading else text for heading, text in sections(item)]
    return "\n\n".join(part.strip("\n") for part in parts) + "\n"


def editable_text(item: Item) -> str:
    """What an editor opens: a note's body, or a title with the main text under it."""
    if isinstance(item, Note):
        return item.body
    name = _MAIN_TEXT.get(item.record)
    return f"{item.title}\n\n{(name and getattr(item, name)) or ''}".rstrip("\n") + "\n"


def edited_values(item: Item, text: str) -> dict[str, str]:
    """The fields that `text`, an edited `editable_text`, changes."""
    if isinstance(item, Note):
        body = text if item.body.endswith("\n") else text.removesuffix("\n")  # Editors add one.
        return {"body": body} if body != item.body else {}
    title, _, rest = text.strip().partition("\n")
    values = {"title": title.strip(), _MAIN_TEXT.get(item.record, "summary"): rest.strip("\n")}
    before = dict(zip(values, editable_text(item).strip().partition("\n")[::2], strict=True))
    return {name: value for name, value in values.items() if value != before[name].strip("\n")}


_MAIN_TEXT = {"issue": "description", "plan": "body", "thread": "answer"}
