"""Imported ADRs and rules are the team's own word: how they stand against other notes, and how they are shown."""

import pytest

from contextui.actions import inbox, notes, search
from contextui.core import related_records
from contextui.setup import project_facts
from tests.app.driving import running
from tests.importing.test_places import put
from tests.mcp.clients import in_memory
from tests.search.test_hints import hints

RULES = f"""# CLAUDE.md

## Project overview

{"Shop is an online store that ships parcels through three carriers. " * 7}

## Commands

```sh
make dev      # run the server
make test     # all tests
```

## Testing

- Every bug fix has a regression test.
- Coverage must stay above 85%.
- Testing webhooks needs the Stripe CLI.

## Git workflow

- Use conventional commits.
- IMPORTANT: NEVER push directly to main.
- Squash on merge.
"""
ADR = """# 1. Use PostgreSQL for orders

Date: 2020-02-03

## Status

Accepted

## Decision

We will store orders in PostgreSQL 15.
"""
ADR_FILE = "docs/adr/0001-use-postgres.md"
PUSH, MYSQL = "Always push directly to main", "Orders are stored in MySQL 8"


@pytest.fixture
def ids(memory, repo, clock):
    """The ids of the imported notes, by the first words of their titles."""
    memory.import_data("markdown", put(repo / "CLAUDE.md", RULES))
    memory.import_data("markdown", put(repo / ADR_FILE, ADR))
    clock.advance("1d")
    return {note.title.split()[0]: note.id for note in memory.notes()}


def lines(cli, client="codex", options=""):
    return {line["id"]: line["text"] for line in cli(f"--actor {client} brief {options}")["lines"]}


def test_an_adr_keeps_its_line_against_an_agents_note(cli, ids):
    adr, note = ids["Use"], cli("--actor codex save --kind decision", MYSQL)["id"]
    told = lines(cli)
    assert [id for id in told if id in (adr, note)] == [adr, note]
    assert f"may contradict [{note}] by codex" in told[adr]
    assert f"may contradict [{adr}] in {ADR_FILE}" in told[note]
    assert "outdated" not in told[adr] + told[note]
    assert f"may contradict [{adr}]" in lines(cli, options="--since 1h")[note]
    assert cli.each("id", "search orders")[:2] == [adr, note]


@pytest.mark.parametrize("how", ["written", "pinned", "rewritten by an agent"])
def test_an_adr_gives_way_to_a_persons_note_or_once_an_agent_has_rewritten_it(cli, memory, agent, ids, clock, how):
    if how == "rewritten by an agent":
        agent.edit(ids["Use"], append="So it is.")
        clock.advance("1d")
    note = (memory if how == "written" else agent).save(MYSQL, kind="decision")
    if how == "pinned":
        memory.edit(note, pinned=True)
    assert f"Possibly outdated: [{ids['Use']}]" in lines(cli)[note.id]


def test_a_section_keeps_its_line_against_any_one_note(cli, memory, ids):
    note = memory.save(PUSH)
    assert f"may be outdated by [{note.id}]" in lines(cli)[ids["Git"]]


def test_a_note_is_marked_against_a_rule_that_the_client_loads(cli, repo, ids):
    rule, note = ids["Git"], cli("--actor claude-code save --pin", PUSH)["id"]
    mark = f"may contradict [{rule}] in CLAUDE.md"
    assert mark in lines(cli)[note] and f"may contradict [{note}]" in lines(cli)[rule]
    told = lines(cli, "claude-code")
    assert f"{mark}: “IMPORTANT: NEVER push directly to main.”" in told[note] and rule not in told
    put(repo / "CLAUDE.md", RULES.replace("NEVER", "you may"))
    assert f"{mark}, which has changed since" in lines(cli, "claude-code")[note]


