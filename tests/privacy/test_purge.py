"""A purge erases every copy that contextui made of a text, and nobody else's words."""

import json
from itertools import permutations
from random import Random

import pytest

from contextui import NotFound
from contextui.actions import branches, checkpoints, editor, history, issues, plans, projects, records
from contextui.actions.workspace import continue_backup
from contextui.compat.contextgit import saves
from contextui.compat.savecontext import items
from contextui.compat.savecontext.sessions import channel_label
from contextui.store import backups, health, purge_rules, recovery, vectors
from contextui.store.database import Store
from tests.cli.shell import Shell
from tests.support import (
    Memory,
    approve_plan,
    files_holding,
    found,
    git,
    make_repository,
    purge,
    reread,
    switch_branch,
    titles,
    told,
)

WORD = "zxqvwombat"
OWN = "ownwords"
PLAN = f"# Ship\n\n1. Log in with {WORD}\n   - [ ] Check {OWN}\n2. Log in with care\n"


def on_a_branch(memory):
    there = switch_branch(memory, "experiment")
    there.start_branch("trial")
    return there


def summary_from_its_note(memory):
    return memory.wrap_up(f"Done.\nThe password is {WORD}", remaining=[OWN]).note


def summary_from_its_checkpoint(memory):
    memory.save(OWN, kind="decision")
    return memory.wrap_up(f"Done.\nThe password is {WORD}").checkpoint


def short_summary_from_its_checkpoint(memory):
    memory.save(OWN)
    return memory.handoff(f"The password is {WORD}").checkpoint


def name_of_a_wrap_up_as_a_tag(memory):
    memory.save("Earlier", tags=[OWN])
    return memory.wrap_up("Done", name=f"Using {WORD}").checkpoint


def remaining_items_carried_forward(memory):
    first = memory.wrap_up("One", remaining=[f"Replace {WORD}", "Test"]).checkpoint
    memory.wrap_up("Two")
    memory.compact(OWN)
    return first


def issues_from_remaining_items(memory):
    checkpoint = memory.create_checkpoint("before", remaining=[f"Replace {WORD}"])
    (issue,) = checkpoints.issues_from_remaining(memory.space, checkpoint.id)
    memory.edit(issues.clone(memory.space, issue.id).id, description=OWN)
    return checkpoint


def parts_of_a_split(memory):
    memory.save("Held", tags=["a"])
    source = memory.create_checkpoint("all", remaining=[WORD], filter=f"-{WORD}")
    checkpoints.split(memory.space, source.id, [checkpoints.Part("part", "tag:a", summary=OWN)])
    return source


def note_that_a_restore_brought_back(memory):
    note = memory.save(WORD, key="db")
    memory.create_checkpoint(OWN)
    memory.edit(note.id, body="Clean")
    memory.restore(OWN)
    return note


def copy_on_a_context_branch(memory):
    (memory.directory / WORD).write_text("Text\n")
    note = memory.save("Old", key="db", rationale=WORD, tags=[WORD], metadata={"a": WORD}, files=[WORD], source=WORD)
    (memory.directory / WORD).unlink()
    there = on_a_branch(memory)
    there.tag(there.save(OWN, key="db").id, add=["kept"], remove=[WORD])
    return note


def copy_on_a_merged_branch(memory):
    note = memory.save("Old", key="db", rationale=WORD)
    there = on_a_branch(memory)
    there.save(OWN, key="db")
    memory.edit(note.id, what_failed=f"{WORD} again")
    there.merge_branch()
    return note


def note_that_a_merged_one_began_as(memory):
    memory.save(OWN, key="db", rationale=WORD)
    there = on_a_branch(memory)
    copy = there.save("New", key="db")
    there.merge_branch()
    return copy


def conflicted(memory):
    note = memory.save("Old", key="db")
    there = on_a_branch(memory)
    copy = there.save(f"Use {WORD}", key="db", rationale=f"Since {WORD} works")
    memory.edit(note.id, body=OWN)
    there.merge_branch()
    return copy


def texts_joined_by_resolving(memory):
    copy = conflicted(memory)
    memory.resolve(copy.id, text=f"{OWN}. Use {WORD}")
    return copy


