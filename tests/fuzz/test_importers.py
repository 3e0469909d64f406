from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from contextui.actions.notes import NoteOptions, save_from_file
from tests.fuzz import seeds
from tests.fuzz.mutations import CELLS, VALUES, edited_files, edited_tree, effort, text_edits, tree_edits
from tests.fuzz.oracle import attempt, check_import, check_usable, printed, scratch
from tests.fuzz.sources import write_files, write_rows, write_tables
from tests.importing.stores import run_import

CASES = {
    **{
        name: (seed, tree_edits(seed, VALUES, ["relations"]), edited_tree, write_rows)
        for name, seed in seeds.ROWS.items()
    },
    **{name: (seed, tree_edits(seed, CELLS), edited_tree, write_tables) for name, seed in seeds.TABLES.items()},
    **{name: (seed, text_edits(seed), edited_files, write_files) for name, seed in seeds.FILES.items()},
}


@pytest.mark.parametrize("case", CASES)
def test_a_damaged_source_is_imported_once_or_refused(case, tmp_path):
    (seed, edits, edited, write), format = CASES[case], case.partition(",")[0]
    with scratch(tmp_path) as memory:
        assert check_import(memory, format, write(memory.root / "source", seed)).created > 1

    @effort(6)
    @given(edits, st.booleans())
    def check(edits, follows_the_sound_one):
        with scratch(tmp_path) as memory:
            written = partial(write, memory.root / "source")
            if follows_the_sound_one:
                run_import(memory, format, written(seed))
            check_import(memory, format, written(edited(seed, edits)))

    check()


def save_from(memory, rows):
    return save_from_file(memory.space, str(write_rows(memory.root, rows)), with_notes=True).saved


def test_damaged_notes_are_all_saved_or_none(tmp_path):
    with scratch(tmp_path) as memory:
        assert len(save_from(memory, seeds.NOTES)) == len(seeds.NOTES)

    @effort(25)
    @given(tree_edits(seeds.NOTES, VALUES, names=NoteOptions.__annotations__, most=3))
    def check(edits):
        with scratch(tmp_path) as memory:
            if saved := attempt(memory, lambda: save_from(memory, edited_tree(seeds.NOTES, edits))):
                printed([one.note for one in saved])
                check_usable(memory)

    check()