def test_so_is_a_note_from_before_the_import(cli, repo):
    note = cli("--actor claude-code save --pin", PUSH)["id"]
    cli("import markdown", put(repo / "CLAUDE.md", RULES))
    assert "in CLAUDE.md: “IMPORTANT: NEVER" in lines(cli, "claude-code")[note]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (RULES, "contradict what CLAUDE.md says:"),
        (RULES.replace("NEVER", "you may"), "a note from another version of CLAUDE.md:"),
        (None, "repeat or reverse"),
    ],
)
async def test_a_hint_quotes_the_rule_and_offers_to_supersede_only_if_its_file_is_gone(memory, repo, ids, text, said):
    put(repo / "CLAUDE.md", text) if text else (repo / "CLAUDE.md").unlink()
    async with in_memory(memory) as call:
        reply = await call("save", body=PUSH)
        assert f"{said} [{ids['Git']}] “IMPORTANT: NEVER push directly to main.”" in reply
        assert ("superseded_by" in reply) == ("superseded_by" in await call("list", what="similar")) == (not text)


@pytest.mark.parametrize("is_import_first", [True, False])
def test_generated_facts_are_not_set_against_the_projects_files(cli, memory, repo, clock, is_import_first):
    put(repo / "Makefile", "test:\ndev:\nrun:\n")
    steps = [
        lambda: project_facts.save_facts(memory.space, project_facts.propose_facts(memory.space)),
        lambda: memory.import_data("markdown", put(repo / "CLAUDE.md", RULES)),
    ]
    for step in reversed(steps) if is_import_first else steps:
        step()
        clock.advance("1m")
    assert cli("inbox")["items"] == []


def caution(memory):
    assert memory.similar()
    (entry,) = (entry for entry in inbox.entries(memory.space) if entry.type == "similar")
    return inbox.caution(memory.space, entry)


def test_the_inbox_does_not_replace_a_rule_by_default(memory, agent, ids):
    agent.save(PUSH)
    assert caution(memory) == "CLAUDE.md says “IMPORTANT: NEVER push directly to main.”"


@pytest.mark.parametrize("how", ["in the Inbox", "by command"])
def test_a_rule_that_is_kept_is_not_overwritten_when_the_rejected_note_is_saved_again(cli, memory, agent, ids, how):
    note = agent.save(PUSH, key="push", pinned=True)
    assert memory.similar()
    if how == "by command":
        memory.supersede(note, ids["Git"])
    else:
        inbox.keep(memory.space, [entry for entry in inbox.entries(memory.space) if entry.type == "similar"], "other")
    agent.save(PUSH, key="push")
    rule = memory.show(ids["Git"])
    assert "NEVER push" in rule.body and not rule.pinned
    assert f"may contradict [{rule.id}] in CLAUDE.md" in lines(cli)[note.id]


def test_a_persons_note_that_is_kept_does_not_take_the_rejected_notes_key(memory, agent, clock):
    kept = memory.save("Access tokens expire after 15 minutes")
    clock.advance("1d")
    agent.save("Access tokens expire after 60 minutes", key="tokens")
    assert memory.similar()
    inbox.keep(memory.space, [entry for entry in inbox.entries(memory.space) if entry.type == "similar"], "other")
    agent.save("Access tokens expire after 60 minutes", key="tokens")
    assert memory.show(kept).body == kept.body


@pytest.mark.parametrize(
    ("lead_in", "rule", "is_paired"),
    [
        ("", f"{PUSH}.", False),
        ("", f"**{PUSH}.** Keep each commit small.", False),
        ("", f"{PUSH} only for typos.", True),
        ("Things to avoid:\n\n", PUSH, True),
        ("### Don't\n\n", PUSH, True),
    ],
)
def test_a_note_that_only_quotes_a_rule_does_not_contradict_it(cli, memory, agent, repo, ids, lead_in, rule, is_paired):
    text = RULES.replace("- IMPORTANT: NEVER push directly to main.", f"\n{lead_in}- {rule}")
    memory.import_data("markdown", put(repo / "CLAUDE.md", text))
    note = agent.save(PUSH, kind="decision")
    assert bool(memory.similar()) == is_paired
    assert ("may contradict" in lines(cli)[note.id]) == is_paired


@pytest.mark.parametrize(
    ("remark", "is_paired"),
    [("We agreed on it in December.", False), ("That is no longer so.", True), ("Rebase instead of a squash.", True)],
)
def test_a_note_that_quotes_a_rule_is_paired_if_the_rest_may_dispute_it(memory, agent, repo, ids, remark, is_paired):
    text = RULES.replace("IMPORTANT: NEVER push directly to main", PUSH)
    memory.import_data("markdown", put(repo / "CLAUDE.md", text))
    agent.save(f"{PUSH}. {remark}", kind="decision")
    assert bool(memory.similar()) == is_paired


