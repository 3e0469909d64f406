import pytest

from tests.support import found, save_all, told

ANSWER = "The orders relation does not exist until migrate has run"
FRAMES = "".join(f'  File "/srv/app/layer{n}/part{n}.py", line {n}, in call{n}\n    step{n}()\n' for n in range(300))
ERROR = 'UndefinedTable: relation "public.orders" does not exist'


@pytest.fixture
def filled(memory):
    memory.save(ANSWER, kind="error", tags=["db"])
    memory.save("Run pytest -x to stop early", kind="command", key="stop")
    memory.save("Users sign in → dashboard, written in C++")
    return memory


@pytest.mark.parametrize(
    "text",
    [
        ERROR,
        'relation "users" does not exist',
        'relation "orders does not exist',
        'ERROR: no relation "sign in" exists for orders',
        "psql -orders -c relation",
        "relation orders id:42 context:main error: missing",
        "error: relation status:closed tag:latest since:2999-01-01 orders missing",
        "file:///srv/orders/relation.sql:12:5",
        "context::orders relation",
        "orders.relation()  # type: ignore",
        "│ relation orders → missing, i++ C++;",
        "\x1b[31morders\x1b[0m \x1b[1mrelation\x1b[0m",
        f"Traceback (most recent call last):\n{FRAMES}{ERROR}",
        f"{FRAMES[:6000]} {ERROR} {FRAMES[6000:9000]}".replace("\n", " "),
        "\n".join([ERROR, *(f"job id:{n} by:worker{n}" for n in range(20_000))]),
    ],
    ids=lambda text: repr(text[:40]),
)
def test_pasted_text_finds_its_note(filled, text):
    assert found(filled, text)[0] == ANSWER


def test_a_flag_is_text_in_a_search_and_negates_in_a_list(filled):
    assert found(filled, "pytest -x") == found(filled, "-x") == ["Run pytest -x to stop early"]
    assert not filled.notes("pytest -x")


@pytest.mark.parametrize("term", ["kind:command", "-kind:error", "-tag:db", "tag:unused", "kind:fact", "key:stop"])
def test_filters_hold_beside_pasted_text(filled, term):
    assert ANSWER not in found(filled, f"{ERROR} {term}") + found(filled, f"{term} {ERROR}")


def test_a_typed_filter_holds_even_if_nothing_matches_it(filled):
    assert found(filled, "orders key:other relation") == []


def test_a_phrase_that_nothing_has_only_ranks(filled):
    assert found(filled, '"relation orders"') == [ANSWER]
    assert "No match has exactly “relation orders”" in told(filled)
    assert (found(filled, 'pytest "orders relation"'), told(filled)) == ([ANSWER], "")


@pytest.mark.parametrize("text", ["x: int  # type: ignore", "npm run test:unit", "key: value", "Error: ordrs state:3"])
def test_pasted_text_gets_no_hints_or_corrections(filled, text):
    filled.search(text)
    assert told(filled) in ("", "Nothing is close; these are only weak matches.")


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("tags:api", "Did you mean tag:?"),
        ("-stauts:open", "Did you mean status:?"),
        ("prio:high", "Did you mean priority:?"),
        ("label:api", "Did you mean tag:?"),
        ("before:2099-01-01", "Unknown filter field “before”"),
        ("since:7", "taken as text"),
        ("kind: fact", "right after the colon"),
        ("Error: boom kind:eror", "Did you mean error?"),
    ],
)
def test_a_mistyped_filter_gets_a_hint(memory, text, hint):
    save_all(memory, ["A note"])
    for find in (memory.search, memory.notes):
        find(text)
        assert hint in told(memory)
