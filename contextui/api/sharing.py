"""Context branches, remotes and files."""

import os

from contextui.actions.backing_up import back_up
from contextui.api.calls import Calls, FilePath, Ref, optional, reference
from contextui.core import branches, conflicts
from contextui.core.branches import Merge
from contextui.core.conflicts import Disagreement
from contextui.model.items import ContextBranch, Item
from contextui.store.backups import Backup
from contextui.sync import addresses, syncing
from contextui.sync.syncing import Standing, Synced
from contextui.transfer import discovery, exporting, importing
from contextui.transfer.discovery import Offer
from contextui.transfer.exporting import Export
from contextui.transfer.reading import open_source
from contextui.transfer.report import Report


class Sharing(Calls):
    def start_branch(self, name: str, description: str | None = None) -> ContextBranch:
        with self._call() as space:
            return branches.start(space, name, description)

    def merge_branch(self, ref: Ref | None = None) -> Merge:
        with self._call() as space:
            return branches.merge(space, optional(ref))

    def abandon_branch(self, ref: Ref | None = None, reason: str | None = None) -> ContextBranch:
        with self._call() as space:
            return branches.abandon(space, optional(ref), reason)

    def branches(self) -> list[ContextBranch]:
        with self._call() as space:
            return list(branches.listing(space))

    def conflicts(self) -> list[Disagreement]:
        with self._call() as space:
            return conflicts.listing(space)

    def resolve(self, ref: Ref, keep: str | None = None, *, text: str | None = None) -> Item:
        with self._call() as space:
            return conflicts.resolve(space, reference(ref), keep, text=text)

    def add_remote(self, name: str, url: str, *, ref: str | None = None, public: bool = False) -> Standing:
        """A git repository that anyone can read is refused unless `public`."""
        with self._call() as space:
            return syncing.standing(space, addresses.add(space, name, url, ref, public=public))

    def sync(self, remote: str | None = None, *, join: bool = False) -> list[Synced]:
        """Pull from and push to one remote, or all."""
        with self._call() as space:
            return syncing.sync_all(space, remote, join=join)

    def find_imports(self) -> list[Offer]:
        """Other tools' data in and around the project, each with a preview."""
        with self._call() as space:
            return discovery.offers(space)

    def import_data(self, format: str, path: FilePath | None = None, *, dry_run: bool = False) -> Report:
        """Without a path, from the tool's usual place."""
        with self._call() as space:
            source = importing.usual_source(space, format) if path is None else open_source(os.fspath(path))
            return importing.run(space, format, source, dry_run=dry_run)

    def export(
        self, format: str = "contextui", path: FilePath | None = None, *,
        all_projects: bool = False, force: bool = False,
    ) -> Export:  # fmt: skip
        """Without a path, under the format's usual name in the project's root."""
        with self._call() as space:
            target = None if path is None else os.fspath(path)
            return exporting.write(space, format, target, all_projects=all_projects, force=force)

    def backup(self, path: FilePath | None = None) -> Backup:
        """Copy the whole store to a new file, or into a folder."""
        with self._call() as space:
            return back_up(space, path)