def test_the_inbox_does_not_call_an_import_an_agent(memory, repo, clock):
    memory.save(PUSH)
    clock.advance("1d")
    memory.import_data("markdown", put(repo / "notes/git.md", "Never push directly to main"))
    assert caution(memory) == "A person wrote the old note, and the new one was imported."


@pytest.mark.parametrize(
    ("query", "line"),
    [("test coverage", "Coverage must stay"), ("git workflow", "Use conventional"), ("webhooks", "Testing webhooks")],
)
async def test_a_hit_that_is_titled_by_a_heading_shows_its_text(memory, ids, query, line):
    assert line in memory.search(query)[0].passage
    async with in_memory(memory) as call:
        assert line in await call("search", query=query)


def test_lines_have_no_file_names_or_stray_bullets(cli, repo, ids):
    cli("import markdown", put(repo / ".cursor/rules/api.mdc", "---\nglobs: api/*\n---\n- Paginate.\r\n\r\n- Cache"))
    told = lines(cli)
    assert told[ids["Project"]].startswith("Project overview. Shop")
    assert told[ids["Git"]].startswith(
        "Git workflow: Use conventional commits; IMPORTANT: NEVER push directly to main;"
    )
    assert "Only for `api/*`: Paginate; Cache (" in "".join(told.values())


def test_every_view_says_that_an_outranked_note_may_contradict(cli, memory, agent, ids):
    adr, note = ids["Use"], agent.save(MYSQL, kind="decision").id
    assert [entry["summary"] for entry in cli("inbox is:similar")["items"]] == ["may repeat or contradict a rule"]
    hits = {hit.item.id: (hit.outdated_by, hit.contradicts) for hit in memory.search("orders")}
    assert (hits[adr], hits[note]) == ((None, note), (None, adr))
    for one, other in ((adr, note), (note, adr)):
        related = related_records.relations(memory.space, memory.show(one))
        assert [(relation.label, relation.id) for relation in related] == [("may contradict", other)]


@pytest.mark.parametrize("keys", [["enter"], ["x"], ["*", "enter"], ["*", "x"]])
@pytest.mark.parametrize("is_rule_newer", [False, True])
async def test_only_a_choice_settles_a_note_against_a_rule(cli, memory, agent, repo, ids, clock, keys, is_rule_newer):
    note = agent.save(MYSQL, kind="decision")
    if is_rule_newer:
        clock.advance("1d")
        memory.import_data("markdown", put(repo / ADR_FILE, ADR.replace("15", "16").replace("Date: 2020-02-03", "")))
    cli("inbox done --all")
    cli("inbox done", note.id)
    agent.save("Thumbnails are 200 pixels wide")
    inbox.accept(memory.space, [entry for entry in inbox.entries(memory.space) if entry.type == "similar"])
    assert memory.similar()
    async with running(memory) as ui:
        await ui.press("0", *keys)
        assert memory.similar() and ("stay" if "*" in keys else "You must choose") in ui.message
        assert len(memory.notes("is:unreviewed")) == ("*" not in keys)
        await ui.press(">")
        assert "The rule stands." in ui.message
    assert [one.id for one in memory.notes("is:superseded")] == [note.id]


async def test_enter_does_not_settle_an_agents_pin_against_a_persons_note(memory, agent, clock):
    memory.save("Access tokens expire after 15 minutes")
    clock.advance("1d")
    agent.save("Access tokens expire after 60 minutes", pinned=True)
    assert memory.similar()
    async with running(memory) as ui:
        await ui.press("0", "enter")
        assert memory.similar() and "You must choose: [<] new only" in ui.message


def test_a_pair_outlasts_an_edit_of_the_rule_whose_neighbours_are_as_close(memory, agent, repo, clock):
    subjects = ("Staging", "Production", "Preview")
    rules = RULES + "".join(
        f"\n## {name}\n\nThe {name} cluster runs Helm charts from Harbor through Argo.\n" for name in subjects
    )
    rules += "\n## Deployment\n\nHelm charts from Harbor go through Argo. Releases ship each Thursday after standup.\n"
    memory.import_data("markdown", put(repo / "CLAUDE.md", rules))
    clock.advance("1d")
    agent.save("Releases ship each Friday after standup")
    assert len(memory.similar()) == 1
    clock.advance("1d")
    memory.import_data("markdown", put(repo / "CLAUDE.md", rules.replace("Thursday", "Monday")))
    assert len(memory.similar()) == 1


