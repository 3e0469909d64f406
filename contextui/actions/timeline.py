"""The timeline of a project's conversations and commits with their notes, and memory as it was at a commit.

Nothing here but `read_more` reads a transcript or waits for the index.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from contextui.clock import parse_moment, to_datetime
from contextui.core import commits, time_travel
from contextui.core.time_travel import PastWorkspace
from contextui.core.workspace import Workspace
from contextui.git import commits as git_commits
from contextui.git.commits import Commit
from contextui.model import filters
from contextui.model.past import PastCommit, PastConversation, PastTurn, commit_source, conversation_source
from contextui.recall.past import commit_index, excerpts, reading
from contextui.store import fts, past_commits, past_conversations, past_timeline, record_queries
from contextui.store.past_file import PastFile
from contextui.store.past_timeline import Event
from contextui.text import fold

Entry = PastConversation | PastCommit

CONVERSATION, COMMIT = conversation_source(""), commit_source("")
"""What the source of a conversation, and of a commit, starts with."""
FILTER_FIELDS = (None, "by", "since", "until")
SAMPLE = "is_sample"
"""The state that marks the index of the sample project, which has no transcripts to read."""

_READING_SECONDS = 0.25
_MIN_ID_LENGTH = 7
_LATEST_COMMITS = 200


class Outline(NamedTuple):
    """How a conversation began and ended, and the files that it edited."""

    first_prompt: str
    last_reply: str
    files: list[str]


class Timeline:
    """A project's conversations and commits at one moment, newest first. Each is named by its source.

    The latest commits, and those that have notes, are listed from git if the index lacks them.
    """

    def __init__(self, space: Workspace, earlier: "Timeline | None" = None) -> None:
        """An `earlier` timeline saves asking git again."""
        self._space, self._head = space, space.location.commit
        self.stamp, self._is_sample, indexed = index_stamp(space), False, []
        if reading.has_past(space):
            with _opened(space) as file:
                indexed, self._is_sample = past_timeline.events(file), bool(file.get_state(SAMPLE))
        self.notes, noted_commits = _notes(space)
        """The uids of the notes of each conversation and commit that has any, by source."""
        known = {event.source for event in indexed}
        self._from_git: dict[str, Commit] = (
            earlier._from_git
            if earlier and earlier._head == self._head
            else _by_source(git_commits.log(space.directory, [self._head or ""], f"-{_LATEST_COMMITS}"))
        )
        missing = _ids(noted_commits - known - self._from_git.keys(), COMMIT)
        self._from_git |= _by_source(git_commits.read(space.directory, missing))
        self._unindexed = self._from_git.keys() - known
        from_git = (
            Event(source, commit_index.author_time(one), one.author_name) for source, one in self._from_git.items()
        )
        by_source = {event.source: event for event in (*from_git, *indexed)}
        # The sort is stable, so the latest commits keep git's order within a second.
        self._events, self._sources = sorted(by_source.values(), key=lambda event: -event.at), by_source.keys()

    def count(self, type: str) -> int:
        """Return how many entries are of a type, which is `CONVERSATION` or `COMMIT`."""
        return sum(source.startswith(type) for source in self._sources)

    def switched_off(self) -> list[str]:
        """Return the names of the settings that keep a part of the past from being read."""
        names = ["history.commits"] if self._is_sample else ["history.conversations", "history.commits"]
        return [name for name in names if not self._space.settings[name]]

    def sources(self, filter: str = "", type: str = "") -> list[str]:
        """Return the sources of the entries that are of a type and match a filter. Only `FILTER_FIELDS` count."""
        events = [event for event in self._events if event.source.startswith(type)]
        for term in filters.parse(filter).terms:
            if term.field in FILTER_FIELDS:
                test = self._test_for(term)
                events = [event for event in events if test(event) != term.negated]
        return [event.source for event in events]

    def load(self, sources: Collection[str]) -> dict[str, Entry]:
        """Return entries by source. One that has left the index meanwhile is left out."""
        from_git = {source: _as_entry(self._from_git[source]) for source in self._unindexed.intersection(sources)}
        return {**from_git, **_load(self._space, sources)}

    def _test_for(self, term: filters.Term) -> Callable[[Event], bool]:
        """Return the test for one term of a filter, ignoring its negation."""
        text, names = term.values[0], list(map(fold, term.values))
        if term.field in ("since", "until"):
            moment = parse_moment(text, self._space.now())
            return lambda event: (event.at >= moment) == (term.field == "since")
        if term.field == "by":
            return lambda event: any(name in fold(event.author) for name in names)
        found = {source for source in self._unindexed if names[0] in fold(self._from_git[source].subject)}
        found.update(self._with_id(COMMIT + text), self._with_id(CONVERSATION + text), self._with_id(text))
        if reading.has_past(self._space):
            with _opened(self._space) as file:
                found |= past_timeline.with_words(file, text)
        return lambda event: event.source in found

    def _with_id(self, source: str) -> list[str]:
        """Return the sources that one with a shortened id may stand for."""
        type, colon, part = source.partition(":")
        if len(part) < _MIN_ID_LENGTH or type + colon not in (CONVERSATION, COMMIT):
            return []
        is_end = type + colon == CONVERSATION
        return [one for one in self._sources if one.startswith(source) or (is_end and one.endswith(part))]


def source_of(entry: Entry) -> str:
    return commit_source(entry.commit) if isinstance(entry, PastCommit) else conversation_source(entry.id)


def find(space: Workspace, source: str) -> Entry | None:
    """Return the conversation or commit that a note's source names, if this machine has it."""
    source = _present(space, [source]).get(source, source)
    if entry := _load(space, [source]).get(source):
        return entry
    return next(map(_as_entry, git_commits.read(space.directory, _ids([source], COMMIT)).values()), None)


