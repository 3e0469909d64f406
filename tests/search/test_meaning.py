import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from contextui import BadInput
from contextui.actions.search import search
from contextui.recall import models
from contextui.recall.indexer import Indexer
from contextui.recall.vector_index import VectorIndex, index_all, split_into_passages
from contextui.store import backups, vectors
from contextui.store.database import Store
from tests.mcp.clients import over_stdio
from tests.search.hub import serving
from tests.support import TIMEOUT, Memory, found, make_repository, purge, save_all

pytestmark = pytest.mark.usefixtures("model")

SIGN_IN = "Users sign in with OAuth tokens from Google"
OTHERS = ["Money is whole cents, never a float", "Deploys go out on Tuesdays", "Thumbnails are 200 pixels wide"]


@pytest.fixture
def shop(memory):
    for body in (SIGN_IN, *OTHERS):
        memory.save(body, kind="decision")
    return memory


def index_of(memory):
    return VectorIndex.of(memory.store, models.required(memory.settings))


def run(folder, *arguments, **environment):
    command = [sys.executable, "-m", "contextui", "--json", *arguments]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, timeout=TIMEOUT)
    return json.loads(done.stdout or done.stderr)


def test_a_question_finds_the_decision_that_shares_no_word_with_it(shop):
    question = "How did we handle authentication?"
    assert found(shop, question, mode="words") == []
    assert found(shop, question) == found(shop, question, mode="meaning") == [SIGN_IN]
    assert (
        SIGN_IN
        in shop.brief("Let people log in with their Gmail account through OAuth").text.partition("## Decisions")[0]
    )


@pytest.mark.parametrize("nonsense", ["xqzzy flurbo wibnat", "asdfghjkl", "8237498234", "volcanic penguin opera"])
def test_nonsense_finds_nothing(shop, nonsense):
    shop.save("Merge: jasper-mjxcarqd 9927351")
    assert found(shop, nonsense) == []


def test_every_kind_of_record_is_found_by_meaning(shop):
    issue = shop.create_issue("The page takes ten seconds to load")
    thread = shop.open_thread("Should we translate the site into French?")
    plan = shop.create_plan("Move off MySQL to Postgres")
    checkpoint = shop.create_checkpoint("friday", summary="Invoices are emailed as PDF files")
    asked = {"slow website": issue, "foreign languages": thread, "database migration": plan, "billing mail": checkpoint}
    assert [search(shop.space, text, mode="meaning").hits[0].item.id for text in asked] == [
        one.id for one in asked.values()
    ]


def test_a_long_record_is_found_by_its_end_and_shows_that_passage(shop):
    filler = "The warehouse report lists pallets by aisle and shelf.\n" * 100
    shop.save(f"Quarterly notes\n\n{filler}\n" + "The dog barked at the postman and bit his ankle. " * 20)
    (hit, *_) = search(shop.space, "puppy attacks mailman").hits
    assert hit.item.title == "Quarterly notes" and "dog barked" in hit.passage


@pytest.mark.parametrize("text", ["word " * 1000, "字" * 2000, "x" * 5000, "A line.\r\n" * 500], ids=range(4))
def test_passages_are_short_and_leave_nothing_out(text):
    parts = split_into_passages(text)
    assert max(len(part.encode()) for part in parts) <= 800
    assert "".join("".join(parts).split()) == "".join(text.split())


def test_only_the_present_text_is_matched_through_edit_delete_and_undo(shop):
    note = shop.save("The cat sleeps on the sofa")
    assert found(shop, "kitten napping") == [note.title]
    shop.edit(note.id, body="Interest rates rose again")
    assert index_of(shop).vector_of(note.uid) is None and found(shop, "kitten napping") == []
    shop.undo()
    assert found(shop, "kitten napping") == [note.title]
    shop.tag(note.id, add=["pets"])
    assert index_of(shop).vector_of(note.uid) is not None
    shop.delete(note.id)
    assert found(shop, "kitten napping") == [] and found(shop, "kitten napping is:deleted") == [note.title]


def test_filters_apply_before_the_nearest_are_picked(memory):
    save_all(memory, (f"Authentication by password {n}" for n in range(260)))
    memory.save(SIGN_IN, kind="decision")
    index_all(memory.space)
    assert found(memory, "authentication kind:decision", mode="meaning", threshold=0.2) == [SIGN_IN]


def test_the_threshold_and_other_projects_can_be_asked_for(shop, store, tmp_path):
    other = Memory(store, make_repository(tmp_path / "blog"))
    other.save("Posts are written in Markdown")
    assert found(other, "authentication") == []
    (hit,) = search(other.space, "authentication", all_projects=True).hits
    assert (hit.item.title, hit.project) == (SIGN_IN, "shop")
    assert found(shop, "authentication", threshold=0.9) == [] and len(found(shop, "authentication", threshold=0)) > 1
    with pytest.raises(BadInput, match="from 0 to 1"):
        search(shop.space, "authentication", threshold=30)