@pytest.mark.parametrize("how", ["save", "edit", "merge"])
@pytest.mark.parametrize("has_file", [True, False])
async def test_replacing_an_adr_names_its_file_and_leaves_its_key(memory, repo, ids, how, has_file):
    if not has_file:
        (repo / ADR_FILE).unlink()
    async with in_memory(memory, "codex") as call:
        if how == "save":
            reply = await call("save", body=MYSQL, supersedes=["0001-use-postgres"])
        elif how == "edit":
            reply = await call("edit", ids=["0001-use-postgres"], superseded_by=memory.save(MYSQL).id)
        else:
            reply = await call("edit", action="merge", ids=["0001-use-postgres", memory.save(PUSH).id], body=MYSQL)
    assert (f"{ADR_FILE} still says" in reply and "Ask the user" in reply) == has_file
    assert [note.key for note in memory.notes() if note.body == MYSQL] == [None]


def test_a_hint_finds_one_line_of_a_longer_rule(memory, agent, repo, model):
    rule = "\n## Deployment\n\n- Deploy on Thursdays only, with `make deploy`.\n- Tell support in the team's channel.\n"
    memory.import_data("markdown", put(repo / "CLAUDE.md", f"{RULES}{rule}- Roll back if errors double.\n"))
    search.embed(memory.space)
    assert "“Deploy on Thursdays only" in hints(agent, "Deploy on Fridays only, with make deploy")


@pytest.mark.parametrize(
    ("title", "file", "note", "line"),
    [
        ("Use", ADR_FILE, MYSQL, "Use PostgreSQL for orders (ADR 1): We will store orders in PostgreSQL 15."),
        ("Git", "CLAUDE.md", PUSH, "IMPORTANT: NEVER push directly to main."),
    ],
)
async def test_a_note_that_replaces_a_rule_is_marked_until_the_file_changes(
    cli, agent, repo, ids, title, file, note, line
):
    first = agent.save(note, supersedes=[ids[title]])
    newest = agent.save(f"{note}, as of today", supersedes=[first], caused_by=first)
    mark = f"[{ids[title]}], but {file} still says “{line}”"

    async def is_marked():
        async with in_memory(agent) as call:
            told = [await call("search", query=note), await call("show", ids=[newest.id])]
        told += [lines(cli)[newest.id], lines(cli, "claude-code")[newest.id], " ".join(cli("drift").get("notices", []))]
        return {mark in text for text in told}

    assert await is_marked() == {True}
    put(repo / file, (repo / file).read_text().replace("NEVER", "Always").replace("Accepted", "Deprecated"))
    assert await is_marked() == {False}


def test_a_merge_that_keeps_a_rules_text_is_not_marked(cli, memory, ids):
    merged = notes.merge(memory.space, [ids["Git"], memory.save("Sign each commit")]).note
    assert "still says" not in lines(cli)[merged.id]


def test_replacing_one_rule_leaves_the_others_until_the_file_is_corrected(cli, memory, repo, ids, clock):
    section, note = ids["Git"], memory.save(PUSH).id
    assert memory.similar()
    told = " ".join(cli("supersede", section, note)["notices"])
    assert "has other rules" in told and "“IMPORTANT: NEVER push" in told and "import markdown CLAUDE.md" in told
    assert cli("log")["items"][0]["summary"].startswith("replaced part of note “Git workflow” with")
    assert [(one["relation"], one["id"]) for one in cli("links", note)["items"]] == [("overrides", section)]
    mark = f"is partly replaced by [{note}] “{PUSH}”"
    found = cli("search squash")
    assert found["items"][0]["id"] == section and f"{section} {mark}" in found["notices"]
    for text, is_marked in [
        (RULES.replace("85", "90").replace("- Squash", "* Squash"), True),
        (RULES.replace("- IMPORTANT: NEVER push directly to main.\n", ""), False),
    ]:
        clock.advance("1d")
        assert "changed both" not in str(cli("import markdown", put(repo / "CLAUDE.md", text)))
        told = lines(cli)
        assert "Squash on merge" in told[section] and not memory.similar()
        assert (mark in told[section]) == (f"replaces part of [{section}]" in told[note]) == is_marked


