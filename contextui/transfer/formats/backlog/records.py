"""Backlog.md's tasks as issues, its milestones as plans, and its decisions and documents as notes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from contextui.model.vocabulary import ISSUE_STATUSES, ISSUE_TYPES, PRIORITIES
from contextui.text import fold, quoted
from contextui.transfer.formats.backlog.files import File
from contextui.transfer.intake.incoming import Batch, Edge, Identity, Incoming

_STATUSES = {word: word for word in ISSUE_STATUSES} | {
    **dict.fromkeys(("to_do", "todo"), "open"),
    "done": "closed",
    "draft": "backlog",
}
_NEAREST_STATUSES = {
    **dict.fromkeys(("doing", "review", "in_review", "testing", "qa", "started", "wip"), "in_progress"),
    **dict.fromkeys(("complete", "completed", "resolved", "cancelled", "canceled", "won't_do", "wontfix"), "closed"),
    **dict.fromkeys(("on_hold", "paused", "later"), "deferred"),
    **dict.fromkeys(("icebox", "ideas"), "backlog"),
    "waiting": "blocked",
}
_TYPES = {word: word for word in ISSUE_TYPES}
_NEAREST_TYPES = {"enhancement": "feature", "story": "feature", "docs": "chore"}
_PRIORITIES = {word: word for word in PRIORITIES} | {"medium": "normal"}
_COMMENT_OPENING = re.compile(r"^(?:author:[ \t]*+(.*)\n)?created:[ \t]*+(.*)\n---[ \t]*\n", re.MULTILINE)
_COMMENT_END = re.compile(r"\n---[ \t]*$(?=\s*+(?:author:|created:|\Z))", re.MULTILINE)


class Converter:
    def __init__(self, batch: Batch, last_status: str | None) -> None:
        """Whatever it is called, the last status of a board means done."""
        self._batch = batch
        self._statuses = ({_word(last_status): "closed"} if last_status else {}) | _STATUSES
        self._known: dict[str, Identity] = {}
        self._tasks: list[tuple[Incoming, list[str], str, str]] = []

    def add(self, file: File) -> None:
        if file.sort in ("task", "draft"):
            self._task(file)
        elif file.sort == "milestone":
            self._milestone(file)
        else:
            self._note(file)

    def link(self) -> None:
        """Once every file has been added."""
        for task, blockers, parent, milestone in self._tasks:
            task.edges += [Edge("blocked_by", self._task_named(one, task)) for one in blockers]
            above = parent or (task.external_id or "").rpartition(".")[0]
            if above:
                task.edges.append(Edge("parent", self._task_named(above, task), guessed=not parent))
            if milestone:
                task.edges.append(Edge("plan", self._plan_named(milestone, task)))
        for task, _, _, milestone in self._tasks:
            parents = (self._batch.records.get(edge.target) for edge in task.edges if edge.kind == "parent")
            if milestone and (parent_task := next(parents, None)) and _plans(parent_task) != _plans(task):
                task.values["metadata"] = (task.values["metadata"] or {}) | {"milestone": milestone}
                self._batch.mapped.add("another milestone than its parent's → its parent's; its own in metadata", task)

    def _task(self, file: File) -> None:
        status = self._choice(file, "status", self._statuses, _NEAREST_STATUSES, "open")
        sections = file.sections()
        reason = "\n\n".join(text for heading, text in sections if fold(heading) == "final summary")
        if file.is_archived and status != "closed":
            status, reason = "closed", reason or "Archived in Backlog.md"
            self._batch.mapped.add("archived → closed", file)
        elif file.sort == "draft" and status != "closed":
            status = "backlog"
        placed = ("", "description", *(["final summary"] if status == "closed" else []))
        details = (
            f"## {heading}\n\n{_comments(text) if fold(heading) == 'comments' else text}"
            for heading, text in sections
            if fold(heading) not in placed
        )
        values = {
            "title": file.title,
            "description": _description(sections),
            "details": "\n\n".join(details),
            "type": self._choice(file, "type", _TYPES, _NEAREST_TYPES, "task"),
            "priority": self._choice(file, "priority", _PRIORITIES, {"urgent": "critical"}, "normal"),
            "status": status,
            "close_reason": reason if status == "closed" else None,
        }
        blockers = [one.strip() for text in file.take_list("dependencies") for one in text.split(",") if one.strip()]
        links = blockers, file.take("parent_task_id", "parent"), file.take("milestone")
        has_rank = re.fullmatch(r"[0-9]{1,15}(?:\.[0-9]+)?", " ".join(file.matter.get("ordinal", [])))
        rank = round(float(file.take("ordinal")) * 1000) if has_rank else None
        task = self._add(file, "issue", values, rank=rank)
        task.closed_at = task.updated_at if status == "closed" else None
        self._tasks.append((task, *links))

    def _milestone(self, file: File) -> None:
        sections = file.sections()
        others = (f"## {heading}\n\n{text}" for heading, text in sections if fold(heading) not in ("", "description"))
        body = "\n\n".join(filter(None, (_description(sections), *others)))
        status = "completed" if file.is_archived else "active"
        plan = self._add(file, "plan", {"title": file.title, "body": body, "status": status})
        self._known.setdefault(f"plan {fold(file.title)}", plan.identity)

    def _note(self, file: File) -> None:
        title, kind, text = file.title, "note", file.body.strip("\n").rstrip()
        if file.sort == "decision":
            text = "\n\n".join(f"## {heading}\n\n{part}" if heading else part for heading, part in file.sections())
            status = _word(" ".join(file.matter.get("status", []))) or "accepted"
            if status != "accepted":
                title += f" ({status})"
            if status in ("rejected", "superseded", "deprecated"):
                self._batch.mapped.add(f"{status} decision → a plain note", file)
            else:
                kind = "decision"
        has_title = fold(text.partition("\n")[0].lstrip("# ")) == fold(title)
        body = text if has_title else f"{title}\n\n{text}".rstrip()
        self._add(file, "note", {"body": body, "kind": kind, "priority": "normal", "source": "backlog"})

    def _add(self, file: File, record: str, values: dict[str, Any], rank: int | None = None) -> Incoming:
        """Call it last: the front matter that is left becomes the metadata."""
        created = file.take_time(self._batch, "created_date", "created", "date")
        updated = file.take_time(self._batch, "updated_date", "updated")
        # Two git branches can give out one id, and an archived task's id is given again.
        identity: Identity = (record, str(created) if record == "issue" else "", _plain(file.id) or file.name)
        if (twin := self._batch.records.get(identity)) and _title_of(twin.values) != _title_of(values):
            identity = (file.title, *identity)
        incoming = Incoming(
            record=record,
            identity=identity,
            line=file.line,
            name=file.name,
            values=values,
            tags=file.take_list("labels", "tags"),
            external_id=file.id or None,
            actor=file.take("reporter").removeprefix("@"),
            created_at=created or updated,
            updated_at=updated or created,
            rank=rank,
        )
        (incoming.stored if record == "plan" else incoming.values)["metadata"] = file.rest()
        self._batch.add(incoming)
        self._known.setdefault(f"{record} {_plain(file.id)}", identity)
        return incoming

    def _task_named(self, id: str, by: Incoming) -> Identity:
        """A bare number has the prefix of the task that gives it, or else the usual one."""
        prefixes = ("", (by.external_id or "").rpartition("-")[0] + "-", "task-")
        names = (f"issue {_plain(prefix + id)}" for prefix in prefixes)
        return next((self._known[name] for name in names if name in self._known), ("issue", id))

    def _plan_named(self, name: str, by: Incoming) -> Identity:
        """Older versions have no milestone files, only names."""
        for key in (_plain(name), fold(name), _plain(f"m-{name}")):
            if f"plan {key}" in self._known:
                return self._known[f"plan {key}"]
        identity = self._known[f"plan {fold(name)}"] = ("plan", "named", fold(name))
        values = {"title": name, "status": "active"}
        self._batch.add(Incoming(record="plan", identity=identity, line=0, name=name, values=values))
        self._batch.mapped.add("milestone without a file → a plan of that name", by, name)
        return identity

    def _choice(self, file: File, key: str, same: Mapping[str, str], nearest: Mapping[str, str], usual: str) -> str:
        said = " ".join(file.matter.get(key, []))
        if (word := _word(said)) in same:
            del file.matter[key]
            return same[word]
        chosen = nearest.get(word, usual)
        if said:
            self._batch.mapped.add(f"{key} {quoted(said)} → {chosen}", file)
        return chosen


def _description(sections: Sequence[tuple[str, str]]) -> str:
    return "\n\n".join(text for heading, text in sections if fold(heading) in ("", "description"))


def _comments(text: str) -> str:
    parts, position = [], 0
    while (opening := _COMMENT_OPENING.search(text, position)) and (end := _COMMENT_END.search(text, opening.end())):
        byline = ", ".join(filter(None, opening.groups()))
        parts += [text[position : opening.start()], f"### {byline}\n\n", text[opening.end() : end.start()]]
        position = end.end()
    return "".join(parts) + text[position:]


def _plans(task: Incoming) -> list[Identity]:
    return [edge.target for edge in task.edges if edge.kind == "plan"]


def _title_of(values: Mapping[str, Any]) -> str:
    return str(values.get("title") or values["body"])


def _plain(id: str) -> str:
    """`TASK-007` is `task-7`."""
    return re.sub(r"(?<![0-9])0+(?=[0-9])", "", fold(id))


def _word(text: str) -> str:
    return re.sub(r"[\s-]+", "_", fold(text))
