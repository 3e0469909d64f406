from datetime import timedelta

import pytest

from contextui.core import deletion, edits, history, notes, references, sessions, undo
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, Conflict, NotFound
from contextui.model import documents
from tests.support import commit, found, reread, save, switch_branch, titles, told


def test_a_note_is_stamped_with_its_author_session_branch_and_commit(space):
    session = sessions.start(space, "Payments")
    note = save(space, "# Back off\n\nFive tries.", what_failed="A fixed delay", metadata={"tries": [5]})
    assert (note.title, note.kind, note.priority, note.scope) == ("Back off", "note", "normal", "project")
    assert (note.actor, note.session, note.branch) == ("developer", session.id, "main")
    assert (note.commit, note.what_failed, note.metadata) == (space.location.commit, "A fixed delay", {"tries": [5]})


@pytest.mark.parametrize(("kind", "days"), [("error", 30), ("reminder", 14), ("scratch", 1), ("decision", None)])
def test_each_kind_has_its_lifetime(space, kind, days):
    note = save(space, "Text", kind=kind)
    assert note.expires_at == (days and note.saved_at + timedelta(days=days))


def test_settings_and_ttl_override_the_lifetime_and_a_pin_ends_it(space, clock):
    space.settings.set("lifetimes.fact", "1h")
    save(space, "By setting", kind="fact")
    save(space, "By ttl", ttl="1h")
    save(space, "Never", kind="scratch", ttl="never")
    save(space, "Pinned", ttl="1h", pinned=True)
    clock.advance("2d")
    assert titles(notes.listing(space)) == ["Pinned", "Never"]
    assert [note.expired for note in notes.listing(space, "is:expired")] == [True, True]


def test_saving_again_restarts_the_clock_but_tagging_does_not(space, clock):
    save(space, "Saved again", kind="scratch")
    tagged = save(space, "Tagged", kind="scratch")
    clock.advance("20h")
    save(space, "Saved again")
    edits.tag(space, [tagged.id], add=["x"])
    clock.advance("20h")
    assert titles(notes.listing(space)) == ["Saved again"]


def test_an_old_note_does_not_vanish_on_being_unpinned(space, clock):
    note = save(space, "Old", kind="scratch", pinned=True)
    clock.advance("9d")
    assert not edits.edit(space, note.id, {"pinned": False}).expired


def test_prune_has_a_preview_and_can_be_undone(space, clock):
    note = save(space, "Brief", ttl="1h")
    save(space, "Lasting")
    clock.advance("2h")
    assert titles(notes.prunable(space)) == titles(deletion.prune(space)) == ["Brief"]
    assert reread(space, note).deleted
    undo.undo(space)
    assert titles(notes.prunable(space)) == ["Brief"]


def test_saving_to_a_key_keeps_the_fields_not_given(space):
    first = save(space, "A", key="Cache", kind="decision", tags=["db"], rationale="Fast")
    saved = notes.save(space, "B", key="cache", priority="P1")
    assert (saved.created, saved.note.id, saved.note.body, saved.note.priority) == (False, first.id, "B", "high")
    assert (saved.note.kind, saved.note.tags, saved.note.rationale) == ("decision", ["db"], "Fast")


def test_a_key_is_unique_in_its_scope(space):
    save(space, "A", key="a")
    with pytest.raises(Conflict, match="is taken"):
        edits.edit(space, save(space, "B").id, {"key": "A"})


def test_a_sessions_key_shadows_the_projects_for_that_session_alone(space, agent):
    with pytest.raises(BadInput, match="no session"):
        save(space, "Mine", scope="session")
    sessions.start(space, "Trial")
    save(space, "Mine", key="port", scope="session")
    save(space, "Everyone's", key="port")
    assert "shadowed" in told(space)
    assert [references.show(caller, ["port"])[0].body for caller in (space, agent)] == ["Mine", "Everyone's"]


@pytest.mark.parametrize(("kind", "on_main"), [("progress", "Main's"), ("scratch", "Main's"), ("fact", "Feature's")])
def test_progress_and_scratch_keys_are_kept_for_each_branch(space, kind, on_main):
    save(space, "Main's", key="state", kind=kind)
    feature = switch_branch(space, "feature")
    save(feature, "Feature's", key="state", kind=kind)
    assert [references.show(caller, ["state"])[0].body for caller in (space, feature)] == [on_main, "Feature's"]


def test_another_branchs_key_can_be_read_but_is_changed_only_by_id(space):
    note = save(space, "Main's", key="state", kind="progress")
    feature = switch_branch(space, "feature")
    assert references.show(feature, ["state"]) == [note]
    with pytest.raises(NotFound, match=note.id):
        edits.edit(feature, "state", append="Feature's")


def test_the_same_text_makes_no_second_note(space):
    first = save(space, "Use UTC everywhere", tags=["time"])
    again = notes.save(space, "  use utc\nEVERYWHERE ", tags=["rule"])
    assert (again.created, again.note.body, again.note.tags) == (False, first.body, ["rule", "time"])


@pytest.mark.parametrize("kind", ["progress", "trace"])
def test_progress_repeats_on_another_day_or_commit(space, repo, clock, kind):
    def is_new():
        return notes.save(space.fresh(), "Tests pass", kind=kind).created

    assert [is_new(), is_new()] == [True, False]
    clock.advance("1d")
    assert is_new()
    commit(repo)
    assert is_new()