def clones(memory):
    issue = memory.create_issue(f"Fix {WORD}", description=f"The password is {WORD}\nin prod", tags=[WORD])
    issues.clone(memory.space, issues.clone(memory.space, issue.id).id, OWN)
    return issue


def edited_clones(memory):
    issue = memory.create_issue("Fix it", description=f"The root password is {WORD}")
    for text in (f"The root password is {WORD}, {OWN}", f"The new root password was {WORD}"):
        memory.edit(issues.clone(memory.space, issue.id).id, description=text)
    return issue


def clone_of_appended_text(memory):
    issue = memory.create_issue("Fix it", description="First")
    memory.edit(issue.id, append=WORD)
    memory.edit(issues.clone(memory.space, issue.id, "Other").id, append=OWN)
    return issue


def steps_of_a_plan(memory):
    plan = memory.create_plan("Ship", PLAN.replace(OWN, "it"))
    memory.create_issue(OWN, plan=plan.id)
    return plan


def step_in_its_plan(memory):
    memory.create_plan("Ship", PLAN)
    return next(issue for issue in memory.issues() if WORD in issue.title)


def step_in_a_revised_plan(memory):
    approve_plan(memory, PLAN, "file")
    approve_plan(memory, PLAN.replace("1. ", f"1. Log in with {OWN}\n1. "), "file")
    return next(issue for issue in memory.issues() if WORD in issue.title)


def moved_plan(memory):
    there = Memory(memory.store, make_repository(memory.directory.with_name("blog")))
    there.save(OWN)
    plan = memory.create_plan(WORD, f"1. {WORD}\n")
    plans.move_to_project(memory.space, plan.id, "blog")
    return plan


def name_of_a_session(memory):
    session = memory.start_session(f"Try {WORD}", f"With {WORD}")
    items.save_keyed(memory.space, "session", "a", {"body": OWN, "channel": channel_label(session.name)})
    memory.wrap_up()
    return session


def abandoned_branch(memory):
    there = switch_branch(memory, "experiment")
    branch = there.start_branch(f"try {WORD}", f"Log in as {WORD}")
    there.abandon_branch(reason=OWN)
    return branch


def merged_branch(memory):
    there = switch_branch(memory, "experiment")
    branch = there.start_branch(WORD, WORD)
    there.save(OWN)
    saves.merge_and_record(there.space, branch.id)
    return branch


def earlier_names_of_the_project(memory):
    memory.save(OWN)
    projects.update(memory.space, name=WORD, description=f"Log in as {WORD}")
    return projects.update(memory.space, name="Shop", description="Clean")


def undone_session(memory):
    memory.save(OWN)
    session = memory.start_session(WORD)
    memory.undo()
    return session


def undone_branch(memory):
    memory.save(OWN)
    branch = memory.start_branch(WORD, WORD)
    memory.undo()
    return branch


PLANTINGS = [
    summary_from_its_note, summary_from_its_checkpoint, short_summary_from_its_checkpoint, name_of_a_wrap_up_as_a_tag,
    remaining_items_carried_forward, issues_from_remaining_items, parts_of_a_split, note_that_a_restore_brought_back,
    copy_on_a_context_branch, copy_on_a_merged_branch, note_that_a_merged_one_began_as, conflicted,
    texts_joined_by_resolving, clones, edited_clones, clone_of_appended_text, steps_of_a_plan, step_in_its_plan,
    step_in_a_revised_plan, moved_plan, name_of_a_session, abandoned_branch, merged_branch,
    earlier_names_of_the_project, undone_session, undone_branch,
]  # fmt: skip


def live_text(store):
    query = "SELECT title, body, extra, (SELECT group_concat(target) FROM link WHERE source = uid) FROM record"
    return str(store.run(f"{query} WHERE deleted_at IS NULL"))


def is_sound(store):
    return not (health.count_mismatched_records(store) or health.index_faults(store) or health.integrity_faults(store))


