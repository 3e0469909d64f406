"""A purge erases every copy that contextui made of a text, and nobody else's words."""

import json
from itertools import permutations
from random import Random

import pytest

from contextui.actions import editor, records, wrap_up
from contextui.compat.contextgit import saves
from contextui.compat.savecontext import items
from contextui.compat.savecontext.sessions import channel_label
from contextui.core import (
    branches,
    checkpoint_restore,
    checkpoint_resume,
    checkpoint_split,
    checkpoints,
    claims,
    conflicts,
    edits,
    history,
    issues,
    notes,
    plans,
    projects,
    purges,
    sessions,
    undo,
)
from contextui.core.workspace import Workspace
from contextui.errors import NotFound
from contextui.store import backups, health, purge_rules, recovery, vectors
from contextui.store.database import Store
from contextui.transfer import exporter, importer
from contextui.transfer.sources import open_source
from tests.cli.shell import Shell
from tests.support import files_holding, found, git, make_repository, reread, save, switch_branch, titles, told

WORD = "zxqvwombat"
OWN = "ownwords"
PLAN = f"# Ship\n\n1. Log in with {WORD}\n   - [ ] Check {OWN}\n2. Log in with care\n"


def on_a_branch(space):
    there = switch_branch(space, "experiment")
    branches.start(there, "trial")
    return there


def summary_from_its_note(space):
    return wrap_up.wrap_up(space, f"Done.\nThe password is {WORD}", remaining=[OWN]).note


def summary_from_its_checkpoint(space):
    save(space, OWN, kind="decision")
    return wrap_up.wrap_up(space, f"Done.\nThe password is {WORD}").checkpoint


def short_summary_from_its_checkpoint(space):
    save(space, OWN)
    return wrap_up.handoff(space, f"The password is {WORD}").checkpoint


def name_of_a_wrap_up_as_a_tag(space):
    save(space, "Earlier", tags=[OWN])
    return wrap_up.wrap_up(space, "Done", name=f"Using {WORD}").checkpoint


def remaining_items_carried_forward(space):
    first = wrap_up.wrap_up(space, "One", remaining=[f"Replace {WORD}", "Test"]).checkpoint
    wrap_up.wrap_up(space, "Two")
    wrap_up.compact(space, OWN)
    return first


def issues_from_remaining_items(space):
    checkpoint = checkpoints.create_checkpoint(space, "before", remaining=[f"Replace {WORD}"])
    (issue,) = checkpoint_resume.issues_from_remaining(space, checkpoint.id)
    edits.edit(space, issues.clone(space, issue.id).id, {"description": OWN})
    return checkpoint


def parts_of_a_split(space):
    save(space, "Held", tags=["a"])
    source = checkpoints.create_checkpoint(space, "all", remaining=[WORD], filter=f"-{WORD}")
    checkpoint_split.split(space, source.id, [checkpoint_split.Part("part", "tag:a", summary=OWN)])
    return source


def note_that_a_restore_brought_back(space):
    note = save(space, WORD, key="db")
    checkpoints.create_checkpoint(space, OWN)
    edits.edit(space, note.id, {"body": "Clean"})
    checkpoint_restore.restore(space, OWN)
    return note


def copy_on_a_context_branch(space):
    (space.directory / WORD).write_text("Text\n")
    note = save(space, "Old", key="db", rationale=WORD, tags=[WORD], metadata={"a": WORD}, files=[WORD], source=WORD)
    (space.directory / WORD).unlink()
    there = on_a_branch(space)
    edits.tag(there, [save(there, OWN, key="db").id], add=["kept"], remove=[WORD])
    return note


def copy_on_a_merged_branch(space):
    note = save(space, "Old", key="db", rationale=WORD)
    there = on_a_branch(space)
    save(there, OWN, key="db")
    edits.edit(space, note.id, {"what_failed": f"{WORD} again"})
    branches.merge(there)
    return note


def note_that_a_merged_one_began_as(space):
    save(space, OWN, key="db", rationale=WORD)
    there = on_a_branch(space)
    copy = save(there, "New", key="db")
    branches.merge(there)
    return copy


def conflicted(space):
    note = save(space, "Old", key="db")
    there = on_a_branch(space)
    copy = save(there, f"Use {WORD}", key="db", rationale=f"Since {WORD} works")
    edits.edit(space, note.id, {"body": OWN})
    branches.merge(there)
    return copy


def texts_joined_by_resolving(space):
    copy = conflicted(space)
    conflicts.resolve(space, copy.id, text=f"{OWN}. Use {WORD}")
    return copy


def clones(space):
    issue = issues.create_issue(space, f"Fix {WORD}", description=f"The password is {WORD}\nin prod", tags=[WORD])
    issues.clone(space, issues.clone(space, issue.id).id, OWN)
    return issue


def edited_clones(space):
    issue = issues.create_issue(space, "Fix it", description=f"The root password is {WORD}")
    for text in (f"The root password is {WORD}, {OWN}", f"The new root password was {WORD}"):
        edits.edit(space, issues.clone(space, issue.id).id, {"description": text})
    return issue


