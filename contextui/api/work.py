"""Threads, plans, issues and claims."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Unpack

from contextui.actions import claiming
from contextui.api.calls import Calls, Ref, Refs, optional, page, reference, several
from contextui.core import threads
from contextui.core.work import claims, issues, plans
from contextui.core.work.claims import Claim
from contextui.core.work.issues import IssueOptions
from contextui.model.items import Issue, Plan, Thread


class Work(Calls):
    def open_thread(self, title: str, *, watch: bool = False) -> Thread:
        with self._call() as space:
            return threads.open_thread(space, title, watch=watch)

    def close_thread(self, ref: Ref, answer: str | None = None) -> Thread:
        with self._call() as space:
            return threads.close(space, [reference(ref)], answer)[0]

    def threads(
        self, filter: str = "", *, state: str | None = None, limit: int | None = None, offset: int = 0
    ) -> list[Thread]:
        with self._call() as space:
            return page(threads.listing(space, filter, state), limit, offset)

    def create_plan(
        self, title: str, body: str | None = None, *, success_criteria: str | None = None, status: str | None = None,
        tags: Sequence[str] = (),
    ) -> Plan:  # fmt: skip
        """The nested list in the Markdown `body` becomes the plan's issues."""
        with self._call() as space:
            return plans.create_plan(space, title, body, success_criteria=success_criteria, status=status, tags=tags)

    def plans(self, filter: str = "", *, limit: int | None = None, offset: int = 0) -> list[Plan]:
        with self._call() as space:
            return page(plans.listing(space, filter), limit, offset)

    def create_issue(
        self, title: str, *, tags: Sequence[str] = (), parent: Ref | None = None, plan: Ref | None = None,
        blocked_by: Refs = (), **options: Unpack[IssueOptions],
    ) -> Issue:  # fmt: skip
        """It goes last under `parent`, or in `plan`."""
        with self._call() as space:
            return issues.create_issue(
                space, title, tags=tags, parent=optional(parent), plan=optional(plan),
                blocked_by=several(blocked_by), **options,
            )  # fmt: skip

    def close_issue(self, ref: Ref, reason: str | None = None) -> Issue:
        with self._call() as space:
            return issues.set_status(space, [reference(ref)], "closed", reason)[0]

    def reopen_issue(self, ref: Ref) -> Issue:
        with self._call() as space:
            return issues.set_status(space, [reference(ref)], "open")[0]

    def defer_issue(self, ref: Ref, until: str | date | None = None) -> Issue:
        """Take an issue and all under it out of ready work: until a date or a duration such as `2w`, if given."""
        with self._call() as space:
            return issues.set_status(space, [reference(ref)], "deferred", until=until)[0]

    def link(self, ref: Ref, **links: Refs) -> Issue:
        """Link an issue to others, given as `blocked_by`, `related`, `discovered_from` or `duplicate_of`."""
        with self._call() as space:
            return issues.link_all(space, [reference(ref)], _named(links))[0]

    def unlink(self, ref: Ref, **links: Refs) -> Issue:
        with self._call() as space:
            return issues.link_all(space, [reference(ref)], _named(links), remove=True)[0]

    def issues(self, filter: str = "", *, all: bool = False, limit: int | None = None, offset: int = 0) -> list[Issue]:
        """Most urgent first. `all` includes the closed ones."""
        with self._call() as space:
            return page(issues.listing(space, filter, closed=all), limit, offset)

    def ready(self, filter: str = "", *, limit: int | None = None, offset: int = 0) -> list[Issue]:
        with self._call() as space:
            return page(issues.ready(space, filter), limit, offset)

    def claim_next(self, filter: str = "", *, ttl: str | None = None) -> Issue:
        """Claim the first ready issue, or raise `NotFound`."""
        with self._call() as space:
            return claiming.claim_next(space, filter, ttl)

    def claim(self, what: Ref, *, ttl: str | None = None) -> Claim:
        with self._call() as space:
            return claiming.claim(space, reference(what), ttl)

    def release(self, what: Ref, *, force: bool = False) -> Claim:
        with self._call() as space:
            return claiming.release(space, reference(what), force=force)

    def claims(self) -> list[Claim]:
        with self._call() as space:
            return claims.listing(space)


def _named(links: Mapping[str, Refs]) -> dict[str, list[str]]:
    return {kind: several(targets) for kind, targets in links.items()}
