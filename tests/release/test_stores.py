"""A store of each released format still opens, shows what it did, and takes writes."""

import gzip
import json
import re
import shutil
from contextlib import closing

import pytest

import contextui
from contextui.model import vocabulary
from contextui.store import migrations, recovery, sqlite
from contextui.store.database import Store
from contextui.store.models import SCHEMA_VERSION
from tests.release import specimen
from tests.release.scenario import PURGED
from tests.store.damage import DAMAGE

PRESENT = specimen.STORES / f"format-{SCHEMA_VERSION}"


@pytest.fixture(params=sorted(specimen.STORES.glob("format-*")), ids=lambda folder: folder.name)
def kept(request):
    return request.param


@pytest.fixture
def answers(kept):
    return json.loads((kept / "answers.json").read_text())


@pytest.fixture
def cli(stage, home, kept):
    specimen.put_in_place(stage, home, kept)
    return stage


def assert_shows(cli, answers):
    for question, expected in answers.items():
        assert specimen.limited_to(expected, cli(question)) == expected, question


def records(value):
    if isinstance(value, dict):
        yield from [value] * ("record" in value and "created_at" in value)
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        yield from records(part)


def test_a_store_of_the_present_format_is_kept(stage, home, pinning):
    if pinning == "anew":
        shutil.rmtree(PRESENT, ignore_errors=True)
    if pinning and not PRESENT.exists():
        specimen.keep(stage, home, PRESENT)
    assert PRESENT.exists(), "Run `make pin-store`."


def test_the_scripts_of_released_formats_have_not_been_edited(kept):
    released = json.loads((kept / "facts.json").read_text())["migrations"]
    assert specimen.migration_hashes()[: len(released)] == released, "Put that one back, and add a new migration."


def schema_of(store):
    """Each table, index and trigger, without the quoting, spacing and brackets in which two spellings can differ."""
    found = {}
    for sort, name, table, sql in store.run("SELECT type, name, tbl_name, sql FROM sqlite_schema"):
        text = re.sub(r'[\s"()]', "", sql or "")
        if sort == "table" and not text.startswith("CREATEVIRTUAL"):
            columns = 'SELECT name, type, "notnull" OR pk, dflt_value, pk FROM pragma_table_info(?)'
            collations = re.findall(r'(\w+)"? TEXT COLLATE (\w+)', sql)
            found[name] = (store.run(columns, [name]), collations, text.endswith("WITHOUTROWID"))
        elif sort == "index":
            found[name] = (table, text, store.run("SELECT * FROM pragma_index_xinfo(?)", [name]))
        else:
            found[name] = text
    return found


def test_once_upgraded_it_has_the_schema_of_a_new_store(cli, home, tmp_path):
    with closing(Store(home)) as upgraded, closing(Store(tmp_path / "new")) as new:
        assert schema_of(upgraded) == schema_of(new), "A change to the models needs a migration."
        assert upgraded.schema_version() == new.schema_version() == SCHEMA_VERSION


def test_what_a_store_holds_at_the_upgrade_counts_as_reviewed(cli, kept):
    is_upgraded = kept.name != PRESENT.name
    reasons = {item["reason"] for item in cli("inbox")["items"]}
    assert reasons.isdisjoint({"written", "question"}) == is_upgraded


@pytest.mark.parametrize("is_vacuumed", [False, True])
@pytest.mark.parametrize("format", [1, SCHEMA_VERSION])
def test_a_store_that_any_release_created_survives_the_loss_of_its_first_page(home, repo, format, is_vacuumed):
    if format < SCHEMA_VERSION:
        home.mkdir()
        with sqlite.connected(home / "store.db") as old:
            old.execute_simple(f"{migrations.released_scripts()[format]} PRAGMA user_version = {format}")
    with contextui.open(repo) as memory:
        memory.save("Kept", tags=["tagged"])
    with closing(Store(home)) as store:
        store.run("REPLACE INTO local VALUES ('only-in-a-table', 'yes')")
        if is_vacuumed:
            store.run("VACUUM")
    shutil.rmtree(home / "backups", ignore_errors=True)
    DAMAGE["first page"](home / "store.db")
    assert recovery.recover(home).complete
    with closing(Store(home)) as store:
        assert store.get_meta("only-in-a-table") == "yes"
        assert store.run("SELECT body, target FROM record JOIN link ON source = uid") == [("Kept", "tagged")]


