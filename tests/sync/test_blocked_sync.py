"""No operation stops a team's sync."""

import shutil
import subprocess

import pytest

from contextui import BadInput
from contextui.model.records import EDITABLE
from contextui.store import ingest, journal, operations
from contextui.sync import engine
from contextui.sync.host import StoredProject
from contextui.sync.remotes import Address, RemoteError
from tests.history.test_undo_in_teams import tracker
from tests.importing.test_journal_file import contents
from tests.support import git, titles, told
from tests.sync.machines import Machine, sync


@pytest.mark.parametrize(
    "fields",
    [
        {"priority": 9}, {"kind": "poem"}, {"body": ""}, {"ttl": 10**17}, {"rationale": "x" * 9_000_000},
        {"metadata": {"n": float("nan")}}, {"touched_at": 10**19 // 2}, {"parent": "0" * 32}, {"+priority": "1"},
    ],
    ids=lambda fields: next(iter(fields)),
)  # fmt: skip
def test_nothing_is_written_that_a_peer_would_refuse(memory, fields):
    note = memory.save("Whole")
    with pytest.raises((BadInput, ValueError)), memory.action("edit") as action:
        action.update(note.uid, fields)
    assert memory.store.value("SELECT count(*) FROM operation") == 2


class Tampering(StoredProject):
    """A remote that gives out the operation which saved `Bad` in another form."""

    def __init__(self, memory, tamper):
        super().__init__(memory.store, memory.project)
        self.tamper = tamper

    def fetch(self, known):
        for batch in super().fetch(known):
            yield [self.tamper(one) if "Bad" in str(one) else one for one in batch]


def with_fields(**fields):
    return lambda one: one | {"changes": [c | {"fields": c["fields"] | fields} for c in one["changes"]]}


def exchange(memory, remote):
    return engine.exchange(memory.space, Address("origin", "https://"), remote, join=True)


@pytest.fixture
def pair(machine):
    here, there = machine(), machine("teammate")
    for text in ("Before", "Bad", "After"):
        there.save(text)
    here.save("Mine")
    return here, there


@pytest.mark.parametrize(
    "tamper",
    [
        with_fields(priority="high"), with_fields(kind="poem"), with_fields(record="project"),
        with_fields(rationale="\ud800"), lambda one: one | {"actor": None}, lambda one: one | {"clock": "soon"},
        lambda one: one | {"changes": [5]}, lambda one: one | {"reverts": one["uid"]},
    ],
)  # fmt: skip
def test_an_operation_that_cannot_be_taken_in_is_set_aside_and_named_once(pair, tamper):
    here, there = pair
    exchange(here, Tampering(there, tamper))
    assert told(here).count("Set aside operation") == 1 and len(ingest.list_quarantined(here.store, here.project)) == 1
    there.save("Later")
    exchange(here, Tampering(there, tamper))
    assert sorted(titles(here.notes())) == ["After", "Before", "Later", "Mine"] and "Set aside" not in told(here)
    assert "Mine" in titles(there.notes())


def test_it_is_taken_in_once_an_upgrade_understands_it(pair, monkeypatch):
    here, there = pair
    exchange(here, Tampering(there, with_fields(kind="poem")))
    monkeypatch.setattr(EDITABLE["note"]["kind"], "choices", ("note", "poem"))
    assert exchange(here, StoredProject(there.store, there.project)).pulled == 1
    assert "Bad" in titles(here.notes()) and ingest.list_quarantined(here.store, here.project) == []


def test_one_that_cannot_be_identified_holds_up_only_its_own_stream(pair):
    here, there = pair
    exchange(here, Tampering(there, lambda _: "nonsense"))
    assert "Skipped something" in told(here) and "Mine" in titles(there.notes())
    exchange(here, StoredProject(there.store, there.project))
    assert contents(here) == contents(there)


def test_a_newer_format_asks_for_an_upgrade(pair):
    here, there = pair
    with pytest.raises(RemoteError, match="Upgrade contextui"):
        exchange(here, Tampering(there, lambda one: one | {"format": operations.FORMAT + 1}))


def test_a_huge_checkpoint_of_format_1_arrives_without_its_file_names(pair):
    here, there = pair
    huge = with_fields(git={"changed_files": ["x" * 100] * 100_000})
    exchange(here, Tampering(there, lambda one: huge(one) | {"format": 1}))
    assert "Bad" in titles(here.notes())


@pytest.mark.parametrize("own_import", [None, "before", "after"])
@pytest.mark.parametrize("tried", [[], ["undo"], ["project delete scratch"]])
def test_two_projects_can_import_one_source(office, tried, own_import):
    alpha, beta = office.team("alpha", "beta")
    scratch = Machine(office.folder, "beta")
    (directory := office.folder / "scratch").mkdir()
    scratch.directory, source = directory, tracker(office.folder, "Card form", "Receipts")
    scratch("import beads", source)
    for command in tried:
        scratch(command)
    if own_import == "before":
        beta("import beads", source)
    alpha("import beads", source), alpha("issue link shop-1 --blocked-by shop-0")
    sync(alpha, beta)
    if own_import == "after":
        assert beta("import beads", source)["created"] == 0
    beta("issue create Child --parent shop-1"), beta("issue close shop-0")
    sync(beta, alpha)
    assert alpha.text("export") == beta.text("export")
    assert [one.each("title", "issue ready") for one in (alpha, beta)] == [["Child"]] * 2
    assert scratch.each("status", "issue list --all") == ([] if tried else ["open", "open"])


@pytest.mark.parametrize(("first_writes", "second_writes"), [(1, 1), (1, 3), (3, 1)])
def test_a_forked_replica_is_noticed_and_both_sides_work_arrives(office, monkeypatch, first_writes, second_writes):
    monkeypatch.setattr(journal, "_fingerprint", lambda *_: "as a disk snapshot leaves it")
    first, third = office.team("first", "third")
    shutil.copytree(office.folder / "first", office.folder / "second")
    second = Machine(office.folder, "second")
    for one, count in ((first, first_writes), (second, second_writes)):
        for number in range(count):
            one("edit seed --append", f"{one.actor} {number}")
    sync(first, third)
    assert "disk snapshot" in second.told("sync")
    first("save Later"), second("save 'Later too'")
    sync(first, second, third, first, second)
    assert first.text("export") == second.text("export") == third.text("export")
    assert len(third("show seed")["body"].splitlines()) == 1 + first_writes + second_writes and len(third.bodies()) == 3


def test_a_wrap_up_with_very_many_changed_files_syncs(office):
    alpha, beta = office.team("alpha", "beta")
    blob = git(alpha.directory, "hash-object", "-w", "README")
    entries = "".join(f"100644 {blob}\tnode_modules/{'deep/' * 80}{number}.js\n" for number in range(25_000))
    subprocess.run(["git", "update-index", "--index-info"], cwd=alpha.directory, input=entries.encode(), check=True)
    alpha("wrap-up Done")
    sync(alpha, beta)
    assert beta("resume")["checkpoint"]["summary"] == "Done"
