"""Operations from another store. An export and every remote hand them to the same checks."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from contextui.actions import transfer
from contextui.store import records, replay
from tests.fuzz.mutations import VALUES, edited_tree, effort, tree_edits
from tests.fuzz.oracle import check_import, scratch
from tests.fuzz.sources import write_rows
from tests.support import Memory

SOUND_VALUES = (
    "note", "thread", "plan", "issue", "checkpoint", "session", "branch", "project", "closed", "active", "watch",
    "purged", "unmade", "other", None, True, 1, [], {},
)  # fmt: skip


@pytest.fixture
def rows(store, repo):
    """An export with every type of record."""
    memory = Memory(store, repo, actor="agent")
    memory.start_session("Pay")
    old = memory.save("Fixed delay", key="delay", kind="error", tags=["pay"], files=["README:1"], ttl="7d")
    memory.save("Five tries", kind="decision", rationale="Limits", supersedes=[old.id], caused_by=old.id, pinned=True)
    memory.open_thread("Why five?")
    memory.create_plan("Pay", "- Form\n  - [x] Card\n- Hook")
    memory.link("Hook", blocked_by="Form")
    memory.create_checkpoint("start")
    memory.split("start", {"part": "kind:decision"})
    memory.start_branch("Try")
    memory.edit(memory.save("Six tries", key="delay", metadata={"a": 1}).id, append="More")
    memory.delete("Card")
    memory.undo()
    return [json.loads(line) for line in transfer.export_text(memory.space, "contextui").splitlines()]


def field_edits(rows):
    """Well-formed values in the wrong place, which a check of types alone would let in."""
    changes = [("changes", n, "fields") for row in rows for n in range(len(row.get("changes", ())))]
    places = [(number, *change) for number, change in zip(_rows_of_changes(rows), changes, strict=True)]
    fields = [change["fields"] for row in rows for change in row.get("changes", ())]
    uids = [change["record"] for row in rows for change in row.get("changes", ())]
    pairs = [pair for one in fields for pair in one.items()]
    names = sorted({name for name, _ in pairs} | {"deleted_at", "gone", "previous", "automatic", "spans:"})
    pointers = ["parent", "plan", "scope", "session", "superseded_by", "caused_by", "previous"]
    links = [f"{kind}:{uid}" for kind in ("blocked_by", "related", "holds", "conflicts_with") for uid in uids]
    pair = st.one_of(
        st.sampled_from(pairs),
        st.tuples(st.sampled_from(names), st.sampled_from(SOUND_VALUES) | VALUES),
        st.tuples(st.sampled_from(pointers), st.sampled_from(uids)),
        st.tuples(st.sampled_from(links), st.sampled_from([True, *(row["uid"] for row in rows[1:])])),
    )
    edit = st.builds(lambda place, pair: ("set", (*place, pair[0]), pair[1]), st.sampled_from(places), pair)
    return st.lists(edit, min_size=1, max_size=4)


def _rows_of_changes(rows):
    return [number for number, row in enumerate(rows) for _ in row.get("changes", ())]


def everything(memory):
    return {state.uid: state.fields for state in records.where(memory.store, "project", memory.project)}


def test_what_is_taken_in_can_be_used_and_is_what_the_journal_says(rows, tmp_path):
    with scratch(tmp_path) as memory:
        assert check_import(memory, "contextui", write_rows(memory.root, rows)).created > 10

    @effort(25)
    @given(tree_edits(rows, VALUES, most=2) | field_edits(rows))
    def check(edits):
        with scratch(tmp_path) as memory:
            if check_import(memory, "contextui", write_rows(memory.root, edited_tree(rows, edits))):
                before = everything(memory)
                replay.rebuild(memory.store)
                assert everything(memory) == before

    check()
