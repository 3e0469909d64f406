"""Importing the MCP reference memory server's knowledge graph: entities and relations as JSON Lines."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from contextui.errors import BadInput
from contextui.model.vocabulary import Progress
from contextui.text import quoted
from contextui.transfer import sources
from contextui.transfer.pipeline.batch import Batch, Incoming, Place, tracked
from contextui.transfer.pipeline.conversion import from_note_type
from contextui.transfer.pipeline.links import Relations
from contextui.transfer.sources import Source

FILES = ("memory.jsonl", "memory.json")
_INSTALLED = ".npm/_npx/*/node_modules/@modelcontextprotocol/server-memory/dist/memory.json*"
_PROJECT_SETTINGS = (".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json")
_USER_SETTINGS = (
    ".cursor/mcp.json",
    ".config/Claude/claude_desktop_config.json",
    "Library/Application Support/Claude/claude_desktop_config.json",
)
_SETTING = re.compile(r'"MEMORY_FILE_PATH"\s*:\s*("(?:[^"\\]|\\.)*")')

Row = dict[str, Any]


def discover(root: Path, home: Path) -> list[Path]:
    """Return the graph files in the project, at the paths that clients' settings name, and in the server's folder."""
    paths = [root / name for name in FILES]
    for settings in (*(root / name for name in _PROJECT_SETTINGS), *(home / name for name in _USER_SETTINGS)):
        with suppress(OSError, ValueError):
            for written in _SETTING.findall(sources.decode(settings.read_bytes())):
                named = json.loads(written).replace("${workspaceFolder}", str(root))
                paths.append(home / named[2:] if named.startswith("~/") else root / named)
    return [path for path in dict.fromkeys([*paths, *sorted(home.glob(_INSTALLED))]) if _is_graph(path)]


def read(source: Source, batch: Batch, progress: Progress | None) -> None:
    source = source.inside(*FILES)
    batch.path = source.path or Path("-")
    rows = list(_rows(source))
    if not rows:
        raise BadInput(f"{source.name} holds no entities, so there is nothing to import.")
    if not any(_row_type(row) == "entity" and "name" in row for _, row in rows):
        problem = (
            'There is no entity of the MCP memory server, such as {"type": "entity", "name": …}. Check the format.'
        )
        raise source.error(rows[0][0], problem)
    entities: dict[str, tuple[int, Row]] = {}
    observations: dict[str, list[str]] = defaultdict(list)
    relations: dict[tuple[str, str, str], int] = {}
    for line, row in tracked(rows, "Reading", progress):
        name = _name(row.get("name"))
        if _row_type(row) == "relation":
            ends = _name(row.get("from")), _text(row.get("relationType")) or "related", _name(row.get("to"))
            relations.setdefault(ends, line)
            if row.keys() - {"type", "from", "to", "relationType"}:
                batch.skipped.add("further fields of a relation", Place(line, ends[0]), ends[2])
        elif _row_type(row) != "entity":
            batch.skipped.add(f"row of the unknown type {quoted(_row_type(row))}", Place(line, name or "row"))
        elif not name.strip():
            batch.skipped.add("entity without a name", Place(line, "entity"))
        else:
            if name in entities:
                batch.mapped.add("repeated entity → one note with all its observations", Place(line, name))
            entities.setdefault(name, (line, {}))[1].update(row)
            observations[name] += _observations(row)
    notes = {name: _note(name, line, row, observations[name]) for name, (line, row) in entities.items()}
    for note in notes.values():
        batch.add(note)
    _add_relations(batch, notes, relations)


def _add_relations(batch: Batch, notes: dict[str, Incoming], relations: dict[tuple[str, str, str], int]) -> None:
    """Link the notes, and list each note's relations at the end of its text."""
    graph, listed = Relations(batch), defaultdict(list)
    for (start, relation, end), line in relations.items():
        if start in notes:
            listed[start].append(f"- {relation} [[{end}]]")
            graph.add_relation(Place(line, start), notes[start], relation, end, notes.get(end))
        else:
            batch.skipped.add("relation from an entity that is missing", Place(line, start), end)
    for name, lines in listed.items():
        notes[name].values["body"] += "\n\n" + "\n".join(lines)


def _is_graph(path: Path) -> bool:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return b'"entityType"' in file.read(4096)
    return False


def _rows(source: Source) -> Iterator[tuple[int, Row]]:
    """Yield each entity and relation with its line. The single object that `read_graph` returns is read too."""
    for line, row in source.json_lines():
        if "type" in row or not isinstance(row.get("entities"), list):
            yield line, row
            continue
        for row_type, members in (("entity", row["entities"]), ("relation", row.get("relations") or [])):
            if not isinstance(members, list) or not all(isinstance(member, dict) for member in members):
                raise source.error(line, f"Each {row_type} must be a JSON object, in a list.")
            yield from ((line, member | {"type": row_type}) for member in members)


def _row_type(row: Row) -> str:
    implied = "entity" if "entityType" in row else "relation" if "relationType" in row else ""
    return _text(row.get("type")).strip().lower() or implied


def _note(name: str, line: int, row: Row, observations: list[str]) -> Incoming:
    seen = list(dict.fromkeys(observations))
    listed = "\n".join("- " + text.replace("\n", "\n  ") for text in seen)
    body = seen[0] if len(seen) == 1 else f"{name}\n\n{listed}" if seen else name
    values, tags = from_note_type(_text(row.get("entityType")))
    created, updated = sources.parse_moment(row.get("createdAt")), sources.parse_moment(row.get("updatedAt"))
    rest = {field: value for field, value in row.items() if field not in ("type", "observations")}
    return Incoming(
        record="note",
        identity=("entity", name),
        line=line,
        name=name,
        values=values | {"key": name, "body": body, "source": "mcp-memory", "metadata": rest},
        tags=tags,
        created_at=created or updated,
        updated_at=updated,
    )


def _observations(row: Row) -> list[str]:
    given = row.get("observations")
    texts = map(_text, given if isinstance(given, list) else [given])
    return [text for text in texts if text.strip()]


def _name(value: Any) -> str:
    return unicodedata.normalize("NFC", _text(value))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