def test_superseding_hides_the_old_note_and_refuses_cycles_and_missing_targets(space):
    old = save(space, "Old")
    new = save(space, "New", supersedes=[old.id])
    assert (titles(notes.listing(space)), reread(space, old).superseded_by) == (["New"], new.id)
    with pytest.raises(Conflict, match=f"{new.id} → {old.id} → {new.id}"):
        notes.supersede(space, new.id, old.id)
    with pytest.raises(NotFound):
        save(space, "Dangling", supersedes=["nothing"])
    notes.supersede(space, old.id, None)
    assert titles(notes.listing(space)) == ["New", "Old"]


def test_a_cause_may_be_in_another_project(space, store, tmp_path):
    (tmp_path / "other").mkdir()
    cause = save(Workspace(store, tmp_path / "other"), "Research")
    note = save(space, "Decided", caused_by=cause.id, action_type="file-edit")
    assert (note.caused_by, note.action_type) == (cause.id, "file_edit")


def test_cited_files_are_relative_to_the_root(store, repo):
    (repo / "src").mkdir()
    inside = Workspace(store, repo / "src")
    note = save(inside, "Cites", files=["a.py:3-9", "README", str(repo / "b.py")])
    assert note.files == ["README", "b.py", "src/a.py:3-9"]
    with pytest.raises(BadInput, match="range"):
        save(inside, "Cites", files=["a.py:9-3"])


def test_a_bulk_save_is_all_or_nothing_and_one_step(space):
    drafts = [notes.draft(space, {"body": body}) for body in ("One", "Two")]
    with pytest.raises(NotFound, match="Note 3"):
        notes.save_drafts(space, [*drafts, notes.draft(space, {"body": "Three", "supersedes": ["nothing"]})])
    assert len(notes.listing(space)) == 0
    notes.save_drafts(space, drafts)
    assert (titles(notes.listing(space)), history.log_length(space)) == (["Two", "One"], 1)


@pytest.mark.parametrize(
    "text",
    [
        "a\0b",
        "one\r\ntwo\r\n",
        "  indented\n\n",
        "👩‍🔬 [/x] Vec<T>",
        "'; DROP TABLE record; --",
        "\x1b[2J",
        "007",
        "1e3",
    ],
)
def test_text_comes_back_as_saved(space, text):
    name = " ".join(text.split()).replace(",", "")
    note = save(space, text, key=name, tags=[name], rationale=text, metadata={text: text})
    deletion.delete(space, [name])
    undo.undo(space)
    (again,) = references.show(space, [name])
    assert (again.body, again.key, again.tags, again.rationale) == (text, name, [name], text)
    assert again.metadata == {text: text}
    assert found(space, text) == [note.title]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"body": "é" * 500_001}, "limit is 1 MB"),
        ({"key": "k" * 501}, "limit is 500"),
        ({"tags": [f"t{n}" for n in range(101)]}, "limit is 100"),
        ({"body": " \n"}, "body is empty"),
        ({"body": "bad \udcff"}, "not valid Unicode"),
        ({"tags": ["bad \udcff"]}, "not valid Unicode"),
        ({"body": 7}, "must be text"),
        ({"tags": [7]}, "list of texts"),
        ({"metadata": {"x": float("nan")}}, "JSON object"),
        ({"pinned": "yes"}, "true or false"),
        ({"ratoinale": "x"}, "Did you mean rationale"),
    ],
)
def test_bad_values_are_refused_by_name(space, values, message):
    with pytest.raises(BadInput, match=message):
        notes.draft(space, {"body": "Fine", **values})


def test_a_note_at_every_limit_is_kept_and_cannot_grow(space):
    note = save(space, "x" * 1_000_000, key="k" * 500, tags=[f"t{n}" for n in range(100)])
    with pytest.raises(BadInput, match="1 MB"):
        edits.edit(space, note.id, append="more")
    with pytest.raises(BadInput, match="101 tags"):
        edits.tag(space, [note.id], add=["more"])
    assert reread(space, note) == note


def test_an_editors_final_newline_is_no_change(space):
    note = save(space, "Text")
    assert documents.edited_values(note, documents.editable_text(note) + "\n") == {}
    assert documents.edited_values(note, "Other\n") == {"body": "Other"}


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [("git branch -d old", "git branch -D old", None), ("Call `get`", "Call `GET`", None), ("A=b", "A=B", "config")],
)
def test_letter_case_tells_code_apart(space, first, second, kind):
    assert notes.save(space, first, kind=kind).created
    assert notes.save(space, second, kind=kind).created
    assert not notes.save(space, second.replace(" ", "  "), kind=kind).created


def test_saving_to_a_key_says_what_the_note_keeps(space):
    notes.save(space, "Temp", key="k", kind="scratch", what_failed="Polling")
    notes.save(space, "Permanent", key="k")
    assert "It keeps the kind scratch (it expires in 1d) and what failed." in space.notices.take()[0]


def test_saving_under_an_existing_name_does_not_destroy_the_old_text(space):
    save(space, "A", key="daily")
    save(space, "B", key="daily")
    assert "Replaced “A”" in told(space)
    assert edits.revert(space, "daily", history.revisions(space, "daily")[-1].operation.id).body == "A"
