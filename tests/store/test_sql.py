"""SQL stays in the store, and a mistake in it reaches the caller as the bug that it is."""

import ast
import re

import pytest

from contextui.store import models, sqlite
from contextui.store.sqlite import Connection, compile_query
from tests.support import ROOT, commit

PACKAGE = ROOT / "contextui"
SQL = re.compile(
    r"\b(SELECT|UPDATE|WHERE|JOIN|PRAGMA|SAVEPOINT)\s|\b(INSERT|REPLACE|IGNORE) INTO\b|\bDELETE FROM\b"
    r"|\b(CREATE|ALTER|DROP) (\w+ )?(TABLE|INDEX|TRIGGER)\b|\b(ORDER|GROUP) BY\b|\bIS (NOT )?NULL\b"
    r"|\bjson_(each|extract)\(|\bBEGIN IMMEDIATE\b"
)
OTHER_SCHEMAS = ("transfer/formats/", "sync/postgres_", "transcripts/opencode")
"""These read other tools' databases, or have the PostgreSQL remote's own schema."""
RUNS_A_QUERY = re.compile(r"\bstore\.(run|run_many|run_script|column|value|exists)\(")


def modules_outside_the_store():
    paths = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    return {name: path.read_text(encoding="utf-8") for name, path in paths.items() if not name.startswith("store/")}


def sql_in(source):
    strings = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
    return [node.lineno for node in strings if isinstance(node.value, str) and SQL.search(node.value)]


@pytest.mark.parametrize(
    "source", ['"SELECT 1"', 'f"SELECT {columns} FROM record"', '"deleted_at IS NULL"', '"PRAGMA user_version"']
)
def test_sql_is_recognised(source):
    assert sql_in(source) and not sql_in('"Select a note from the list, or update it."')


def test_only_the_store_has_sql_for_our_schema():
    modules = modules_outside_the_store()
    own = {name: source for name, source in modules.items() if not name.startswith(OTHER_SCHEMAS)}
    found = {name: sql_in(source) for name, source in own.items() if SQL.search(source)}
    assert {name: lines for name, lines in found.items() if lines} == {}


def test_only_the_store_runs_queries():
    assert [name for name, source in modules_outside_the_store().items() if RUNS_A_QUERY.search(source)] == []


def test_nothing_outside_the_store_can_silence_the_drivers_errors():
    too_broad = re.compile(r"\bsqlite\.Error\b|\bsuppress\([^)]*\b(Base)?Exception\b|\bexcept:")
    assert [name for name, source in modules_outside_the_store().items() if too_broad.search(source)] == []


@pytest.mark.parametrize("model", models.TABLES, ids=lambda model: model.__name__)
def test_every_table_is_written_and_read(model):
    code = "".join(path.read_text(encoding="utf-8") for path in PACKAGE.glob("store/*.py") if path.stem != "models")
    name, table = model.__name__, model._meta.table_name
    assert re.search(rf"\b{name}\.(insert|replace)|\bINTO {table}\b", code)
    assert re.search(rf"\b{name}\.select|(?<!DELETE )\b(FROM|JOIN) {table}\b", code)


class Mistakes:
    """Breaks one statement in each call: the first that has not been broken before."""

    def __init__(self, monkeypatch):
        self.broken = set()
        self.is_armed = False
        for name in ("run", "run_many"):
            monkeypatch.setattr(Connection, name, self._breaking(getattr(Connection, name)))

    def _breaking(self, run):
        def break_or_run(store, query, *parameters):
            sql = query if isinstance(query, str) else compile_query(query)[0]
            sql = re.sub(r"\d+", "", sql)  # Some statements have the time in their text.
            if self.is_armed and sql not in self.broken and not sql.startswith(("ROLLBACK", "RELEASE", "PRAGMA")):
                self.is_armed = False
                self.broken.add(sql)
                return store.run("SELECT nonsense")
            return run(store, query, *parameters)

        return break_or_run

    def in_each_statement_of(self, call):
        for _ in range(500):
            self.is_armed = True
            try:
                call()
            except sqlite.Error as error:
                assert "nonsense" in str(error)
                continue
            assert self.is_armed, "The mistake was swallowed."
            self.is_armed = False
            return
        pytest.fail("The call never ran out of new statements.")


def test_a_mistake_in_any_statement_of_everyday_work_is_raised(memory, repo, monkeypatch):
    commit(repo, **{"retry.py": "RETRIES = 3\n"})
    note, issue = memory.save("We retry three times", files=["retry.py"]), memory.create_issue("Add a backoff")
    commit(repo, **{"retry.py": "RETRIES = 5\n"})
    mistakes = Mistakes(monkeypatch)
    for call in (
        lambda: memory.save("Retries need jitter", key="jitter"),
        lambda: memory.show(note),
        lambda: memory.search("retry"),
        lambda: memory.claim(issue),
        memory.brief,
        memory.status,
        memory.log,
        memory.undo,
    ):
        mistakes.in_each_statement_of(call)
    assert len(mistakes.broken) > 50