def turns(space: Workspace, conversation: PastConversation) -> list[PastTurn]:
    with _opened(space) as file:
        return past_conversations.turns(file, conversation)


def notes_of(space: Workspace, conversation: PastConversation) -> list[str]:
    """Return the uids of the notes that name a conversation as their source, and of those that it wrote."""
    return list(dict.fromkeys(uid for source, uid in _sourced_and_written(space) if source == source_of(conversation)))


def outline(space: Workspace, conversation: PastConversation) -> Outline:
    with _opened(space) as file:
        reply = "".join(turn.text for turn in past_conversations.last_turns(file, conversation, "reply", 1))
        prompt = past_timeline.first_prompt(file, conversation)
        return Outline(prompt, reply, past_conversations.edited_paths(file, conversation))


def best_turn(space: Workspace, conversation: PastConversation, phrases: Sequence[str]) -> str | None:
    """Return the text of a conversation's turn that best matches any of these phrases, if one does."""
    if not (phrases := [phrase for phrase in phrases if fts.tokens(phrase)]):
        return None
    with _opened(space) as file:
        return past_timeline.best_turn(file, conversation, phrases)


def spellings(text: str, phrases: Sequence[str]) -> list[str]:
    """Return those words of some phrases that a text has, in lower case and in the inflection that it has them."""
    lowered = text.lower()
    by_root = {excerpts.root_of(word): word for word in re.findall(r"\w+", lowered)}
    wanted = dict.fromkeys(re.findall(r"\w+", " ".join(phrases).lower()))
    return list(filter(None, (word if word in lowered else by_root.get(excerpts.root_of(word)) for word in wanted)))


def index_stamp(space: Workspace) -> object:
    """Return a value that changes when the index gains or loses anything."""
    if not reading.has_past(space):
        return None
    with _opened(space) as file:
        return past_timeline.sizes(file)


def read_more(space: Workspace) -> bool:
    """Read new transcripts and commits for a moment. Return whether nothing is left."""
    return reading.catch_up(space, seconds=_READING_SECONDS)


def open_at(space: Workspace, commit: str) -> Workspace:
    """Return a read-only workspace as of a commit. The caller must close its store."""
    return PastWorkspace(space, time_travel.point_of(space, commit))


def _opened(space: Workspace) -> AbstractContextManager[PastFile]:
    return reading.opened(space, conversations=False, commits=False)


def _ids(sources: Iterable[str], type: str) -> list[str]:
    return [source.removeprefix(type) for source in sources if source.startswith(type)]


def _sourced_and_written(space: Workspace) -> list[tuple[str, str]]:
    store, project = space.store, space.project
    return [*past_timeline.notes_with_sources(store, project), *past_timeline.notes_written(store, project)]


def _notes(space: Workspace) -> tuple[dict[str, list[str]], set[str]]:
    """Return the uids of each source's notes, and the sources of the commits in HEAD's history that have any."""
    pairs = _sourced_and_written(space)
    pairs += [(commit_source(commit), uid) for commit, uid in record_queries.notes_with_commits(space)]
    present = _present(space, {source for source, _ in pairs})
    found: dict[str, dict[str, None]] = {}
    for source, uid in pairs:
        found.setdefault(present.get(source, source), {})[uid] = None
    return {source: list(uids) for source, uids in found.items()}, set(present.values())


def _present(space: Workspace, sources: Iterable[str]) -> dict[str, str]:
    """Map the source of each commit that is in HEAD's history, perhaps rewritten, to its source there."""
    ids = list(filter(git_commits.is_id, _ids(sources, COMMIT)))
    successors = commits.successors(space, ids) if ids else {}
    return {commit_source(old): commit_source(new) for old, new in successors.items()}


def _load(space: Workspace, sources: Collection[str]) -> dict[str, Entry]:
    if not reading.has_past(space):
        return {}
    with _opened(space) as file:
        entries: list[Entry] = [
            *past_conversations.numbered(
                file, past_timeline.numbers(file, "conversation", _ids(sources, CONVERSATION))
            ).values(),
            *past_commits.numbered(file, past_timeline.numbers(file, "git_commit", _ids(sources, COMMIT))).values(),
        ]
    return {source_of(entry): entry for entry in entries}


def _by_source(found: Mapping[str, Commit]) -> dict[str, Commit]:
    return {commit_source(id): commit for id, commit in found.items()}


def _as_entry(commit: Commit) -> PastCommit:
    subject, body = commit_index.message(commit)
    return PastCommit(
        commit.id,
        commit.author_name,
        to_datetime(commit_index.author_time(commit)),
        subject,
        body,
        [],
        None,
        None,
        None,
    )