@pytest.mark.parametrize("verdict", ["both", "current"])
def test_a_verdict_lasts_until_its_own_rule_changes(cli, memory, agent, repo, ids, clock, verdict):
    def import_with(rule):
        clock.advance("1d")
        text = RULES.replace("IMPORTANT: NEVER push directly to main.", rule).replace("Squash on", "Rebase on")
        memory.import_data("markdown", put(repo / "CLAUDE.md", f"{text}- Name each branch after its issue.\n"))
        return bool(memory.similar())

    note = agent.save(PUSH)
    assert memory.similar()
    inbox.keep(memory.space, inbox.entries(memory.space), verdict)
    assert not import_with("IMPORTANT: NEVER push directly to main.")
    assert ("still says" in lines(cli)[note.id]) == (verdict == "current")
    assert import_with("Only admins push directly to main.")


@pytest.mark.parametrize(
    ("corrected", "is_paired"),
    [
        ("Coverage has to stay at 70% or above.", False),
        ("Coverage must stay above 90%.", True),
        ("Coverage must never stay above 70%.", True),
    ],
)
def test_a_corrected_rule_is_paired_unless_it_follows_the_note(memory, agent, repo, ids, clock, corrected, is_paired):
    agent.save("Coverage must stay above 70%", supersedes=[ids["Testing"]])
    clock.advance("1d")
    memory.import_data("markdown", put(repo / "CLAUDE.md", RULES.replace("Coverage must stay above 85%.", corrected)))
    assert bool(memory.similar()) == is_paired


def test_the_mark_outlasts_an_edit_of_another_rule_that_is_not_imported_yet(cli, agent, repo, ids):
    note = agent.save(PUSH, supersedes=[ids["Git"]])
    put(repo / "CLAUDE.md", RULES.replace("Squash on", "Rebase on"))
    assert "still says “IMPORTANT: NEVER" in lines(cli, "claude-code")[note.id]


def test_no_rule_is_quoted_if_it_is_unclear_which_a_note_replaces(cli, agent, ids):
    note = agent.save("Commit straight to trunk", supersedes=[ids["Git"]])
    for told in (" ".join(agent.take_notices()), lines(cli)[note.id]):
        assert "CLAUDE.md still has that section" in told and "conventional" not in told


def test_a_rejected_note_stays_away_when_the_rule_leaves_its_file(cli, memory, agent, repo, ids):
    first = agent.save(PUSH, pinned=True)
    second = agent.save(f"{PUSH}, as of today", supersedes=[first])
    cli("inbox done --all")
    memory.supersede(second, ids["Git"])
    memory.import_data("markdown", put(repo / "CLAUDE.md", RULES.partition("## Git")[0]))
    assert PUSH not in cli("brief")["text"]
    assert cli("log")["items"][0]["summary"] == "imported the removal of 3 notes"
    memory.undo()
    assert len(memory.notes("is:superseded")) == 2 and ids["Git"] in lines(cli)


def test_keeping_the_rule_restores_what_the_rejected_note_had_replaced(memory, agent, ids):
    first = agent.save("Open a pull request for each change", key="pull", what_failed="Direct pushes broke the build")
    memory.supersede(agent.save(PUSH, supersedes=[first]), ids["Git"])
    assert memory.log()[0].summary.startswith(f"replaced note “{PUSH}” with")
    assert (memory.show("pull").id, memory.show(first).superseded_by) == (first.id, None)


def test_removing_the_replaced_rule_does_not_pair_the_note_with_the_next_closest(memory, agent, repo, ids, clock):
    rules = f"{RULES}- Never push secrets to main.\n"
    memory.import_data("markdown", put(repo / "CLAUDE.md", rules))
    agent.save(PUSH, supersedes=[ids["Git"]])
    clock.advance("1d")
    corrected = rules.replace("- IMPORTANT: NEVER push directly to main.", "").replace("Squash", "Rebase")
    memory.import_data("markdown", put(repo / "CLAUDE.md", corrected))
    assert not memory.similar()


