import shutil
from pathlib import Path

import pytest

from contextui import BadInput, Conflict, StoreError
from contextui.store.backups import back_up
from contextui.store.database import Store
from tests.support import Memory, files_holding, found, purge, titles


def test_a_copy_made_during_a_write_can_be_put_back(memory, repo, tmp_path):
    memory.save("Committed zebrawood")
    with memory.action("save"):
        memory.save("Not yet committed")
        made = back_up(memory.store, tmp_path / "copy.db")
    assert (made.projects, made.purgeable, Path(made.path).stat().st_mode & 0o777) == (1, False, 0o600)

    (tmp_path / "new").mkdir()
    shutil.copy(made.path, tmp_path / "new" / "store.db")
    restored = Memory(Store(tmp_path / "new"), repo)
    assert titles(restored.notes()) == found(restored, "zebrawood") == ["Committed zebrawood"]
    restored.save("Later")
    assert restored.store.get_meta("replica") != memory.store.get_meta("replica")
    restored.store.close()


def test_nothing_is_overwritten(memory, tmp_path, home):
    assert back_up(memory.store).path != back_up(memory.store).path
    assert [path.suffix for path in memory.store.backups.iterdir()] == [".db", ".db"]
    (tmp_path / "mine").write_text("Mine")
    with pytest.raises(Conflict, match="never overwrites"):
        back_up(memory.store, tmp_path / "mine")
    assert (tmp_path / "mine").read_text() == "Mine"
    for path in (tmp_path / "absent" / "copy.db", f"{tmp_path}/absent/", home / "store.db-journal"):
        with pytest.raises(BadInput, match="folder"):
            back_up(memory.store, path)


def test_a_purge_reaches_the_stores_own_backups(memory, home):
    note = memory.save("The word is zebrawood")
    made = back_up(memory.store)
    assert made.purgeable
    assert Path(made.path).name in files_holding(home, "zebrawood")
    purge(memory, note.id)
    assert files_holding(home, "zebrawood") == []


def test_a_copy_that_fails_its_check_is_not_kept(memory):
    memory.save("Something")
    memory.store.run("DELETE FROM stems_data WHERE id > 10")
    with pytest.raises(StoreError, match=r"contextui doctor"):
        back_up(memory.store)
    assert [*memory.store.backups.iterdir()] == []
