"""The first sync with a remote joins two memories for good, so one of another repository is refused."""

import re
from collections.abc import Iterator
from itertools import chain

from contextui.core.workspace import Workspace
from contextui.errors import Action, Conflict, NextStep, Option
from contextui.git.commits import is_shallow
from contextui.git.location import has_any_commit, remote_urls
from contextui.store.operations import Operation
from contextui.sync.addresses import Address, has_had_another
from contextui.text import fold


def vetted(space: Workspace, address: Address, batches: Iterator[list[Operation]]) -> Iterator[list[Operation]]:
    """The same batches, unless they were made at commits, and at none that this repository has.

    A shallow clone or a folder outside git cannot tell, so there a project of the same name will do.
    """
    here, remotes = space.location, remote_urls(space.directory)
    # A repository's own remote is trusted, unless the project was shared elsewhere: then the remote may have moved.
    if address.url in (f"git+{name}" for name in remotes) and not has_had_another(space, address):
        return batches
    names = set() if here.commit and not is_shallow(here.directory) else _names(space, *remotes.values())
    read, has_commits = [], False
    for batch in batches:
        read.append(batch)
        commits = {one["commit"] for one in batch if one["commit"]}
        if has_any_commit(here.directory, commits) or names.intersection(_project_names(batch)):
            return chain(read, batches)
        has_commits |= bool(commits)
    if has_commits:
        raise Conflict(
            f"Nothing that {address.name} holds was saved at a commit that is here, so it may be another "
            "project's, and nothing was exchanged.",
            NextStep(
                "Check its URL and `git fetch`, or merge the two for good with {}.",
                Action("sync", address.name, Option("join")),
            ),
        )
    return iter(read)


def _names(space: Workspace, *urls: str) -> set[str]:
    last_parts = (re.split(r"[/:\\]", url.rstrip("/"))[-1].removesuffix(".git") for url in urls)
    return {fold(name) for name in (space.anchor.name, *last_parts)}


def _project_names(batch: list[Operation]) -> Iterator[str]:
    for operation in batch:
        own = (change["fields"] for change in operation["changes"] if change["record"] == operation["origin"])
        yield from (fold(fields["title"]) for fields in own if fields.get("title"))