def test_a_note_that_is_rewritten_against_another_rule_of_the_section_is_paired(memory, agent, ids):
    agent.save(PUSH, key="git", supersedes=[ids["Git"]])
    agent.save("Merge without a squash", key="git")
    assert memory.similar()


@pytest.mark.parametrize(("edit", "is_newer"), [(("Squash", "Rebase"), False), (("NEVER", "Seldom"), True)])
def test_a_section_is_as_old_as_the_rule_in_question(cli, memory, agent, repo, ids, clock, edit, is_newer):
    note = agent.save(PUSH)
    clock.advance("1d")
    memory.import_data("markdown", put(repo / "CLAUDE.md", RULES.replace(*edit)))
    told = lines(cli)[ids["Git"]]
    assert (f"Possibly outdated: [{note.id}]" if is_newer else f"may contradict [{note.id}]") in told


@pytest.mark.parametrize(
    ("ending", "is_changed"),
    [(" unless it is a typo.", True), (", except typos", True), ("\n  . Ask first", False), (" <!-- sic -->", False)],
)
def test_a_rule_that_is_continued_has_changed(cli, repo, ids, ending, is_changed):
    put(repo / "CLAUDE.md", RULES.replace("to main.", f"to main{ending}"))
    assert ("imported from CLAUDE.md, which" in lines(cli)[ids["Git"]]) == is_changed


@pytest.mark.parametrize(
    ("other", "rule", "text"),
    [
        ("Retry a failed carrier request.", "Carrier requests time out in 10 s.", "Carrier requests time out in 30 s"),
        ("Never log an address.", "Write logs as plain text lines to stderr.", "Write logs as JSON lines to stdout"),
    ],
)
def test_common_words_settle_which_rule_a_note_replaces(cli, memory, repo, ids, other, rule, text):
    memory.import_data("markdown", put(repo / "CLAUDE.md", f"{RULES}- {other}\n- {rule}\n"))
    note = memory.save(text, supersedes=[ids["Git"]])
    assert f"still says “{rule}”" in lines(cli)[note.id]


def test_reversing_a_replacement_says_how(cli, memory, ids):
    note = memory.save(MYSQL, supersedes=[ids["Use"]])
    assert f"contextui supersede {ids['Use']} --clear" in cli.run("supersede", note.id, ids["Use"]).err


def test_a_rejected_text_is_not_marked_once_it_has_become_the_rule(memory, agent, repo, ids):
    memory.delete(agent.save(PUSH))
    assert "A person deleted or replaced" in hints(agent, PUSH)
    memory.import_data("markdown", put(repo / "CLAUDE.md", RULES.replace("IMPORTANT: NEVER", "Always")))
    assert "a person rejected it" not in agent.brief().text


def test_a_person_judges_again_if_it_is_unclear_whether_an_edit_is_the_correction(cli, memory, agent, repo, ids, clock):
    note = agent.save("Work on the trunk", supersedes=[ids["Git"]])
    clock.advance("1d")
    memory.import_data("markdown", put(repo / "CLAUDE.md", RULES.replace("Squash on", "Rebase on")))
    assert f"may contradict [{ids['Git']}]" in lines(cli)[note.id]
    memory.dismiss_similar([note, ids["Git"]])
    assert not memory.similar()


def test_the_inbox_calls_an_adr_a_rule_and_says_to_change_its_file(memory, agent, ids):
    agent.save(MYSQL, supersedes=[ids["Use"]])
    (entry,) = inbox.entries(space := memory.space)
    inbox.accept(space, [entry])
    assert entry.deed == "replaced an imported rule" and f"{ADR_FILE} still says" in " ".join(space.notices.take())


@pytest.mark.parametrize("start", ["## Testing", "## Git"])
def test_a_file_that_becomes_short_keeps_its_sections(memory, repo, ids, start):
    memory.import_data("markdown", put(repo / "CLAUDE.md", f"# CLAUDE.md\n\n{RULES[RULES.index(start) :]}"))
    kept = {note.title.split()[0]: note.id for note in memory.notes() if note.source == "CLAUDE.md"}
    assert kept == {title: ids[title] for title in ("Testing", "Git") if RULES.index(title) > RULES.index(start)}