def clone_of_appended_text(space):
    issue = issues.create_issue(space, "Fix it", description="First")
    edits.edit(space, issue.id, append=WORD)
    edits.edit(space, issues.clone(space, issue.id, "Other").id, append=OWN)
    return issue


def steps_of_a_plan(space):
    plan = plans.create_plan(space, "Ship", PLAN.replace(OWN, "it"))
    issues.create_issue(space, OWN, plan=plan.id)
    return plan


def step_in_its_plan(space):
    plans.create_plan(space, "Ship", PLAN)
    return next(issue for issue in issues.listing(space) if WORD in issue.title)


def step_in_a_revised_plan(space):
    plans.save_approved(space, PLAN, "file")
    plans.save_approved(space, PLAN.replace("1. ", f"1. Log in with {OWN}\n1. "), "file")
    return next(issue for issue in issues.listing(space) if WORD in issue.title)


def moved_plan(space):
    there = Workspace(space.store, make_repository(space.directory.with_name("blog")))
    save(there, OWN)
    plan = plans.create_plan(space, WORD, f"1. {WORD}\n")
    plans.move_plan(space, plan.id, there)
    return plan


def name_of_a_session(space):
    session = sessions.start(space, f"Try {WORD}", f"With {WORD}")
    items.save_keyed(space, "session", "a", {"body": OWN, "channel": channel_label(session.name)})
    wrap_up.wrap_up(space)
    return session


def abandoned_branch(space):
    there = switch_branch(space, "experiment")
    branch = branches.start(there, f"try {WORD}", f"Log in as {WORD}")
    branches.abandon(there, reason=OWN)
    return branch


def merged_branch(space):
    there = switch_branch(space, "experiment")
    branch = branches.start(there, WORD, WORD)
    save(there, OWN)
    saves.merge_and_record(there, branch.id)
    return branch


def earlier_names_of_the_project(space):
    save(space, OWN)
    projects.update(space, name=WORD, description=f"Log in as {WORD}")
    return projects.update(space, name="Shop", description="Clean")


def undone_session(space):
    save(space, OWN)
    session = sessions.start(space, WORD)
    undo.undo(space)
    return session


def undone_branch(space):
    save(space, OWN)
    branch = branches.start(space, WORD, WORD)
    undo.undo(space)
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
def test_no_copy_is_left_in_any_file_and_other_words_stay(space, home, tmp_path, plant):
    space.settings.set("checkpoints.export", "true")
    record = plant(space)
    space.back_up(60)
    backup = backups.back_up(space.store).path
    assert files_holding(home, WORD)

    purges.purge(space, record.id)

    assert files_holding(tmp_path, WORD) == [] and not list(tmp_path.rglob(f"*{WORD}*"))
    assert OWN in live_text(space.store) and is_sound(space.store)
    assert "is also in" not in told(space)
    assert WORD not in str([(one, history.changes(space, one)) for one in history.log(space)])
    (tmp_path / "restored").mkdir()
    (tmp_path / "restored" / "store.db").write_bytes((home / backup).read_bytes())
    restored = Store(tmp_path / "restored")
    assert OWN in live_text(restored) and is_sound(restored)


def test_a_copy_keeps_what_was_added_and_one_with_nothing_else_is_deleted(space):
    issue = issues.create_issue(space, "Fix the login", description=f"Password: {WORD}", tags=[WORD])
    bare, edited = issues.clone(space, issue.id), issues.clone(space, issue.id, "Mine")
    edits.edit(space, edited.id, {"description": f"Before\nPassword: {WORD} at first\nAfter", "tags": [WORD, "mine"]})
    purges.purge(space, issue.id)
    edited = reread(space, edited)
    assert (edited.title, edited.tags) == ("Mine", ["mine"])
    assert edited.description == "Before\n[20 characters purged] at first\nAfter"
    assert reread(space, bare).deleted and titles(issues.ready(space)) == ["Mine"]
    assert f"issue {bare.id} (deleted)" in (said := told(space)) and f"issue {edited.id}" in said


def test_equal_text_that_is_no_copy_stays_and_is_named(space, agent):
    text = f"The password is {WORD}"
    original, typed = issues.create_issue(space, text), save(agent, text)
    first, second = issues.clone(space, original.id), issues.clone(space, original.id)
    purges.purge(space, first.id)
    assert [reread(space, one).title for one in (original, typed, second)] == [text] * 3
    assert all(one.id in told_of for told_of in [told(space)] for one in (original, typed, second))


def test_a_step_takes_only_its_own_line_out_of_the_plan(space):
    plan = plans.create_plan(space, "Ship", "1. Deploy\n2. Deploy the docs\n")
    purges.purge(space, "Deploy")
    assert reread(space, plan).body.split("\n")[:2] == ["1. [6 characters purged]", "2. Deploy the docs"]
    assert titles(issues.listing(space)) == ["Deploy the docs"]