def test_it_holds_every_type_of_record_in_every_state():
    found = list(records(json.loads((PRESENT / "answers.json").read_text())))

    def values(sort, field):
        return {one[field] for one in found if one["record"] == sort and field in one}

    assert values("note", "kind") == {*vocabulary.NOTE_KINDS}
    assert values("note", "scope") == {*vocabulary.SCOPES}
    assert values("note", "priority") == {*vocabulary.PRIORITIES}
    assert values("thread", "state") == {*vocabulary.THREAD_STATES}
    assert values("plan", "status") == {*vocabulary.PLAN_STATUSES}
    assert values("issue", "status") == {*vocabulary.ISSUE_STATUSES}
    assert values("issue", "type") == {*vocabulary.ISSUE_TYPES}
    assert values("session", "status") == {*vocabulary.SESSION_STATUSES}
    assert values("branch", "status") == {"active", "merged", "abandoned"}
    assert len(values("project", "name")) == 2
    never_set = {name for one in found for name in one} - {name for one in found for name in one if one[name]}
    assert never_set == {"inferred"}  # Which is never stored.


def test_every_table_has_a_row(stage, home, request):
    specimen.put_in_place(stage, home, PRESENT)
    store = request.getfixturevalue("store")
    tables = store.column("SELECT name FROM sqlite_schema WHERE type = 'table'")
    assert [name for name in tables if not store.value(f'SELECT count(*) FROM "{name}"')] == []


def test_it_holds_no_path_of_its_maker_and_nothing_purged(kept):
    for file in kept.iterdir():
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        assert not re.search(rf"/(tmp|home|root|work|Users|var)/|pytest|{PURGED}".encode(), content), file.name


def test_it_shows_what_it_showed_and_its_settings_hold(cli, answers):
    assert_shows(cli, answers)
    assert [cli(f"config get {name}")["value"] for name in ("theme", "briefing.budget")] == ["nord", 1500]
    assert {one["action"]: one["keys"] for one in cli("config keys")["items"]}["save"] == "w"
    assert cli.each("key", "search exponentialy") == ["webhook-retry"]
    assert "Back off exponentially" in cli("brief")["text"]


def test_it_shows_the_same_once_rebuilt_from_its_journal(cli, answers):
    assert cli("doctor --rebuild")["rebuilt"]
    assert_shows(cli, answers)


def test_it_takes_writes(cli, answers):
    saved = cli("save 'Back off, with jitter' --key webhook-retry")
    assert (saved["created"], saved["rationale"]) == (False, "The rate limit")
    assert cli("issue create Log --parent 'Webhook handler'")["id"].endswith(".3")
    cli("issue close Retry")
    assert cli("show Refunds")["status"] == "open"
    cli("checkpoint restore sign-in")
    assert cli("show tokens")["body"] == "Access tokens last 15 minutes"
    cli("resolve prices --keep other")
    assert cli("conflicts")["total"] == answers["conflicts"]["total"] - 1
    assert cli("log")["total"] == answers["log"]["total"] + 5


def test_its_old_operations_can_be_undone(cli, kept, answers):
    cli("undo", next(one["id"] for one in answers["log"]["items"] if one["verb"] == "delete"))
    assert cli("show deleted")["deleted"] is False
    assert cli("show size")["tags"] == ["undo-me"]
    if kept.name != "format-1":  # In which claims were no undo steps.
        assert cli("undo --actor agent")["summary"].startswith("undid: claimed")
    cli("undo --actor agent")
    assert cli("show size")["tags"] == []


def test_it_exports_the_operations_that_it_did_less_what_stays_local(cli, kept):
    def shared(value):
        return {name: part for name, part in value.items() if name not in local}

    local = ("excerpt", "changed_files", "recent_commits") if kept.name == "format-1" else ()
    lines = (kept / "export.jsonl").read_text(encoding="utf-8").splitlines()
    expected = [json.loads(line, object_hook=shared) for line in lines]
    for operation in (one for one in expected if "changes" in one):
        operation["changes"] = [one for one in operation["changes"] if "automatic" not in one["fields"]]
    exported = [json.loads(line) for line in cli.text("export --all-projects").splitlines()]
    assert [specimen.limited_to(*pair) for pair in zip(expected, exported, strict=True)] == expected


def test_its_export_gives_a_new_store_the_same_records(stage, home, kept, answers):
    stage.clock.moment = json.loads((kept / "facts.json").read_text())["moment"]
    stage.random.seed("Other ids than those in the export")
    stage("import contextui", kept / "export.jsonl")
    shutil.copy(kept / "config.toml", home)
    stage("project link shop")
    stage("project link billing -C ../billing")
    questions = ("list", "list is:deleted", "list -C ../billing", "thread list --state all", "conflicts")
    assert_shows(stage, {question: answers[question] for question in questions})