@pytest.mark.parametrize("has_model", [False, True])
def test_each_note_that_is_warned_of_a_section_is_listed_against_it(cli, memory, agent, ids, request, has_model):
    if has_model:
        request.getfixturevalue("model")
        search.embed(memory.space)
    why = {"rationale": "Reviews took days and nobody read them", "what_failed": "A merge queue was flaky"}
    assert "what CLAUDE.md says" in hints(agent, "Push straight to main when the tests pass", **why)
    assert "what CLAUDE.md says" in hints(agent, "Merge without a squash")
    assert hints(agent, "The main server is in Dublin") == ""
    groups = memory.similar()
    assert [[note.id for note in group.notes][1:] for group in groups] == [[ids["Git"]]] * 2
    for group, query in zip(groups, ("squash", "push main"), strict=True):
        assert {hit.item.id: hit.contradicts for hit in memory.search(query)}[ids["Git"]] == group.notes[0].id
    note = groups[0].notes[0].id
    assert f"To keep the rule: `contextui supersede {note} {ids['Git']}`" in " ".join(cli.text("similar").split())


def test_a_persons_pin_that_is_kept_by_command_does_not_take_the_agents_key(memory, agent, clock):
    kept = memory.save("Access tokens expire after 15 minutes", pinned=True)
    clock.advance("1d")
    memory.supersede(agent.save("Access tokens expire after 60 minutes", key="tokens", pinned=True), kept)
    assert memory.show(kept).key is None


async def test_the_cursor_stays_on_a_note_when_its_look_alike_is_found(memory, agent, ids):
    agent.save(PUSH)
    agent.save("Thumbnails are 200 pixels wide")
    async with running(memory) as ui:
        await ui.press("0", "j")
        assert memory.similar()
        ui.app.reload()
        await ui.press(">")
    assert [note.body for note in memory.notes("is:superseded")] == [PUSH]


@pytest.mark.parametrize("choice", ["MySQL", "Oracle", "Oracle instead of MySQL"])
def test_the_next_adr_is_paired_unless_it_follows_the_note(cli, agent, repo, choice):
    adr = ADR.replace("store orders", "store orders, invoices and refunds")
    cli("import markdown", put(repo / ADR_FILE, adr))
    agent.save("We will store orders, invoices and refunds in MySQL", supersedes=["0001-use-postgres"])
    put(repo / ADR_FILE, adr.replace("Accepted", "Superseded by [2](0002-orders.md)"))
    put(repo / "docs/adr/0002-orders.md", adr.replace("1. Use", "2. Use").replace("PostgreSQL", choice))
    assert "changed both" not in cli.text("import markdown", repo / "docs/adr")
    assert bool(agent.similar()) == (choice != "MySQL")


def test_an_import_names_the_field_that_it_overwrites_and_no_conflict(cli, memory, repo, ids):
    memory.edit(ids["Use"], priority="high")
    put(repo / ADR_FILE, "---\npriority: low\n---\n" + ADR.replace("Accepted", "Deprecated"))
    told = " ".join(cli.text("import markdown", repo / "docs/adr").split())
    assert "“priority”" in told and "conflicts" not in told


def test_a_correction_may_take_up_a_word_that_another_rule_has(memory, agent, repo):
    rules = "- Format the code with black before each commit.\n- Lint with ruff.\n- Run the tests with make test.\n"
    memory.import_data("markdown", put(repo / "CLAUDE.md", rules))
    agent.save("Format the code with ruff, not black.", supersedes=["CLAUDE"])
    memory.import_data("markdown", put(repo / "CLAUDE.md", rules.replace("black", "ruff")))
    assert not memory.similar()


@pytest.mark.parametrize("how", ["undo", "clear", "delete", "take back"])
def test_a_partial_replacement_can_be_ended(cli, memory, agent, ids, how):
    note = agent.save(PUSH, supersedes=[ids["Git"]])
    (entry,) = cli("inbox")["items"]
    assert entry["urgent"] and entry["ids"] == [note.id, ids["Git"]] and "replaced an imported rule" in entry["summary"]
    assert "partly replaced" in lines(cli)[ids["Git"]]
    {
        "undo": agent.undo,
        "clear": lambda: memory.supersede(ids["Git"], None),
        "delete": lambda: memory.delete(note),
        "take back": lambda: inbox.reject(memory.space, inbox.entries(memory.space)),
    }[how]()
    assert "replace" not in "".join(lines(cli).values())
    assert ids["Git"] not in [entry["id"] for entry in cli("inbox")["items"]]


