"""Drift means that the tokens changed: for lines, symbols and whole files, however the place is written."""

import pytest

from contextui.actions import notes, why
from contextui.errors import BadInput
from tests.git.test_drift import as_a_teammate, change, changes, journaled, now
from tests.support import commit, git, told

CODE = """\
LIMIT = 5


class Cache:
    def get(self, key):
        timeout = 30
        return fetch(
            key,
            (timeout + 1) * 2,
            "fast",
        )


def evict_all():
    # Oldest first.
    return sorted(entries)
"""
REFORMATTED = """\
LIMIT=5  # A comment.
class Cache:
  def get(self,
          key):
    '''Documented.'''
    timeout = 30
    return fetch(key, (timeout + 1) * 2, 'fast')
def evict_all():
  # Oldest
  # first.
  return sorted(entries)
"""


@pytest.fixture
def file(repo):
    commit(repo, **{"cache.py": CODE})
    return repo / "cache.py"


def as_format_1(memory, note):
    """Leave only the hashes that format 1 stored in a note's citations."""
    kept = ("path", "digest", "first", "last", "blob", "commit")
    with memory.action("edit") as action:
        for target, value in action.update(note.uid, {}).members("cites").items():
            versions = [{name: one[name] for name in kept if name in one} for one in value["versions"]]
            action.update(note.uid, {f"cites:{target}": {"versions": versions}})


@pytest.mark.parametrize("stored", ["local", "hashes only", "format 1", "format 1 from git"])
def test_reformatting_flags_nothing_and_line_numbers_follow(memory, store, repo, file, stored):
    if stored == "hashes only":
        change(file, "LIMIT = 5", "LIMIT  = 5")  # Git does not have this text.
    moves = {":5-11": ":3-7", ":9": ":7", ":8-10": ":7", ":5": ":3-4", "": ""}
    moves |= {} if "format" in stored else {"::Cache.get": "::Cache.get"}
    saved = {place: memory.save(f"Note {n}", files=[f"cache.py{place}"]) for n, place in enumerate(moves)}
    for note in saved.values() if "format" in stored else ():
        as_format_1(memory, note)
    if stored in ("hashes only", "format 1 from git"):
        as_a_teammate(store)
    file.write_text(REFORMATTED)
    assert [now(memory, note) for note in saved.values()] == [(False, f"cache.py{after}") for after in moves.values()]
    change(file, "fetch(key, (timeout + 1)", "fetch(key, (timeout + 2)")
    assert [place for place, note in saved.items() if not now(memory, note)[0]] == [":5"]
    assert "timeout" not in journaled(store)


@pytest.mark.parametrize("edit", [("* 2", "* 3"), ("+ 1", "- 1"), ("fast", "slow"), ("(timeout + 1)", "timeout + 1")])
@pytest.mark.parametrize("place", [":9-10", "::get", ""])
def test_a_change_of_meaning_flags(memory, file, edit, place):
    note = memory.save("About it", files=[f"cache.py{place}"])
    change(file, *edit)
    assert now(memory, note)[0]
    assert not memory.confirm(note.id)[0].drifted


@pytest.mark.parametrize("line", ["timeout = 30 * 2", "self.timeout = 30", "timeout = 30 if slow else 1"])
def test_tokens_that_survive_inside_a_longer_line_are_a_change(memory, file, line):
    note = memory.save("Thirty", files=["cache.py:6"])
    change(file, "timeout = 30", line)
    assert now(memory, note) == (True, "cache.py:6")


def test_a_line_is_followed_within_its_function(memory, file):
    note = memory.save("Thirty", files=["cache.py:6"])
    file.write_text("def upload():\n    timeout = 30\n" + CODE.replace("30", "5"))
    assert now(memory, note) == (True, "cache.py:8")
    assert changes(memory, note)[0].diff[1:] == ["-        timeout = 30", "+        timeout = 5"]
    file.write_text(CODE.replace("def get", "def read"))
    assert now(memory, note) == (False, "cache.py:6")


def test_an_edit_that_comes_with_a_reformat_is_placed(memory, file):
    note = memory.save("Doubled", files=["cache.py:9"])
    file.write_text(REFORMATTED.replace("* 2", "* 3"))
    assert now(memory, note) == (True, "cache.py:7")


def test_a_cited_comment_is_compared_as_prose(memory, file):
    note = memory.save("Order", files=["cache.py:15"])
    change(file, "# Oldest first", "#   Oldest first")
    assert not now(memory, note)[0]
    change(file, "Oldest", "Newest")
    assert now(memory, note)[0]