def test_a_record_without_a_vector_is_found_by_its_words(shop):
    index_all(shop.space)
    save_all(shop, (f"Zebrawood sample {n}" for n in range(40)))
    assert len(search(shop.space, "zebrawood", limit=None, has_indexer=True).hits) == 40
    assert "40 records can so far be found only by words" in shop.take_notices()[-1]
    assert (
        index_all(shop.space).embedded,
        index_all(shop.space).embedded,
        index_all(shop.space, rebuild=True).embedded,
    ) == (40, 0, 44)


def test_a_real_word_is_not_taken_for_a_typo(shop):
    shop.save("Invoices break on long addresses")
    assert found(shop, "banana bread") == [] and found(shop, "invoyces") == ["Invoices break on long addresses"]


def test_a_command_first_makes_the_vectors_of_a_small_store(shop, repo):
    save_all(shop, (f"Zebrawood sample {n}" for n in range(40)))
    reply = run(repo, "search", "authentication")
    assert reply["items"][0]["title"] == SIGN_IN and "only by words" not in str(reply.get("notices"))


def test_a_purge_erases_the_vectors(shop):
    note = shop.save("The vault code is behind the painting")
    index_all(shop.space)
    file = index_of(shop).file
    stored = file.of([note.uid])[note.uid][4:100]
    assert any(stored in path.read_bytes() for path in file.path.parent.iterdir())
    purge(shop, note.id)
    assert not any(stored in path.read_bytes() for path in file.path.parent.iterdir())
    assert found(shop, "safe combination") == []


def test_damaged_vectors_are_made_again(shop, repo):
    run(repo, "index")
    (path,) = (shop.store.home / "vectors").glob("*.db")
    vectors.remove(path)
    path.write_bytes(b"not a database" * 999)
    damaged = run(repo, "search", "oauth")
    assert damaged["total"] == 1 and "damaged" in damaged["notices"][0]
    assert run(repo, "search", "authentication")["items"][0]["title"] == SIGN_IN


def test_vectors_follow_a_store_that_was_put_back_from_a_backup(shop, repo, home):
    copy = backups.back_up(shop.store).path
    shop.edit(SIGN_IN, body="The cat sleeps on the sofa")
    index_all(shop.space)
    shop.store.close()
    shutil.copy(copy, home / "store.db")
    restored = Memory(Store(home), repo)
    assert (found(restored, "kitten napping"), found(restored, "authentication")) == ([], [SIGN_IN])
    restored.store.close()


def test_the_background_makes_vectors(shop):
    deadline = time.monotonic() + TIMEOUT
    with Indexer(shop.space):
        while index_of(shop).file.count() < 4 and time.monotonic() < deadline:
            time.sleep(0.05)
    assert index_of(shop).file.count() == 4


async def test_the_server_searches_by_meaning_and_indexes_by_itself(shop, repo):
    async with over_stdio(repo) as agent:
        await agent("save", body="The cat sleeps on the sofa")
        deadline = time.monotonic() + TIMEOUT
        while index_of(shop).file.count() < 5 and time.monotonic() < deadline:
            time.sleep(0.05)
        assert index_of(shop).file.count() == 5
        assert "The cat sleeps" in await agent("search", query="kitten napping", threshold="0.3", mode="meaning")
        assert "may repeat" in await agent("save", body="A cat is asleep on the couch")


def test_a_save_never_loads_the_model(shop, repo):
    command = [sys.executable, "-X", "importtime", "-m", "contextui", "save", "Users sign in with Google"]
    imported = subprocess.run(command, cwd=repo, capture_output=True, text=True, check=True).stderr
    assert "contextui.recall.hints" in imported
    assert not [name for name in ("numpy", "onnxruntime", "tokenizers", "huggingface") if name in imported]


@pytest.fixture
def hub(model):
    with serving(model) as server:
        yield server


def test_the_model_is_downloaded_once_and_the_network_never_asked_again(shop, repo, hub):
    assert run(repo, "search", "authentication", **hub.environment)["items"][0]["title"] == SIGN_IN
    assert hub.requests
    hub.requests.clear()
    assert run(repo, "index", **hub.environment)["total"] == 4
    assert run(repo, "search", "authentication", **hub.environment)["total"] == 1
    assert hub.requests == []


def test_without_the_model_search_goes_by_words_and_says_so_once(shop, repo, hub):
    hub.online = False
    first = run(repo, "search", "oauth", **hub.environment)
    assert first["total"] == 1 and first["notices"][0].startswith("Searching by words alone.")
    hub.requests.clear()
    second = run(repo, "search", "oauth", **hub.environment)
    assert (second["total"], "notices" in second, hub.requests) == (1, False, [])
    assert "contextui index" in run(repo, "search", "oauth", "--mode", "meaning", **hub.environment)["error"]["message"]
    hub.online = True
    assert run(repo, "index", **hub.environment)["embedded"] == 4


def test_a_broken_model_folder_is_named_and_words_still_work(shop, tmp_path, monkeypatch):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "model.onnx").write_text("no model")
    monkeypatch.setenv("CONTEXTUI_MODEL", str(tmp_path / "broken"))
    assert found(shop, "oauth") == [SIGN_IN]
    assert f"Cannot load the model in {tmp_path / 'broken'}" in shop.take_notices()[-1]
