import pytest
from hypothesis import given, settings, strategies

from contextui.core import checkpoints, deletion, edits, issues, notes, plans, threads, undo
from contextui.core.workspace import Workspace
from contextui.recall.search import search
from tests.support import found, save, save_all, titles, told

TEXTS = {
    "Retrying failed payments": ["retry", "payment fails", "paymnets", "paym", "wayments"],
    "Call parseHTTPResponse first": ["http response", "parse_http_response", "parsehttpresponse", "HttpResponse"],
    "Set max_pool_size": ["pool", "maxPoolSize"],
    "Le café de Łódź, Straße™": ["CAFE", "cafe\u0301", "lodz", "strasse"],
    "Ошибка подключения к базе": ["ОШИБКА", "подключ"],
    "किताब मेज़ पर है": ["किताब"],
    "कुत्ता बाहर है": ["कुत्ता"],
    "كَتَبَ الولد": ["كتب"],
    "ภาษาไทยง่าย": ["ไทย"],
    "データベースを移行する": ["移行", "ﾃﾞｰﾀ", "る"],
    "결제가 실패했다": ["결제"],
    "重跑gen-itgc后": ['"重跑gen-itgc"', "跑"],
    "Shipped🚀today ⚠️careful": ["shipped", "🚀", "careful"],
    "before\0after": ["after"],
}


def test_each_form_of_a_word_finds_its_note_and_no_other(space):
    for text in TEXTS:
        save(space, text)
    expected = {query: [text] for text, queries in TEXTS.items() for query in queries}
    assert {query: found(space, query) for query in expected} == expected


def test_any_word_may_match_and_more_and_titles_rank_higher(space):
    for body in ["Unrelated", "Other\nIt names the cache", "Cache\nIt names the other", "Cache eviction\nIt is so"]:
        save(space, body)
    assert found(space, "what is the cache eviction") == ["Cache eviction", "Cache", "Other"]


def test_phrases_filters_and_negations_must_hold(space):
    save(space, "Rate limit hit", tags=["api"])
    save(space, "Limit the rate")
    assert found(space, '"rate limit"') == found(space, "rate tag:api") == found(space, "tag:api") == ["Rate limit hit"]
    assert found(space, "rate -hit") == ["Limit the rate"]


def test_every_sort_of_record_is_found_by_any_of_its_texts_or_its_id(space):
    made = [
        save(space, "Note", what_failed="walrus"),
        issues.create_issue(space, "Issue", details="walrus"),
        plans.create_plan(space, "Plan", tags=["walrus"]),
        threads.close(space, [threads.open_thread(space, "Thread").id], "walrus")[0],
        checkpoints.create_checkpoint(space, "Checkpoint", remaining=["walrus"]),
    ]
    assert sorted(found(space, "walrus")) == sorted(item.title for item in made)
    assert found(space, made[1].id.lower())[0] == "Issue"
    assert found(space, made[1].id.partition("-")[2]) == ["Issue"]


def test_hidden_notes_and_other_projects_are_found_only_on_request(space, store, tmp_path, clock):
    (tmp_path / "other").mkdir()
    save(Workspace(store, tmp_path / "other"), "Walrus elsewhere")
    save(space, "Walrus expired", ttl="1h")
    deletion.delete(space, [save(space, "Walrus deleted").id])
    clock.advance("2h")
    assert found(space, "walrus") == []
    assert found(space, "walrus is:expired") == ["Walrus expired"]
    assert found(space, "walrus is:deleted") == ["Walrus deleted"]
    assert found(space, "walrus", all_projects=True) == ["Walrus elsewhere"]


def test_a_page_counts_every_match(space):
    notes.save_drafts(space, [notes.draft(space, {"body": f"Walrus {number}"}) for number in range(30)])
    page = search(space, "walrus", limit=5, offset=27)
    assert (len(page.hits), page.total, len(search(space, "walrus").hits)) == (3, 30, 20)


