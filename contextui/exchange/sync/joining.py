"""The first sync with a remote joins two memories for good, so one of another repository is refused."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from contextui.errors import Conflict
from contextui.exchange.sync.addresses import Address
from contextui.git.history import is_shallow
from contextui.git.location import has_any_commit
from contextui.memory.workspace import Workspace


def vetted(space: Workspace, address: Address, batches: Iterator[list[Any]]) -> Iterator[list[Any]]:
    """The same batches, if they were made at a commit that this repository has, or there is no telling."""
    here = space.location
    if not here.commit or "join=true" in address.url or is_shallow(here.directory):
        return batches
    read, names_commits = [], False
    for batch in batches:
        read.append(batch)
        commits = {one["commit"] for one in batch if isinstance(one, dict) and isinstance(one.get("commit"), str)}
        if has_any_commit(here.directory, commits):
            return chain(read, batches)
        names_commits |= bool(commits)
    if names_commits:
        raise Conflict(
            f"Nothing that {address.name} holds was saved at a commit of this repository, so it may be another "
            "project's, and nothing was exchanged. Check its URL and `git fetch`, or merge the two with "
            f"`contextui sync {address.name} --join`."
        )
    return iter(read)
