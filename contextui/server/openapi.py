"""The OpenAPI document."""

from collections.abc import Mapping
from importlib.metadata import version

from contextui.mcp.tools import Json, Parameter, text
from contextui.server.endpoints import ENDPOINTS, Endpoint

PROJECT = "/projects/{project}"
_CODES = ("failed", "bad_input", "not_found", "ambiguous", "conflict")
_ERROR = {"error": Parameter("object", fields={"code": text(choices=_CODES), "message": text()}, required=True)}


def document() -> Json:
    paths: dict[str, Json] = {}
    for endpoint in ENDPOINTS:
        paths.setdefault(f"{PROJECT}/{endpoint.path}", {})[endpoint.method.lower()] = _operation(endpoint)
    return {
        "openapi": "3.1.0",
        "info": {"title": "contextui", "version": version("contextui"), "description": f"MCP is at {PROJECT}/mcp."},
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
            "200": {"description": "Done", "content": _json(endpoint.reply)},
            "default": {"description": "The cause, and the way out", "content": _json(_ERROR)},
        },
    }
    if endpoint.takes_json:
        return operation | {"requestBody": {"required": True, "content": _json(endpoint.parameters)}}
    for name, one in endpoint.parameters.items():
        parameters.append({"name": name, "in": "query", "required": one.required, "schema": one.schema()})
    if endpoint.takes_bytes:
        operation["requestBody"] = {"required": True, "content": {"application/octet-stream": {}}}
    return operation


def _json(fields: Mapping[str, Parameter]) -> Json:
    return {"application/json": {"schema": Parameter("object", fields=fields).schema()}}
