import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy
import pytest

import contextui
from contextui.actions.search import embed
from contextui.recall import models, semantic_search
from contextui.recall.models import ModelUnavailable
from contextui.settings import DEFAULT_MODEL, DEFAULT_RERANKER, default_home
from contextui.store import vectors
from tests.cli.shell import process
from tests.support import cached_model, found

pytestmark = pytest.mark.skipif(not find_spec("sentence_transformers"), reason="needs the extra sentence-transformers")

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
E5 = "intfloat/e5-small-v2"
ANSWERS = {
    "How did we handle authentication?": "Users sign in with a password and get a JWT",
    "Where is data persisted?": "Orders are stored in a PostgreSQL database",
    "How do customers pay?": "Stripe charges the credit card at checkout",
    "Why are pictures slow to appear?": "Product images load late because thumbnails are not cached",
    "How is a new version shipped?": "Releases are deployed to production every Tuesday",
    "Which languages are supported?": "The interface is translated into French and Spanish",
}


@pytest.fixture
def use(monkeypatch):
    return lambda name: monkeypatch.setenv("CONTEXTUI_MODEL", str(cached_model(name)))


@pytest.fixture
def shop(memory):
    for body in ANSWERS.values():
        memory.save(body)
    return memory


@pytest.fixture
def reranker(memory):
    memory.settings.set("search.reranker", str(cached_model(DEFAULT_RERANKER)))


def test_both_runtimes_rank_alike(shop, use):
    scores = {}
    for name in (DEFAULT_MODEL, MINILM):
        use(name)
        results = [shop.search(question, mode="meaning", threshold=0) for question in ANSWERS]
        assert [hits[0].item.title for hits in results] == [*ANSWERS.values()]
        by_title = [{hit.item.title: hit.score for hit in hits} for hits in results]
        scores[name] = [one.get(body, 0) for one in by_title for body in ANSWERS.values()]
    assert scores[MINILM] == pytest.approx(scores[DEFAULT_MODEL], abs=0.05)
    assert scores[MINILM] != scores[DEFAULT_MODEL]


def test_a_german_question_finds_an_english_note(shop, use):
    question, answer = "Wo werden Bestellungen gespeichert?", "Orders are stored in a PostgreSQL database"
    use(DEFAULT_MODEL)
    assert answer not in found(shop, question)
    use(MULTILINGUAL)
    assert found(shop, question)[0] == answer


@pytest.mark.parametrize("name", [E5, MULTILINGUAL])
def test_the_default_threshold_suits_other_models(shop, use, name):
    use(name)
    missed = [question for question in ANSWERS if found(shop, question, mode="meaning")[:1] != [ANSWERS[question]]]
    assert len(missed) <= 1  # To e5, what is shipped is orders.
    for nonsense in ("xqzv wkjh", "asdfghjkl", "giraffe volcano", "medieval falconry", "purple elephants dancing"):
        assert found(shop, nonsense) == [], nonsense


def test_a_change_of_model_reindexes_and_never_mixes(shop, use):
    """Both have 384 dimensions, so nothing else would give a mixture away."""

    def likeness_to_itself(body):
        return shop.search(body, mode="meaning")[0].score

    use(MINILM)
    assert embed(shop.space) == len(ANSWERS)
    use(MULTILINGUAL)
    later = shop.save("Invoices are sent by email").body
    assert embed(shop.space) == len(ANSWERS) + 1
    assert len([*vectors.folder(shop.store).glob("*.db")]) == 1
    for name in (MULTILINGUAL, MINILM):
        use(name)
        assert min(map(likeness_to_itself, [*ANSWERS.values(), later])) > 0.98


def test_prompts_are_known_by_name_or_declared(tmp_path):
    def vectors_of(folder):
        embedder = models.load(models.named(str(folder), default_home()))
        return numpy.stack([embedder.query("token expiry"), *embedder.passages(["token expiry"])])

    known, renamed = vectors_of(cached_model(E5)), shutil.copytree(cached_model(E5), tmp_path / "renamed")
    assert known[0] @ known[1] < 0.95
    assert numpy.allclose(*vectors_of(renamed), atol=1e-4)
    prompts = {"prompts": {"query": "query: ", "passage": "passage: "}}
    (renamed / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    assert numpy.allclose(vectors_of(renamed), known, atol=1e-4)


def test_threads_each_get_their_own_vectors():
    embedder = models.load(models.named(str(cached_model(MINILM)), default_home()))
    asked = [[*ANSWERS][start:] for start in range(len(ANSWERS))] * 2
    with ThreadPoolExecutor(6) as pool:
        together = [*pool.map(embedder.passages, asked)]
    for texts, rows in zip(asked, together, strict=True):
        assert numpy.allclose(rows, [*map(embedder.query, texts)], atol=1e-4)


def test_a_model_with_code_of_its_own_is_refused(tmp_path):
    folder = shutil.copytree(cached_model(MINILM), tmp_path / "custom")
    (folder / "modules.json").write_text(json.dumps([{"idx": 0, "name": "0", "path": "", "type": "own.Module"}]))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\nclass Module: ...\n")
    with pytest.raises(ModelUnavailable, match="code of its own"):
        models.load(models.named(str(folder), default_home()))
    assert not (tmp_path / "ran").exists()


def test_deep_search_reorders(memory, reranker):
    question, answer = "How long do access tokens last?", "Access tokens expire after 15 minutes"
    for body in (answer, "Last week the access log grew long", "Design tokens name the colours"):
        memory.save(body)
    plain, deep = found(memory, question), found(memory, question, deep=True)
    assert (plain[0] != answer, deep[0], sorted(deep)) == (True, answer, sorted(plain))
    with contextui.open(memory.directory) as opened:
        assert [hit.item.title for hit in opened.search(question, deep=True)] == deep


def test_deep_pages_join_up_and_an_id_still_comes_first(memory, reranker):
    notes = [memory.save(f"Webhook {number} retries {'often ' * (number % 7)}") for number in range(26)]
    pages = [found(memory, "webhook retries", deep=True, limit=9, offset=offset) for offset in (0, 9, 18)]
    everything = found(memory, "webhook retries", deep=True, limit=None)
    assert ([title for page in pages for title in page], len(everything)) == (everything, 26)
    assert found(memory, f"webhook retries {notes[6].id}", deep=True)[0] == notes[6].title
    assert found(memory, "kind:note", deep=True) == found(memory, "kind:note")


def test_an_embedding_model_is_no_reranker(shop):
    shop.settings.set("search.reranker", str(cached_model(MINILM)))
    with pytest.raises(ModelUnavailable, match=r"not a cross-encoder.*search\.reranker"):
        shop.search("orders releases", deep=True)


def test_the_reranker_is_downloaded_once_with_progress(memory):
    reports = []
    semantic_search.download_reranker(memory.space, lambda *report: reports.append(report))
    assert reports[-1][1] == reports[-1][2] > 50_000_000
    reports.clear()
    semantic_search.download_reranker(memory.space, lambda *report: reports.append(report))
    assert reports == []


def test_cached_models_run_offline_and_print_nothing(shop, home, request):
    for name in (E5, DEFAULT_RERANKER):
        shutil.copytree(cached_model(name), models.named(name, default_home()).folder)
    used = request.getfixturevalue("network")  # Only now, since the models may have needed downloading.
    offline = os.environ | {"CONTEXTUI_MODEL": E5}
    done = process("--json", "search", "orders and releases", "--deep", cwd=shop.directory, env=offline)
    assert (done.returncode, done.stderr) == (0, b"")
    assert json.loads(done.stdout)["total"] >= 2 and used() == set()