def test_a_project_and_a_context_branch_live_on(space):
    there = switch_branch(space, "experiment")
    branch, note = branches.start(there, WORD, WORD), save(there, "Experimental")
    projects.update(there, name=f"{WORD} shop", description=WORD)
    assert (purges.purge(there, f"{WORD} shop").name, projects.current(there).description) == ("shop", None)
    assert (purges.purge(there, WORD).name, branches.current(there).description) == (branch.id, None)
    assert titles(notes.listing(there)) == [note.title] and not notes.listing(switch_branch(there, "main"))


def test_files_keep_what_is_not_purged(space, repo, home, tmp_path):
    secret = save(space, f"# Use {WORD}", key="db", kind="decision", rationale=f"{WORD} is strong. " * 30)
    save(space, "Use tabs", key="style", kind="decision")
    checkpoints.create_checkpoint(space, "before")
    git(repo, "worktree", "add", tmp_path / "other")
    path = tmp_path / checkpoints.export(Workspace(space.store, tmp_path / "other"), "before").path
    path.write_text(path.read_text() + f"{OWN}\n")
    exporter.write(space, "devmcp")
    draft = editor.keep_draft(home, f"{OWN}\n# Use {WORD} or not\nMind the db\n")

    purges.purge(space, secret.id)

    assert files_holding(tmp_path, WORD) == []
    assert OWN in path.read_text() and "- Use tabs" in path.read_text()
    assert OWN in draft.read_text() and "Mind the db" in draft.read_text()
    assert "Use tabs" in (repo / "ai-context" / "decisions.md").read_text()
    exporter.write(space, "devmcp")


def test_the_copy_of_a_cited_file_goes_unless_another_note_cites_it(space, repo):
    (repo / "a.txt").write_text("One\n"), (repo / "b.txt").write_text("Two\n")
    note, _ = save(space, "First", files=["a.txt", "b.txt"]), save(space, "Second", files=["b.txt"])
    assert space.store.value("SELECT count(*) FROM original") == 2
    purges.purge(space, note.id)
    assert space.store.value("SELECT count(*) FROM original") == 1


def test_vectors_go_and_a_copy_is_queued_for_new_ones(space):
    issue = issues.create_issue(space, "Fix it", description=WORD)
    clone, other = issues.clone(space, issue.id, OWN), save(space, "Other")
    file = vectors.VectorFile(space.store, "model")
    file.follow(space.store)
    file.put(
        vectors.RecordVectors(change, uid, space.project, b"vector", [b"sketch"]) for change, uid in file.queued(10)
    )
    purges.purge(space, issue.id)
    assert list(file.of([issue.uid, clone.uid, other.uid])) == [other.uid]
    assert [uid for _, uid in file.queued(10)] == [clone.uid]


@pytest.mark.parametrize("is_released", [False, True])
def test_the_text_of_a_claim_can_be_purged(space, home, is_released):
    claims.claim(space, f"Rotate {WORD}"), claims.claim(space, OWN)
    if is_released:
        claims.release(space, f"Rotate {WORD}")
    space.back_up(60)
    backups.back_up(space.store)
    assert Shell()("purge --yes", f"rotate {WORD}", "-C", space.directory)["record"] == "claim"
    assert files_holding(home, WORD) == [] and [one.title for one in claims.listing(space)] == [OWN]
    with pytest.raises(NotFound):
        records.purge(space, f"rotate {WORD}")


def test_what_a_recovery_set_aside_goes_only_if_it_has_the_record(space, home, repo):
    save(space, WORD)
    space.store.close()
    recovery.recover(home)
    space = Workspace.open(repo)
    purges.purge(space, save(space, "Saved since").id)
    assert recovery.replaced_stores(home)
    purges.purge(space, WORD)
    assert files_holding(home, WORD) == [] and "damaged" in told(space)


def test_a_backup_from_elsewhere_brings_no_copy_back(space, home, repo, tmp_path):
    issue = clones(space)
    backups.back_up(space.store, tmp_path / "copy.db")
    purges.purge(space, issue.id)
    space.store.close()
    recovery.recover(home, [tmp_path / "copy.db"])
    assert files_holding(home, WORD) == [] and found(Workspace.open(repo), OWN) == [OWN]


def test_an_export_that_was_imported_and_undone_can_be_purged(space, home, tmp_path):
    other = Workspace(Store(tmp_path / "other"), make_repository(tmp_path / "blog"))
    note = save(other, WORD)
    save(other, OWN), save(space, "Here")
    exporter.write(other, "contextui", str(tmp_path / "all.jsonl"))
    importer.run(space, "contextui", open_source(str(tmp_path / "all.jsonl")))
    undo.undo(space)
    purges.purge(space, note.id)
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


def test_the_journal_names_places_and_no_text(space):
    purges.purge(space, clones(space).id)
    (listed,) = space.store.column("SELECT fields -> 'erased' FROM change WHERE fields -> 'erased' IS NOT NULL")
    assert {place[2] for place in json.loads(listed)} == {"title", "body", "tag:"}
