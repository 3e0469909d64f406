import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from contextui import BadInput, clock
from contextui.actions import checkpoints, issues, notes, search, threads
from contextui.core import filters, secrets
from contextui.model.filters import FIELDS, FLAGS, Term, either, parse
from contextui.setup.config_files import UnusableFile
from contextui.setup.jsonc import Document
from contextui.store.models import Record
from tests.fuzz import seeds
from tests.fuzz.mutations import PIECES, TEXTS, TIMES, edited_files, effort, text_edits
from tests.fuzz.oracle import attempt, check_usable, printed, scratch
from tests.support import FakeClock, sample_memory


def damaged(*texts):
    def one(text):
        return text_edits({"": text}).map(lambda edits: edited_files({"": text}, edits)[""])

    return st.one_of(*map(one, texts))


def joined(pieces, glue="", most=6):
    return st.lists(pieces, min_size=1, max_size=most).map(glue.join)


def unless_refused(parse, *arguments):
    with suppress(BadInput):
        return parse(*arguments)


VALUES = TEXTS | st.sampled_from([*FLAGS, "stripe", "open", "active", "decision", "epic", "P1", "7d", "src/*"])
TERMS = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "-"]),
    st.sampled_from(["", *(f"{field}:" for field in FIELDS)]),
    joined(VALUES | VALUES.map('"{}"'.format), ",", 3),
)


@pytest.fixture
def sample():
    with sample_memory(FakeClock()) as memory:
        yield memory


def test_any_filter_runs(sample):
    @effort(60)
    @given(joined(TERMS, " ") | damaged(seeds.FILTER))
    def check(text):
        for listing in (notes.listing, threads.listing, issues.listing, issues.ready, checkpoints.listing):
            assert set(listing(sample.space, text).uids) <= everything
        if found := unless_refused(search.search, sample.space, text):  # There may be nothing to look for.
            printed(found.hits)
        printed(sample.take_notices())

    everything = set(sample.store.column("SELECT uid FROM record"))
    check()


def test_a_term_and_its_negation_divide_the_records(sample):
    def matching(term):
        return set(sample.store.column(Record.select(Record.uid).where(filters.bind(sample.space).holds(term))))

    @effort(60)
    @given(TERMS)
    def check(text):
        for term in parse(text).terms:
            if term.field or term.is_phrase:  # A bare word also matches as a beginning, but excludes only as a whole.
                assert matching(term._replace(negated=True)) == everything - matching(term._replace(negated=False))

    everything = set(sample.store.column("SELECT uid FROM record"))
    check()


@effort(100)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1), min_size=1, unique=True))
def test_values_come_back_from_the_filter_that_is_written_for_them(values):
    assert parse(either("key", values)).terms == (Term("key", tuple(values)),)


def test_any_outline_makes_a_plan_or_is_refused(tmp_path):
    @effort(12)
    @given(damaged(seeds.OUTLINE, seeds.LIST) | joined(PIECES, most=20))
    def check(text):
        with scratch(tmp_path) as memory:
            if attempt(memory, lambda: memory.create_plan("Pay", text)):
                check_usable(memory)

    check()


@effort(200)
@given(damaged(seeds.JSONC))
def test_a_settings_file_is_refused_or_gets_our_entry_and_keeps_the_rest(text):
    with suppress(UnusableFile):
        document = Document(text)
        before = json.dumps(document.data)
        document.set(("ours", "entry"), {"args": ["mcp"]})
        assert json.dumps(Document(document.text).data) == json.dumps(
            json.loads(before) | {"ours": {"entry": {"args": ["mcp"]}}}
        )
        document.delete(("ours", "entry"))
        assert json.dumps(Document(document.text).data) == before


@effort(200)
@given(damaged(seeds.SECRETS))
def test_masking_twice_is_masking_once(text):
    masked, count = secrets.mask(text)
    assert (masked != text) == bool(count)
    assert secrets.mask(masked)[0] == masked


@effort(200)
@given(TEXTS | damaged("1.5 h", "never", *TIMES) | st.from_regex(r"[0-9]{1,13}(\.[0-9]{1,9})?[ywdhms]", fullmatch=True))
def test_a_duration_or_time_is_refused_or_can_be_shown_and_read_back(text):
    if (lifetime := unless_refused(clock.parse_lifetime, text)) is not None:
        assert clock.parse_lifetime(clock.exact_lifetime(lifetime)) == pytest.approx(lifetime, abs=1)
    if (moment := unless_refused(clock.parse_moment, text, FakeClock()())) is not None:
        assert clock.local_time(clock.to_datetime(moment))