@pytest.mark.parametrize("plant", PLANTINGS)
def test_no_copy_is_left_in_any_file_and_other_words_stay(memory, home, tmp_path, plant):
    memory.settings.set("checkpoints.export", "true")
    record = plant(memory)
    continue_backup(memory.space, 60)
    backup = backups.back_up(memory.store).path
    assert files_holding(home, WORD)

    purge(memory, record.id)

    assert files_holding(tmp_path, WORD) == [] and not list(tmp_path.rglob(f"*{WORD}*"))
    assert OWN in live_text(memory.store) and is_sound(memory.store)
    assert "is also in" not in told(memory)
    assert WORD not in str([(one, history.changes(memory.space, one)) for one in memory.log()])
    (tmp_path / "restored").mkdir()
    (tmp_path / "restored" / "store.db").write_bytes((home / backup).read_bytes())
    restored = Store(tmp_path / "restored")
    assert OWN in live_text(restored) and is_sound(restored)


@pytest.mark.parametrize(("tag", "is_reported"), [("authentication", False), ("hunter2hunter2", True)])
def test_a_shared_tag_is_reported_only_if_it_could_be_a_secret(memory, tag, is_reported):
    note = memory.save("Access tokens last 15 minutes", tags=[tag])
    other = memory.save("Back off exponentially", tags=[tag])
    memory.split(memory.create_checkpoint("before"), {"sign-in": f"tag:{tag}"})
    purge(memory, note.id)
    notices = told(memory)
    assert ("is also in" in notices, other.id in notices) == (is_reported, is_reported)


def test_a_copy_keeps_what_was_added_and_one_with_nothing_else_is_deleted(memory):
    issue = memory.create_issue("Fix the login", description=f"Password: {WORD}", tags=[WORD])
    bare, edited = issues.clone(memory.space, issue.id), issues.clone(memory.space, issue.id, "Mine")
    memory.edit(edited.id, description=f"Before\nPassword: {WORD} at first\nAfter", tags=[WORD, "mine"])
    purge(memory, issue.id)
    edited = reread(memory, edited)
    assert (edited.title, edited.tags) == ("Mine", ["mine"])
    assert edited.description == "Before\n[20 characters purged] at first\nAfter"
    assert reread(memory, bare).deleted and titles(memory.ready()) == ["Mine"]
    assert f"issue {bare.id} (deleted)" in (said := told(memory)) and f"issue {edited.id}" in said


def test_equal_text_that_is_no_copy_stays_and_is_named(memory, agent):
    text = f"The password is {WORD}"
    original, typed = memory.create_issue(text), agent.save(text)
    first, second = issues.clone(memory.space, original.id), issues.clone(memory.space, original.id)
    purge(memory, first.id)
    assert [reread(memory, one).title for one in (original, typed, second)] == [text] * 3
    assert all(one.id in told_of for told_of in [told(memory)] for one in (original, typed, second))


def test_a_step_takes_only_its_own_line_out_of_the_plan(memory):
    plan = memory.create_plan("Ship", "1. Deploy\n2. Deploy the docs\n")
    purge(memory, "Deploy")
    assert reread(memory, plan).body.split("\n")[:2] == ["1. [6 characters purged]", "2. Deploy the docs"]
    assert titles(memory.issues()) == ["Deploy the docs"]


def test_a_project_and_a_context_branch_live_on(memory):
    there = switch_branch(memory, "experiment")
    branch, note = there.start_branch(WORD, WORD), there.save("Experimental")
    projects.update(there.space, name=f"{WORD} shop", description=WORD)
    assert (purge(there, f"{WORD} shop").name, projects.current(there.space).description) == ("shop", None)
    assert (purge(there, WORD).name, branches.current(there.space).description) == (branch.id, None)
    assert titles(there.notes()) == [note.title] and not switch_branch(there, "main").notes()


def test_files_keep_what_is_not_purged(memory, repo, home, tmp_path):
    secret = memory.save(f"# Use {WORD}", key="db", kind="decision", rationale=f"{WORD} is strong. " * 30)
    memory.save("Use tabs", key="style", kind="decision")
    memory.create_checkpoint("before")
    git(repo, "worktree", "add", tmp_path / "other")
    path = tmp_path / checkpoints.export(Memory(memory.store, tmp_path / "other").space, "before").path
    path.write_text(path.read_text() + f"{OWN}\n")
    memory.export("devmcp")
    draft = editor.keep_draft(home, f"{OWN}\n# Use {WORD} or not\nMind the db\n")

    purge(memory, secret.id)

    assert files_holding(tmp_path, WORD) == []
    assert OWN in path.read_text() and "- Use tabs" in path.read_text()
    assert OWN in draft.read_text() and "Mind the db" in draft.read_text()
    assert "Use tabs" in (repo / "ai-context" / "decisions.md").read_text()
    memory.export("devmcp")


