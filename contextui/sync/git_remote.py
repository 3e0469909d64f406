"""A remote that is a ref in a git repository.

The ref's tree has `positions.json` and a file of JSON Lines for each series of operations that was pushed together, at
`STREAM/THOUSAND/FIRST-LAST.jsonl`. These files are only ever added, so two pushes never conflict; the loser of a race
adds its files again on top of the winner's. Only a purge changes them, and a purge replaces the ref's whole history.
"""

import hashlib
import json
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from contextui.clock import DAY
from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, Message, NextStep, Option, StoreError
from contextui.git.location import repository_id
from contextui.git.mirror import GitFailed, Mirror
from contextui.git.remotes import Route, visibility, without_credentials
from contextui.git.remotes import resolve as resolve_route
from contextui.paths import MIRRORS_DIR
from contextui.store import history_queries, meta_keys, operations, validation
from contextui.store.operations import Operation, Positions
from contextui.store.purge_rules import VERB, PurgeSet
from contextui.store.records import derived_uid
from contextui.sync import remotes
from contextui.sync.remotes import Address, RemoteError, Unreachable
from contextui.text import quoted

DEFAULT_REF = "refs/contextui/journal"
_POSITIONS = "positions.json"
_FOLDER_SIZE = 1000
"""How many sequence numbers share a folder. This is part of the stored format."""
_ATTEMPTS = 12
"""How often a push is tried while other machines keep pushing first."""
_FILE = re.compile(r".*/(\d+)-(\d+)\.jsonl")
_DENIED = re.compile(r"permission|authentication|could not read (username|password)|host key|error: 40[13]", re.I)
_CHECK_ACCESS = "check your access with `git fetch` and `git push` in a terminal, where git can ask for a password"
_USE_A_BRANCH = NextStep(
    "if the host allows only branches, remove the remote and add it again with {}", Option("ref", "contextui")
)


def resolve(space: Workspace, address: Address) -> tuple[str, ...]:
    """Check a new remote, and return its fetch URL and push URLs."""
    _ref(address)
    return _accept(space, address)


def connect(space: Workspace, address: Address) -> "GitRemote":
    """Return the git remote, or raise `Moved` if its URLs have changed since it was added."""
    ref = _ref(address)

    def folder(url: str) -> Path:
        name = hashlib.blake2b(f"{url} {ref}".encode(errors="replace"), digest_size=8).hexdigest()
        return space.store.home / MIRRORS_DIR / f"{name}.git"

    route = _confirmed_route(space, address, was_mirrored=lambda url: folder(url).exists())
    check_push = cache(lambda: _check_may_push(space, address, route))
    return GitRemote(space, Mirror(folder(route.url), route, ref, space.root), address, check_push)


def _ref(address: Address) -> str:
    """Return the full name of the remote's ref, or raise `BadInput` if it is invalid."""
    ref = address.ref or DEFAULT_REF
    ref = ref if ref.startswith("refs/") else f"refs/heads/{ref}"
    if not re.fullmatch(r"refs(/\w[\w-]*(\.\w[\w-]*)*){2,}", ref) or ref.endswith(".lock"):
        raise BadInput(f"{quoted(ref)} is no git ref. Write one such as {DEFAULT_REF}, or a branch's name.")
    return ref


