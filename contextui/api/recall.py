"""Bringing back what is remembered."""

import os

from contextui.actions import searching
from contextui.actions.status import Status, status
from contextui.api.calls import Calls, FilePath, Ref, check_page, reference
from contextui.core import usage
from contextui.core.usage import Value
from contextui.recall import briefing, causes, search, statistics
from contextui.recall.briefing import Briefing
from contextui.recall.causes import Step
from contextui.recall.search import Hit
from contextui.recall.statistics import Statistics
from contextui.recall.why import Why, explain


class Recall(Calls):
    def search(
        self, text: str, *, mode: str = "hybrid", threshold: float | None = None, deep: bool = False,
        all_projects: bool = False, limit: int | None = search.DEFAULT_LIMIT, offset: int = 0,
    ) -> list[Hit]:  # fmt: skip
        """Best first. Models are downloaded at their first use; `deep` reranks the best with a second one."""
        check_page(limit, offset)
        with self._call() as space:
            found = searching.search(
                space, text, mode=mode, threshold=threshold, deep=deep, all_projects=all_projects,
                limit=limit or None, offset=offset,
            )  # fmt: skip
            return found.hits

    def brief(
        self, task: str | None = None, *, budget: int | None = None, since: str | None = None, at: str | None = None
    ) -> Briefing:
        """With `at`, a git revision, as it stood when that commit was last HEAD."""
        with self._call() as space:
            return briefing.brief(space, task, budget=budget, since=since, at=at)

    def why(self, place: FilePath) -> Why:
        """The decisions, dead ends and threads behind `PATH`, `PATH:LINE` or `PATH:FIRST-LAST`."""
        with self._call() as space:
            return explain(space, os.fspath(place))

    def chain(self, ref: Ref, *, stated: bool = False, all_projects: bool = False) -> list[Step]:
        """A note's causes, root first. `stated` leaves out the inferred ones."""
        with self._call() as space:
            note = causes.start(space, reference(ref))
            return causes.steps(space, causes.chain(space, note, stated=stated, all_projects=all_projects))

    def dependents(self, ref: Ref, *, stated: bool = False, all_projects: bool = False) -> list[Step]:
        """Everything that depends on a note, in any project."""
        with self._call() as space:
            note = causes.start(space, reference(ref))
            return causes.steps(space, causes.dependents(space, note, stated=stated, all_projects=all_projects))

    def value(self, ref: Ref) -> Value:
        """A note's tier, and its value score with the reasons. Asking is not a read."""
        with self._call() as space:
            uid = causes.start(space, reference(ref)).uid
            return usage.note_values(space, [uid])[uid]

    def stats(self, *, days: int = statistics.DAYS, top: int = statistics.VALUABLE) -> Statistics:
        with self._call() as space:
            return statistics.gather(space, days=days, top=top)

    def status(self) -> Status:
        with self._call() as space:
            return status(space)
