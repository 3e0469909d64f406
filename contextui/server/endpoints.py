"""The JSON routes of a project. The router and the OpenAPI document are both made from this table."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from contextui.actions import renewal
from contextui.actions import saving as workflow
from contextui.core import usage
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.mcp.native import reads, writes
from contextui.mcp.tools import Json, Parameter, flag, number, real, text, texts
from contextui.model.items import to_json
from contextui.recall import briefing, search
from contextui.server.api_clients import ApiClient, without_local_parameters
from contextui.sync.remote import Lease

_MOST_HITS = 200


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    summary: str
    function: Callable[..., Json]
    """Takes the guest, then the arguments by name."""
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    reply: Mapping[str, Parameter] = field(default_factory=dict)
    writes: bool = False
    takes_bytes: bool = False
    """The function gets the body as `content`, and the parameters are in the query."""

    @property
    def takes_json(self) -> bool:
        return self.method == "POST" and not self.takes_bytes


def parsed(content: bytes | bytearray) -> Json:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise BadInput("The request's body must be one JSON object, in UTF-8.")
    return value


def save(guest: ApiClient, body: str, **options: Any) -> Json:
    space = guest.workspace()
    saved = workflow.save(space, body, **options)
    guest.publish(space)
    return _told(space, to_json(saved))


def brief(guest: ApiClient, **options: Any) -> Json:
    space = guest.workspace()
    return _told(space, to_json(briefing.brief(space, **options)))


def find(guest: ApiClient, query: str, limit: int, **options: Any) -> Json:
    space = guest.workspace()
    found = search.search(space, query, limit=min(limit or _MOST_HITS, _MOST_HITS), **options)
    usage.record_read(space, found.best_uids)
    return _told(space, {"items": to_json(found.hits), "total": found.total})


def positions(guest: ApiClient) -> Json:
    return {"positions": guest.project.positions()}


def pull(guest: ApiClient, known: Json) -> Json:
    return guest.project.page(known)._asdict()


def push(guest: ApiClient, content: bytes, upload: str = "", offset: int = 0, size: int | None = None) -> Json:
    whole = guest.uploads.add(upload, offset, len(content) if size is None else size, content)
    if whole is not None:
        if not isinstance(arriving := parsed(whole).get("operations"), list):
            raise BadInput('A push is {"operations": [...]}. Nothing was taken in.')
        guest.project.send(arriving)
    return {"complete": whole is not None}


def leases(guest: ApiClient) -> Json:
    found = guest.project.leases()
    return {"items": _described(guest, *found), "total": len(found)}


def claim(guest: ApiClient, text: str | None = None, **wanted: Any) -> Json:
    return _described(guest, guest.project.claim(guest.key, Lease(text=text, **wanted)))[0]


def release(guest: ApiClient, subject: str, holder: str | None = None) -> Json:
    guest.project.release(guest.key, subject, holder)
    return {}


def _described(guest: ApiClient, *some: Lease) -> list[Json]:
    ids = guest.project.issue_ids(some)
    return [one._asdict() | {"issue": ids.get(one.subject)} for one in some]


def _told(space: Workspace, result: Json) -> Json:
    notices = [*renewal.check(space), *space.take_notices()]
    return result | {"notices": notices} if notices else result


def _list(description: str = "", /, **fields: Parameter) -> Parameter:
    return Parameter("array", description, items=Parameter("object", fields=fields))


_POSITIONS = Parameter("object", "For each stream of operations, the last sequence number", required=True)
_RECORD = {"id": text(), "record": text(), "title": text(), "actor": text(), "created_at": text(), "updated_at": text()}
_LEASE = {
    "subject": text("An issue's id or uid, or text: and any text", required=True),
    "text": text("How to show a claim that is not on an issue"),
    "actor": text(required=True),
    "holder": text("An actor's instance on one machine", required=True),
    "lasts": number("Microseconds from now", required=True),
}
_HELD = {**_LEASE, "subject": text("The issue's uid, or text: and the text in lower case"), "issue": text("Its id")}

ENDPOINTS = (
    Endpoint(
        "POST", "notes", "Save a note, in the key's name.", save, without_local_parameters(writes.SAVE).parameters,
        {**_RECORD, "body": text(), "kind": text(), "tags": texts(), "created": flag(), "notices": texts()},
        writes=True,
    ),
    Endpoint(
        "GET", "briefing", "What an agent should know first.", brief, without_local_parameters(reads.BRIEF).parameters,
        {"text": text("Markdown"), "tokens": number(), "budget": number(), "lines": _list()},
    ),
    Endpoint(
        "GET", "search", "Find records by words and meaning, best first.", find,
        {**without_local_parameters(reads.SEARCH).parameters, "limit": number(f"At most {_MOST_HITS}", default=search.DEFAULT_LIMIT)},
        {"items": _list(**_RECORD, score=real(), passage=text()), "total": number()},
    ),
    Endpoint("GET", "positions", "How far the server has each stream.", positions, reply={"positions": _POSITIONS}),
    Endpoint(
        "POST", "pull", "The next operations beyond those known.", pull, {"known": _POSITIONS},
        {"operations": _list(), "reached": _POSITIONS, "more": flag("Ask again, with reached as known")},
    ),
    Endpoint(
        "POST", "push", 'Add {"operations": [...]}, all or none. A large body comes in parts, in order.', push,
        {"upload": text("Names the parts' whole"), "offset": number("Of this part"), "size": number("Of the whole")},
        {"complete": flag("False while parts are missing")}, writes=True, takes_bytes=True,
    ),
    Endpoint("GET", "claims", "The leases in force.", leases, reply={"items": _list(**_HELD), "total": number()}),
    Endpoint("POST", "claims", "Take or renew a lease. Answers with the winner's.", claim, _LEASE, _HELD, writes=True),
    Endpoint(
        "POST", "release", "End a lease.", release,
        {"subject": _LEASE["subject"], "holder": text("Without it, anyone's")}, writes=True,
    ),
)  # fmt: skip


PROJECT_PATH = "/projects/{project}"
_CODES = ("failed", "bad_input", "not_found", "ambiguous", "conflict")
_ERROR = {"error": Parameter("object", fields={"code": text(choices=_CODES), "message": text()}, required=True)}


def openapi_document() -> Json:
    paths: dict[str, Json] = {}
    for endpoint in ENDPOINTS:
        paths.setdefault(f"{PROJECT_PATH}/{endpoint.path}", {})[endpoint.method.lower()] = _operation(endpoint)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "contextui",
            "version": version("contextui"),
            "description": f"MCP is at {PROJECT_PATH}/mcp.",
        },
        "security": [{"key": []}],
        "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "paths": paths,
    }


def _operation(endpoint: Endpoint) -> Json:
    parameters = [{"name": "project", "in": "path", "required": True, "schema": {"type": "string"}}]
    operation: Json = {
        "operationId": endpoint.function.__name__,
        "summary": endpoint.summary + " A read-only key is refused." * endpoint.writes,
        "parameters": parameters,
        "responses": {
            "200": {"description": "Done", "content": _json_content(endpoint.reply)},
            "default": {"description": "The cause, and the way out", "content": _json_content(_ERROR)},
        },
    }
    if endpoint.takes_json:
        return operation | {"requestBody": {"required": True, "content": _json_content(endpoint.parameters)}}
    for name, one in endpoint.parameters.items():
        parameters.append({"name": name, "in": "query", "required": one.required, "schema": one.schema()})
    if endpoint.takes_bytes:
        operation["requestBody"] = {"required": True, "content": {"application/octet-stream": {}}}
    return operation


def _json_content(fields: Mapping[str, Parameter]) -> Json:
    return {"application/json": {"schema": Parameter("object", fields=fields).schema()}}