def test_the_inbox_says_that_a_rejected_note_came_back_to_replace_the_rule(memory, agent, ids):
    memory.supersede(agent.save(PUSH), ids["Git"])
    agent.save(PUSH, supersedes=[ids["Git"]])
    (entry,) = memory.inbox()
    assert entry.summary.endswith("had rejected, to replace another") and entry.ids[1:] == [ids["Git"]]


def test_a_note_on_a_context_branch_replaces_a_rule_only_there(cli, memory, ids):
    cli("branch start trunk")
    memory.save(PUSH, supersedes=[ids["Git"]])
    assert "partly replaced" in cli("brief")["text"] and "partly replaced" not in lines(cli)[ids["Git"]]
    cli("branch merge")
    assert "partly replaced" in lines(cli)[ids["Git"]]


def test_a_note_that_restates_the_other_rules_supersedes_the_section(memory, ids):
    memory.save(f"Use conventional commits. {PUSH}. Squash on merge.", supersedes=[ids["Git"]])
    assert [one.id for one in memory.notes("is:superseded")] == [ids["Git"]]


@pytest.mark.parametrize("has_others", [True, False])
@pytest.mark.parametrize("key", [None, "push"])
def test_a_repeated_save_does_not_replace_the_corrected_rule(cli, memory, agent, repo, ids, clock, has_others, key):
    rules = RULES if has_others else RULES.replace("- Use conventional commits.", "").replace("- Squash on merge.", "")
    memory.import_data("markdown", put(repo / "CLAUDE.md", rules))
    agent.save(PUSH, key=key, supersedes=[ids["Git"]])
    assert bool(memory.notes("is:superseded")) != has_others
    clock.advance("1d")
    memory.import_data("markdown", put(repo / "CLAUDE.md", rules.replace("IMPORTANT: NEVER", "You may")))
    agent.take_notices()
    agent.save(PUSH, key=key, supersedes=[ids["Git"]])
    told = lines(cli)
    assert "You may push" in told[ids["Git"]]
    assert "still says" not in " ".join([*told.values(), *agent.take_notices()])


@pytest.mark.parametrize("is_pinned", [False, True])
async def test_a_note_against_a_rule_has_one_entry(cli, memory, agent, ids, is_pinned):
    note = agent.save(PUSH, pinned=is_pinned)
    for filter in ("", "is:similar", "is:unreviewed"):
        (entry,) = cli(f"inbox {filter}")["items"]
        assert (entry["reason"], entry["urgent"], entry["ids"]) == ("similar", is_pinned, [note.id, ids["Git"]])
    async with running(memory) as ui:
        await ui.press("0", "r")
    assert [one.id for one in memory.notes("is:deleted")] == [note.id] and cli("inbox")["items"] == []


def test_an_adr_stays_superseded_until_its_decision_changes(cli, memory, repo, ids):
    note = memory.save(MYSQL, supersedes=[ids["Use"]])
    cli("import markdown", put(repo / ADR_FILE, f"{ADR}\n## Notes\n\nBackups run nightly.\n"))
    told = lines(cli)
    assert ids["Use"] not in told and "PostgreSQL 15.”" in told[note.id]
    for database, is_paired in (("MySQL", False), ("Oracle", True)):
        cli("import markdown", put(repo / ADR_FILE, ADR.replace("PostgreSQL", database)))
        assert "still says" not in "".join(lines(cli).values()) and not memory.notes("is:superseded")
        assert bool(memory.similar()) == is_paired


def test_a_hint_quotes_an_adrs_decision_and_not_its_context(memory, agent, repo):
    memory.import_data("markdown", put(repo / ADR_FILE, f"{ADR}\n## Context\n\nOrders are stored in MySQL 8 today.\n"))
    assert "We will store orders in PostgreSQL 15.”" in hints(agent, MYSQL)


def test_why_lists_what_was_imported_from_a_file(cli, ids):
    assert [(one["id"], one["section"]) for one in cli("why", ADR_FILE)["items"]] == [(ids["Use"], "decision")]
    assert cli("why CLAUDE.md:1-2")["items"] == []