def test_the_copy_of_a_cited_file_goes_unless_another_note_cites_it(memory, repo):
    (repo / "a.txt").write_text("One\n"), (repo / "b.txt").write_text("Two\n")
    note, _ = memory.save("First", files=["a.txt", "b.txt"]), memory.save("Second", files=["b.txt"])
    assert memory.store.value("SELECT count(*) FROM original") == 2
    purge(memory, note.id)
    assert memory.store.value("SELECT count(*) FROM original") == 1


def test_vectors_go_and_a_copy_is_queued_for_new_ones(memory):
    issue = memory.create_issue("Fix it", description=WORD)
    clone, other = issues.clone(memory.space, issue.id, OWN), memory.save("Other")
    file = vectors.VectorFile(memory.store, "model")
    file.follow(memory.store)
    file.put(
        vectors.RecordVectors(change, uid, memory.project, b"vector", [b"sketch"]) for change, uid in file.queued(10)
    )
    purge(memory, issue.id)
    assert list(file.of([issue.uid, clone.uid, other.uid])) == [other.uid]
    assert [uid for _, uid in file.queued(10)] == [clone.uid]


@pytest.mark.parametrize("is_released", [False, True])
def test_the_text_of_a_claim_can_be_purged(memory, home, is_released):
    memory.claim(f"Rotate {WORD}"), memory.claim(OWN)
    if is_released:
        memory.release(f"Rotate {WORD}")
    continue_backup(memory.space, 60)
    backups.back_up(memory.store)
    assert Shell()("purge --yes", f"rotate {WORD}", "-C", memory.directory)["record"] == "claim"
    assert files_holding(home, WORD) == [] and [one.title for one in memory.claims()] == [OWN]
    with pytest.raises(NotFound):
        records.purge(memory.space, f"rotate {WORD}")


def test_what_a_recovery_set_aside_goes_only_if_it_has_the_record(memory, home, repo):
    memory.save(WORD)
    memory.store.close()
    recovery.recover(home)
    memory = Memory.open(repo)
    purge(memory, memory.save("Saved since").id)
    assert recovery.replaced_stores(home)
    purge(memory, WORD)
    assert files_holding(home, WORD) == [] and "damaged" in told(memory)


def test_a_backup_from_elsewhere_brings_no_copy_back(memory, home, repo, tmp_path):
    issue = clones(memory)
    backups.back_up(memory.store, tmp_path / "copy.db")
    purge(memory, issue.id)
    memory.store.close()
    recovery.recover(home, [tmp_path / "copy.db"])
    assert files_holding(home, WORD) == [] and found(Memory.open(repo), OWN) == [OWN]


def test_an_export_that_was_imported_and_undone_can_be_purged(memory, home, tmp_path):
    other = Memory(Store(tmp_path / "other"), make_repository(tmp_path / "blog"))
    note = other.save(WORD)
    other.save(OWN), memory.save("Here")
    other.export("contextui", str(tmp_path / "all.jsonl"))
    memory.import_data("contextui", tmp_path / "all.jsonl")
    memory.undo()
    purge(memory, note.id)
    assert files_holding(home, WORD) == [] and files_holding(home, OWN)


def test_erasing_gives_one_result_in_any_order_and_any_number_of_times():
    random = Random(1)
    for _ in range(500):
        text = "".join(random.choices(["a", "bc", " ", "\n", "é", "[3 characters purged]"], k=random.randint(1, 12)))
        spans = [tuple(sorted(random.sample(range(25), 2))) for _ in range(3)]
        results = {purge_rules.without(text, spans)}
        for order in permutations(spans):
            left = text
            for span in (*order, order[0]):
                left = purge_rules.without(left, [span])
            results.add(left)
        assert len(results) == 1, (text, spans)


def test_the_journal_names_places_and_no_text(memory):
    purge(memory, clones(memory).id)
    (listed,) = memory.store.column("SELECT fields -> 'erased' FROM change WHERE fields -> 'erased' IS NOT NULL")
    assert {place[2] for place in json.loads(listed)} == {"title", "body", "tag:"}
