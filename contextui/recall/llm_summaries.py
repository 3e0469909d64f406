"""Taking notes to the endpoint: all at once for `contextui index`, or one at a time in the background."""

from dataclasses import dataclass
from time import sleep
from urllib.parse import urlsplit

from contextui.clock import SECOND
from contextui.core import summaries
from contextui.recall.endpoint import Busy, Endpoint, EndpointFailed, Unusable
from contextui.recall.models import Progress
from contextui.settings import Settings
from contextui.store import meta_keys, summary_queries
from contextui.store.database import Store

_FIRST_REST, _LONGEST_REST = 5 * SECOND, 900 * SECOND
_UNUSABLE_IN_A_ROW = 5
_MOST_WAITS, _LONGEST_WAIT_SECONDS = 3, 60


@dataclass(frozen=True)
class Summarised:
    model: str
    written: int
    left: int
    """Notes that keep their extracted summary."""
    problem: str | None


def summarise_all(store: Store, endpoint: Endpoint, progress: Progress | None = None) -> Summarised:
    """Newest first, then those that failed before. It stops when going on looks pointless."""
    uids = [
        *reversed(summary_queries.outdated_notes(store, endpoint.model)),
        *summary_queries.failed_notes(store, endpoint.model),
    ]
    done = in_a_row = 0
    problem = None
    for position, uid in enumerate(uids):
        if progress:
            progress("Writing summaries", position, len(uids))
        try:
            if _summarise_waiting(store, endpoint, uid):
                done, in_a_row = done + 1, 0
        except (EndpointFailed, Unusable) as error:
            problem, in_a_row = str(error), in_a_row + 1
            if isinstance(error, EndpointFailed) or in_a_row == _UNUSABLE_IN_A_ROW:
                break
    left = len(summary_queries.outdated_notes(store, endpoint.model)) + len(
        summary_queries.failed_notes(store, endpoint.model)
    )
    return Summarised(endpoint.model, done, left, problem)


class Summariser:
    """The background's share. Of the processes on one store, one asks at a time, and all rest when it fails."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._name = store.new_uid()
        self._endpoint: Endpoint | None = None
        self._waiting: dict[str, None] = {}
        self._seen = self._failures = self._resting_until = 0

    def step(self) -> bool:
        """Deal with the newest waiting note. Returns whether there may be more to do."""
        store = self._store
        if (chosen := Endpoint.chosen(Settings(store.home))) != self._endpoint:
            self._start(chosen)
        if (endpoint := self._endpoint) is None or store.clock() < self._resting_until:
            return False
        if (last := summary_queries.last_change(store)) != self._seen:
            for uid in summary_queries.outdated_notes(store, endpoint.model, self._seen):
                self._waiting.pop(uid, None)
                self._waiting[uid] = None
            self._seen = last
        if not self._waiting or _seconds_busy(store, endpoint):
            return False
        if not self._lease(store.clock() + int(2 * endpoint.timeout * SECOND)):
            return False
        uid = next(reversed(self._waiting))
        try:
            if _summarise(store, endpoint, uid, retry=False):
                self._failures = 0
        except EndpointFailed:
            del self._waiting[uid]
            self._waiting = {uid: None} | self._waiting  # To the back, in case it is this note that takes too long.
            self._rest()
            return False
        except Unusable:
            self._rest()
        del self._waiting[uid]
        return True

    def _start(self, endpoint: Endpoint | None) -> None:
        self._endpoint, self._waiting = endpoint, {}
        self._seen = self._failures = self._resting_until = 0

    def _rest(self) -> None:
        self._resting_until = self._store.clock() + min(_FIRST_REST << self._failures, _LONGEST_REST)
        self._failures += 1
        self._lease(self._resting_until + _FIRST_REST)

    def _lease(self, until: int) -> bool:
        if not self._may_lease():  # Asked first without the lock, since most processes only ever get a no.
            return False
        with self._store.transaction(durable=False):
            if is_ours := self._may_lease():
                self._store.set_meta(meta_keys.SUMMARIES_LEASE, f"{self._name} {until}")
        return is_ours

    def _may_lease(self) -> bool:
        holder, _, until = (self._store.get_meta(meta_keys.SUMMARIES_LEASE) or "nobody 0").partition(" ")
        return holder == self._name or int(until) <= self._store.clock()


def _summarise_waiting(store: Store, endpoint: Endpoint, uid: str) -> bool:
    """Wait as long as the server asks, if a person at the command line would."""
    attempts = 0
    while (seconds := _seconds_busy(store, endpoint)) <= _LONGEST_WAIT_SECONDS:
        sleep(seconds)
        try:
            return _summarise(store, endpoint, uid, retry=True)
        except Busy:
            attempts += 1
            if attempts > _MOST_WAITS:
                raise
    raise Busy(endpoint.url, seconds)


def _summarise(store: Store, endpoint: Endpoint, uid: str, *, retry: bool) -> bool:
    if (text := summaries.text_to_summarise(store, endpoint.model, uid, retry=retry)) is None:
        return False
    try:
        reply = endpoint.summarise(text)
    except Busy as busy:
        with store.transaction(durable=False):
            store.set_meta(_busy_key(endpoint), str(store.clock() + int(busy.seconds * SECOND)))
        raise
    except Unusable:
        summaries.save_reply(store, endpoint.model, uid, text, None)
        raise
    return summaries.save_reply(store, endpoint.model, uid, text, reply)


def _seconds_busy(store: Store, endpoint: Endpoint) -> float:
    """What is left of the wait that the server asked for. It holds for every process on the store."""
    return max(int(store.get_meta(_busy_key(endpoint)) or 0) - store.clock(), 0) / SECOND


def _busy_key(endpoint: Endpoint) -> str:
    return f"{meta_keys.SUMMARIES_BUSY}{urlsplit(endpoint.url).netloc}/{endpoint.model}"