@pytest.mark.parametrize("committed", [False, True])
def test_a_symbol_is_followed_to_another_place_and_file(memory, repo, file, committed):
    function = CODE[CODE.index("def evict_all") :]
    commit(repo, **{"twin.py": function})
    note = memory.save("Evicts", files=["cache.py::evict_all"])
    file.write_text(function + CODE.replace(function, ""))
    assert now(memory, note) == (False, "cache.py::evict_all")
    change(file, function, "")
    assert [one.heading for one in changes(memory, note)] == ["cache.py::evict_all was removed"]
    (repo / "eviction.py").write_text("import os\n" + function)
    if committed:
        commit(repo)
    assert now(memory, note) == (False, "eviction.py::evict_all")
    assert [entry.item.uid for entry in why.why(memory.space, "eviction.py::evict_all")[0].entries] == [note.uid]
    change(repo / "eviction.py", "sorted", "list")
    assert changes(memory, note)[0].heading == "eviction.py::evict_all has changed (it was cache.py::evict_all)"
    assert not memory.confirm(note.id)[0].drifted


def test_a_method_survives_the_renaming_of_its_class(memory, file):
    note = memory.save("Gets", files=["cache.py::Cache::get"])
    change(file, "class Cache", "class Store")
    assert not now(memory, note)[0]
    memory.edit(note.id, body="Gets, and more")
    change(file, "30", "31")
    assert changes(memory, note)[0].change == "changed"


@pytest.mark.parametrize(
    "text", ["evict_all sorts", "`Cache.get` and `evict_all()` are slow", "In cache.py, evict_all()"]
)
def test_of_a_whole_file_only_what_the_note_names_is_watched(memory, file, text):
    named, plain = (memory.save(body, files=["cache.py"]) for body in (text, "We get things from the cache"))
    change(file, "LIMIT = 5", "LIMIT = 6")
    assert (now(memory, named)[0], now(memory, plain)[0]) == (False, True)
    change(file, "sorted", "list")
    diff = changes(memory, named)[0].diff
    assert "+    return list(entries)" in diff and not any("LIMIT" in line for line in diff)
    memory.confirm(named.id)
    change(file, "LIMIT = 6", "LIMIT = 7")
    assert not now(memory, named)[0]


WRITTEN = {
    "cache.py:6-9": "cache.py#L6-L9 cache.py#L6C3-L9C9 @cache.py#L6-9 cache.py:L6-L9 cache.py:6:1-9:4 cache.py#6-9",
    "cache.py:6": "cache.py#L6 cache.py:6:5 cache.py:6:5: cache.py(6,5) cache.py:L6 ./cache.py#L6 file://ROOT/cache.py#L6",
    "cache.py": "@cache.py file://ROOT/cache.py",
    "cache.py::Cache.get": "cache.py::get cache.py::Cache.get cache.py::Cache::get @cache.py::get",
}


def test_every_common_way_to_write_a_place_works_everywhere(memory, repo, file):
    for target, forms in WRITTEN.items():
        for form in forms.replace("ROOT", repo.as_posix()).split():
            given = memory.save(f"Given {len(memory.notes())}", files=[form])
            assert given.files == memory.save(f"See {form} for more.").files == [target], form
            assert given.uid in [entry.item.uid for entry in why.why(memory.space, form)[0].entries]
            assert "://" in form or given.uid in notes.listing(memory.space, f'file:"{form}"').uids
    assert memory.save("Traceback", files=['File "cache.py", line 6, in get']).files == ["cache.py:6"]
    link = "https://example.com/acme/shop/blob/main/cache.py?plain=1#L6-L9"
    assert memory.save("Link", files=[link]).files == ["cache.py:6-9"]
    assert memory.save(f"Another project does it so: {link}").files == []
    assert "will not be noticed" not in told(memory)


@pytest.mark.parametrize("name", ["@cache.py", "cache.py#L6", "cache.py(6)"])
def test_a_file_with_the_literal_name_wins(memory, repo, file, name):
    (repo / name).write_text("one\n")
    git(repo, "add", "-A")
    note = memory.save("Odd", files=[name])
    (repo / name).write_text("two\n")
    assert now(memory, note) == (True, name)


def test_an_unknown_or_ambiguous_symbol_is_an_error_that_names_others(memory, file):
    with pytest.raises(BadInput, match=r"no symbol “evict_al”\. Did you mean evict_all\?"):
        memory.save("Typo", files=["cache.py::evict_al"])
    file.write_text(CODE + "class Other:\n    def get(self): pass\n")
    with pytest.raises(BadInput, match=r"Name one: Cache\.get, Other\.get"):
        memory.save("Which", files=["cache.py::get"])
    assert memory.save("In prose, cache.py::nothing is the file.").files == ["cache.py"]


def test_a_file_url_is_decoded_unless_that_gives_control_characters(memory, repo):
    (repo / "my file.py").write_text("A = 1\n")
    assert memory.save("Spaced", files=[(repo / "my file.py").as_uri()]).files == ["my file.py"]
    memory.save("Odd", files=["file:///%00"])
    assert "is not in the project" in told(memory)