def test_a_hit_has_its_best_line_and_a_correction_is_told(space):
    save(space, "Title\nNothing here\nThe daemon restarts\n")
    assert search(space, "deamon").hits[0].passage == "The daemon restarts"
    assert "searched for “daemon”" in told(space)


PIECES = [
    '"',
    "-",
    ":",
    ",",
    " ",
    "*",
    "(",
    "\0",
    "\udcff",
    "tag:",
    "since:",
    "key:",
    "is:",
    "NEAR",
    "库",
    "é",
    "\u0301",
]


def test_no_text_is_an_error(space):
    save(space, "A note")

    @settings(max_examples=150)
    @given(strategies.lists(strategies.sampled_from(PIECES) | strategies.text(max_size=3), max_size=8).map("".join))
    def check(text):
        assert search(space, text).total <= 1
        assert len(notes.listing(space, text)) <= 1

    check()


@pytest.mark.parametrize("word", ["aB" * 400_000, "库" * 300_000], ids=["humps", "pairs"])
def test_one_enormous_word_is_indexed_and_searched_for(space, word):
    save(space, f"Walrus\n{word}")
    assert found(space, f"walrus {word[:20_000]}") == ["Walrus"]


def test_in_a_large_store_a_common_word_matches_when_the_others_find_little(space):
    bodies = [f"cache {number}" for number in range(5000)] + [f"teak {number}" for number in range(40)] + ["oak"]
    notes.write_drafts(space, [notes.draft(space, {"body": body}) for body in bodies])
    assert [search(space, text).total for text in ("cache teak", "cache oak", "cache")] == [40, 5001, 5000]


def test_cjk_text_can_be_found(space):
    save_all(space, ["种子库存需要每周核对", "重跑gen-itgc后"])
    assert found(space, "库存") == titles(notes.listing(space, "库存")) == ["种子库存需要每周核对"]
    assert found(space, "itgc") == ["重跑gen-itgc后"]


def test_a_raw_query_is_not_parsed_as_fts5_syntax(space):
    queries = ["rate-limit", "don't", "src/a.py", "C++", '"open', "retry OR", "status: done", "***"]
    save_all(space, ["Plain C", *(f"About {query} here" for query in queries)])
    for query in queries:
        assert found(space, query)[0] == f"About {query} here"
        assert titles(notes.listing(space, query)) == [f"About {query} here"]
    assert found(space, "") == []


def test_a_filter_is_not_applied_after_the_limit(space, clock):
    save_all(space, (f"cache cache cache {number}" for number in range(200)))
    clock.advance("9d")
    save(space, "Today we spoke of the cache once, among many other matters")
    assert len(found(space, "cache since:1d", limit=5)) == 1


def test_contradicting_facts_neither_both_stay_live_nor_both_disappear(space):
    first = save(space, "Cache in SQLite")
    second = save(space, "Cache in Redis", supersedes=[first.id])
    save(space, "Cache in Postgres", supersedes=[second.id])
    assert titles(notes.listing(space)) == found(space, "cache") == ["Cache in Postgres"]
    (hit,) = search(space, "sqlite").hits
    assert (hit.item.title, hit.replaces) == ("Cache in Postgres", [first.id])
    assert search(space, "sqlite is:superseded").hits[0].item.superseded_by == second.id


def test_an_edit_does_not_drop_the_entry_from_the_index(space):
    def matching():
        return {word for word in ("zebrawood", "teak", "timber") if found(space, word) and notes.listing(space, word)}

    note = save(space, "uses zebrawood")
    assert matching() == {"zebrawood"}
    edits.edit(space, note.id, {"body": "uses teak"})
    assert (matching(), found(space, "zebrawood"), len(notes.listing(space, "zebra"))) == ({"teak"}, [], 0)
    edits.tag(space, [note.id], add=["timber"])
    assert matching() == {"teak", "timber"}
    undo.undo(space)
    assert (matching(), found(space, "timber")) == ({"teak"}, [])
    undo.undo(space)
    assert (matching(), found(space, "teak")) == ({"zebrawood"}, [])