class GitRemote:
    """A git ref as a `Remote`, read and written through a local mirror."""

    def __init__(self, space: Workspace, mirror: Mirror, address: Address, check_push: Callable[[], None]) -> None:
        self._space, self._mirror, self._address, self._check_push = space, mirror, address, check_push
        self._tip: str | None = None
        self._positions: Positions | None = None

    def positions(self) -> Positions:
        try:
            self._tip = self._mirror.fetch()
            content = self._mirror.read(self._tip, [_POSITIONS])[0] if self._tip else b"{}"
        except GitFailed as error:
            advice = _CHECK_ACCESS if _DENIED.search(str(error)) else "check its URL, or try later"
            raise Unreachable(f"Cannot fetch from {self._address.shown}: {error}. Nothing is lost; {advice}.") from None
        try:
            self._positions = json.loads(content or b"")
        except (ValueError, RecursionError):
            self._positions = None
        if self._positions is None or not validation.are_positions(self._positions):
            raise RemoteError(
                f"{self._mirror.ref} at {self._address.shown} holds something other than contextui's operations.",
                NextStep("Add the remote again with a {} that is not in use.", Option("ref")),
            )
        return dict(self._positions)

    def fetch(self, known: Positions) -> Iterator[list[Any]]:
        theirs = self._positions or self.positions()
        folders = [
            f"{stream}/{thousand}/"
            for stream, last in theirs.items()
            if last > (have := known.get(stream, 0))
            for thousand in range((have + 1) // _FOLDER_SIZE, min(last, have + 10**7) // _FOLDER_SIZE + 1)
        ]
        if not self._tip or not folders:
            return
        try:
            listed = ((path, _FILE.fullmatch(path)) for path in self._mirror.files(self._tip, folders))
            paths = [path for path, numbers in listed if numbers and int(numbers[2]) > known.get(path.split("/")[0], 0)]
            yield [
                json.loads(line)
                for content in self._mirror.read(self._tip, paths)
                for line in (content or b"").splitlines()
            ]
        except (GitFailed, ValueError, RecursionError):
            raise RemoteError(
                f"A file under {self._mirror.ref} at {self._address.shown} is damaged. Delete that ref there, "
                "and push again from a store that is up to date."
            ) from None

    def send(self, sent: list[Operation]) -> int:
        theirs = self.positions() if self._positions is None else self._positions
        self._check_push()
        for attempt in range(_ATTEMPTS):
            new = [one for one in sent if one["sequence"] > theirs.get(operations.stream_of(one), 0)]
            if not new:
                return len(sent)
            if not operations.are_contiguous(theirs, new):
                raise RemoteError(f"{self._address.shown} has lost operations since this began. Push again.")
            reached, tip = theirs | operations.positions_of(new), self._tip
            new = list(map(self._purges().applied_to, new))
            files = {**_as_files(new), _POSITIONS: json.dumps(reached, indent=0, sort_keys=True).encode()}
            try:
                self._tip, self._positions = self._mirror.push(tip, files, f"Add {len(new)} operations"), reached
                return len(sent) - len(new)
            except GitFailed as error:
                _back_off(attempt)
                theirs = self.positions()
                if self._tip == tip and attempt:  # Nobody else pushed, so the host refused us.
                    step = _CHECK_ACCESS if _DENIED.search(str(error)) else _USE_A_BRANCH
                    raise RemoteError(
                        Message(f"Cannot push to {self._address.shown}: {error}. Nothing is lost; ", step, ".")
                    ) from None
        raise RemoteError(f"Others kept pushing to {self._address.shown} first. Nothing is lost; try again.")

    def erase_purged(self) -> None:
        """Rewrite the ref if it holds purged text. If that fails, the user is told, and the next sync tries again."""
        for attempt in range(_ATTEMPTS):
            if not (tip := self._tip) or not (purges := self._purges()):
                return
            try:
                self._rewrite(tip, purges)
                return
            except GitFailed as error:
                refusal = error
                _back_off(attempt)
                self.positions()
                if self._tip == tip and attempt:
                    break
        with suppress(GitFailed):
            self._mirror.prune(None)
        self._space.notices.add(
            self._address.censored(
                f"{self._address.name} still holds purged text, since {self._mirror.ref} could not be rewritten: "
                f"{refusal}. Allow forced pushes to that ref and sync again, or have it deleted there and push again."
            )
        )

    def close(self) -> None:
        """There is no connection to close."""

    def _purges(self) -> PurgeSet:
        """Return the purges that this store has, plus the remote's purges that have not been pulled yet."""
        store, project = self._space.store, self._space.project
        unpulled = (one for batch in self.fetch(operations.positions(store, project)) for one in batch)
        own = history_queries.operation_numbers(store, project, VERB)
        return PurgeSet().add_operations(operations.read(store, own)).add_operations(unpulled)

    def _rewrite(self, tip: str, purges: PurgeSet) -> None:
        """Replace the ref's history if any file holds purged text.

        Unless there is a new purge, only the files that were added since the last check are read.
        """
        store, name = self._space.store, f"{meta_keys.REMOTE_PURGED}{self._space.project}/{self._address.name}"
        digest = derived_uid(*sorted(purges.records), json.dumps(purges.listed_places()))
        last_digest, _, last_tip = (store.get_meta(name) or "").partition(" ")
        if (last_digest, last_tip) == (digest, tip):
            return
        if _holds_purged_text(self._read(tip, last_tip if last_digest == digest else None), purges):
            files = _without_purged_text(self._read(tip), purges)
            self._tip = self._mirror.push(tip, files, "Erase purged text", replace=True)
        if (last_digest, tip) != (digest, self._tip):  # An earlier release may have fetched a rewrite without pruning.
            self._mirror.prune(self._tip)
        with suppress(StoreError), store.transaction(timeout=1, durable=False):
            store.set_meta(name, f"{digest} {self._tip}")

    def _read(self, tip: str, since: str | None = None) -> dict[str, bytes]:
        """Return the content of the files at `tip`, by path.

        With `since`, read only files changed after that commit.
        """
        paths = self._mirror.changed(tip, since)
        contents = self._mirror.read(tip, paths)
        files = {path: content for path, content in zip(paths, contents, strict=True) if content is not None}
        if len(files) < len(paths):  # A rewrite without them would lose operations.
            raise GitFailed("another process has emptied the mirror")
        return files


def _back_off(attempt: int) -> None:
    """Wait for a random time that grows with each attempt, so that competing pushes spread out."""
    time.sleep(random.uniform(0, 0.05 * (attempt + 1)))


def _as_files(new: list[Operation]) -> dict[str, bytes]:
    """Return the files that hold these operations, by path."""

    def folder(operation: Operation) -> str:
        return f"{operations.stream_of(operation)}/{operation['sequence'] // _FOLDER_SIZE}"

    files = {}
    for name, group in groupby(sorted(new, key=lambda one: (operations.stream_of(one), one["sequence"])), key=folder):
        run = list(group)
        files[f"{name}/{run[0]['sequence']}-{run[-1]['sequence']}.jsonl"] = "".join(
            map(operations.as_line, run)
        ).encode()
    return files


def _accept(space: Workspace, address: Address) -> tuple[str, ...]:
    """Check a new remote and return its URLs.

    Raise `BadInput` if git does not know the remote, or if it is public and the user has not accepted that. Add a
    notice if its visibility is unknown, pushing is disabled, or its fetch and push URLs name different repositories.
    """
    if not (route := _route(space, address)):
        raise BadInput(
            f"{quoted(address.shown)} names no git remote of this repository, and no URL or folder. "
            "`git remote` lists the names."
        )
    url, access = without_credentials(route.url), None if address.public else visibility(route)
    if access == "public":
        raise BadInput(
            f"Anyone can read {url}, so the memory would be public.",
            NextStep("Use a private repository, or {}.", Option("public")),
        )
    if access == "unknown":
        space.notices.add(f"Could not check whether {url} is public. Nothing is pushed there until that is known.")
    if not route.push_urls:
        space.notices.add(f"Git's settings disable pushing to {url}, so {address.name} can only be pulled from.")
    elif len({repository_id(one) for one in (route.fetch_url, *route.push_urls)}) > 1:
        space.notices.add(
            f"{address.name} syncs only with {url}, where `git push` goes. Add any other URL as a remote of its own."
        )
    return _urls(route)


def _confirmed_route(space: Workspace, address: Address, was_mirrored: Callable[[str], bool]) -> Route:
    """Return the remote's route (its fetch and push URLs), or raise `Moved` if that has changed since it was added.

    Store format 1 did not save the route. For a remote added then, an existing local mirror shows where it led.
    """
    if not (route := _route(space, address)):
        raise remotes.moved_error(address, address.resolved, ())
    if not address.resolved:
        has_synced = space.store.get_meta(remotes.contact_key(space, address))
        is_same = not has_synced or address.url == f"git+{route.fetch_url}" or was_mirrored(route.fetch_url)
        if not is_same or repository_id(route.url) != repository_id(route.fetch_url):
            raise remotes.moved_error(address, (), _urls(route))
        remotes.save_resolved(space, address, _urls(route))
    elif address.resolved != _urls(route):
        raise remotes.moved_error(address, address.resolved, _urls(route))
    return route


def _check_may_push(space: Workspace, address: Address, route: Route) -> None:
    """Raise `RemoteError` if git's settings disable pushing, or if the repository is or may be public.

    This is checked on each sync that pushes, since a repository can be made public at any time. The visibility check is
    skipped for a remote added as `public`, and for a day after a host did not answer it.
    """
    url = without_credentials(route.url)
    if not route.push_urls:
        raise RemoteError(
            f"Git's settings disable pushing to {url}, so nothing was pushed.",
            NextStep("Use {}, or another remote.", Action("pull")),
        )
    retry_key = meta_keys.SILENT_UNTIL + url
    if address.public or int(space.store.get_meta(retry_key) or 0) > space.now():
        return
    access = visibility(route)
    if access == "public":
        raise RemoteError(
            f"Anyone can read {url}, so nothing was pushed.",
            NextStep("Make it private, or add {} again with {}.", address.name, Option("public")),
        )
    if access == "unknown":
        raise Unreachable(
            f"Could not check whether {url} is public, so nothing was pushed.",
            NextStep("Try later, or add {} again with {} to skip the check.", address.name, Option("public")),
        )
    if access == "silent":  # Otherwise every push would wait for the timeout.
        with space.store.transaction(durable=False):
            space.store.set_meta(retry_key, str(space.now() + DAY))


def _route(space: Workspace, address: Address) -> Route | None:
    return resolve_route(space.root, address.url.removeprefix("git+"))


def _urls(route: Route) -> tuple[str, ...]:
    return tuple(without_credentials(url) for url in (route.fetch_url, *route.push_urls))


def _holds_purged_text(files: Mapping[str, bytes], purges: PurgeSet) -> bool:
    return any(purges.applied_to(one) != one for content in files.values() for _, one in _lines(content))


def _without_purged_text(files: Mapping[str, bytes], purges: PurgeSet) -> dict[str, bytes]:
    """Return the files without purged text, and without automatic checkpoints that an earlier release sent."""
    local: set[str] = set()
    for _, one in (line for content in files.values() for line in _lines(content)):
        with suppress(LookupError, TypeError):
            local.update(change["record"] for change in one["changes"] if "automatic" in change["fields"])
    return {path: b"".join(_purged_line(*line, purges, local) for line in _lines(files[path])) for path in files}


def _purged_line(line: bytes, operation: Any, purges: PurgeSet, local: set[str]) -> bytes:
    """Return a line without purged text, and without changes to the records whose uids are in `local`.

    An unaffected line keeps its exact bytes.
    """
    left = purges.applied_to(operation)
    with suppress(LookupError, TypeError, AttributeError):  # A malformed line stays; its reader sets it aside.
        left = operations.shared_part(left, local)
    return line if left == operation else operations.as_line(left).encode(errors="backslashreplace")


def _lines(content: bytes) -> Iterator[tuple[bytes, Any]]:
    """Yield each line with its parsed JSON, or with None if it is not JSON."""
    for line in content.splitlines(keepends=True):
        try:
            yield line, json.loads(line)
        except (ValueError, RecursionError):
            yield line, None
