import pytest
from hypothesis import given, settings, strategies

from contextui.actions.search import search
from tests.support import Memory, found, save_all, titles, told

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


def test_each_form_of_a_word_finds_its_note_and_no_other(memory):
    for text in TEXTS:
        memory.save(text)
    expected = {query: [text] for text, queries in TEXTS.items() for query in queries}
    assert {query: found(memory, query) for query in expected} == expected


def test_any_word_may_match_and_more_and_titles_rank_higher(memory):
    for body in ["Unrelated", "Other\nIt names the cache", "Cache\nIt names the other", "Cache eviction\nIt is so"]:
        memory.save(body)
    assert found(memory, "what is the cache eviction") == ["Cache eviction", "Cache", "Other"]


def test_phrases_filters_and_negations_must_hold(memory):
    memory.save("Rate limit hit", tags=["api"])
    memory.save("Limit the rate")
    assert (
        found(memory, '"rate limit"') == found(memory, "rate tag:api") == found(memory, "tag:api") == ["Rate limit hit"]
    )
    assert found(memory, 'rate -"hit"') == found(memory, "rate -tag:api") == ["Limit the rate"]


def test_every_kind_of_record_is_found_by_any_of_its_texts_or_its_id(memory):
    made = [
        memory.save("Note", what_failed="walrus"),
        memory.create_issue("Issue", details="walrus"),
        memory.create_plan("Plan", tags=["walrus"]),
        memory.close_thread(memory.open_thread("Thread").id, "walrus"),
        memory.create_checkpoint("Checkpoint", remaining=["walrus"]),
    ]
    assert sorted(found(memory, "walrus")) == sorted(item.title for item in made)
    assert found(memory, made[1].id.lower())[0] == "Issue"
    assert found(memory, made[1].id.partition("-")[2]) == ["Issue"]


def test_hidden_notes_and_other_projects_are_found_only_on_request(memory, store, tmp_path, clock):
    (tmp_path / "other").mkdir()
    Memory(store, tmp_path / "other").save("Walrus elsewhere")
    memory.save("Walrus expired", ttl="1h")
    memory.delete(memory.save("Walrus deleted").id)
    clock.advance("2h")
    assert found(memory, "walrus") == []
    assert found(memory, "walrus is:expired") == ["Walrus expired"]
    assert found(memory, "walrus is:deleted") == ["Walrus deleted"]
    assert found(memory, "walrus", all_projects=True) == ["Walrus elsewhere"]


def test_a_page_counts_every_match(memory):
    save_all(memory, (f"Walrus {number}" for number in range(30)))
    page = search(memory.space, "walrus", limit=5, offset=27)
    assert (len(page.hits), page.total, len(memory.search("walrus"))) == (3, 30, 20)


def test_a_hit_has_its_best_line_and_a_correction_is_told(memory):
    memory.save("Title\nNothing here\nThe daemon restarts\n")
    assert memory.search("deamon")[0].passage == "The daemon restarts"
    assert "searched for “daemon”" in told(memory)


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


def test_no_text_is_an_error(memory):
    memory.save("A note")

    @settings(max_examples=150)
    @given(strategies.lists(strategies.sampled_from(PIECES) | strategies.text(max_size=3), max_size=8).map("".join))
    def check(text):
        assert search(memory.space, text).total <= 1
        assert len(memory.notes(text)) <= 1

    check()


@pytest.mark.parametrize("word", ["aB" * 400_000, "库" * 300_000], ids=["humps", "pairs"])
def test_one_enormous_word_is_indexed_and_searched_for(memory, word):
    memory.save(f"Walrus\n{word}")
    assert found(memory, f"walrus {word[:20_000]}") == ["Walrus"]


def test_in_a_large_store_a_common_word_matches_when_the_others_find_little(memory):
    bodies = [f"cache {number}" for number in range(5000)] + [f"teak {number}" for number in range(40)] + ["oak"]
    save_all(memory, bodies)
    assert [search(memory.space, text).total for text in ("cache teak", "cache oak", "cache")] == [40, 5001, 5000]


def test_cjk_text_can_be_found(memory):
    save_all(memory, ["种子库存需要每周核对", "重跑gen-itgc后"])
    assert found(memory, "库存") == titles(memory.notes("库存")) == ["种子库存需要每周核对"]
    assert found(memory, "itgc") == ["重跑gen-itgc后"]


def test_a_raw_query_is_not_parsed_as_fts5_syntax(memory):
    queries = ["rate-limit", "don't", "src/a.py", "C++", '"open', "retry OR", "status: done", "***"]
    save_all(memory, ["Plain C", *(f"About {query} here" for query in queries)])
    for query in queries:
        assert found(memory, query)[0] == f"About {query} here"
        assert titles(memory.notes(query)) == [f"About {query} here"]
    assert found(memory, "") == []


def test_a_filter_is_not_applied_after_the_limit(memory, clock):
    save_all(memory, (f"cache cache cache {number}" for number in range(200)))
    clock.advance("9d")
    memory.save("Today we spoke of the cache once, among many other matters")
    assert len(found(memory, "cache since:1d", limit=5)) == 1


def test_contradicting_facts_neither_both_stay_live_nor_both_disappear(memory):
    first = memory.save("Cache in SQLite")
    second = memory.save("Cache in Redis", supersedes=[first.id])
    memory.save("Cache in Postgres", supersedes=[second.id])
    assert titles(memory.notes()) == found(memory, "cache") == ["Cache in Postgres"]
    (hit,) = memory.search("sqlite")
    assert (hit.item.title, hit.replaces) == ("Cache in Postgres", [first.id])
    assert memory.search("sqlite is:superseded")[0].item.superseded_by == second.id


def test_an_edit_does_not_drop_the_entry_from_the_index(memory):
    def matching():
        return {word for word in ("zebrawood", "teak", "timber") if found(memory, word) and memory.notes(word)}

    note = memory.save("uses zebrawood")
    assert matching() == {"zebrawood"}
    memory.edit(note.id, body="uses teak")
    assert (matching(), found(memory, "zebrawood"), len(memory.notes("zebra"))) == ({"teak"}, [], 0)
    memory.tag(note.id, add=["timber"])
    assert matching() == {"teak", "timber"}
    memory.undo()
    assert (matching(), found(memory, "timber")) == ({"teak"}, [])
    memory.undo()
    assert (matching(), found(memory, "teak")) == ({"zebrawood"}, [])


def test_weak_hits_are_marked_and_a_search_says_when_nothing_is_close(cli):
    cli("save", "Webhook deliveries are retried five times, with a growing delay, and then the customer gets a mail")
    assert cli.each("weak", "search", "webhook retries") == cli.each("weak", "search", "webh") == [False]
    assert "notices" not in cli("search", "webhook retries")
    query = "which font and colour does the customer logo on printed labels have"
    assert cli.each("weak", "search", query) == [True]
    code, out, err = cli.run("search", query)
    assert code == 0 and "(weak)" in out and "Nothing is close" in err


def test_a_successor_is_not_weak_if_the_note_that_it_replaces_is_close(memory):
    memory.save("Events arrive by webhook", supersedes=[memory.save("We poll Stripe each minute").id])
    assert [(hit.item.body, hit.weak) for hit in memory.search("poll stripe")] == [("Events arrive by webhook", False)]


def test_a_hit_without_the_name_that_a_question_asks_about_is_weak(cli):
    cli("save", "The staging database listens on port 5433")
    assert cli.each("weak", "search", "What port does Elasticsearch listen on?") == [True]
    assert cli.each("weak", "search", "What port does Staging listen on?") == [False]
