"""What can be done to an issue, in both of the panes that show issues."""

from functools import partial

from contextui.actions import claiming
from contextui.clock import local_time
from contextui.core import edits
from contextui.core.work import claims, issues, placement
from contextui.core.workspace import Workspace
from contextui.model.items import Issue, Item, Plan
from contextui.model.vocabulary import ISSUE_LINKS, ISSUE_STATUSES, PLAN_STATUSES
from contextui.tui import later
from contextui.tui.panes.base import Pane
from contextui.tui.shell import Unavailable


class WorkPane(Pane[Item]):
    sort = Item

    def issue(self) -> Issue:
        item = self.current()
        if not isinstance(item, Issue):
            raise Unavailable("That is for issues, and this is a plan.")
        return item

    def do_new_child(self) -> None:
        parent = self.current()
        self.app.push_screen(later.forms.new_issue(f"New issue under {parent.title}", self.reveal, parent=parent.uid))

    def do_done(self) -> None:
        items = self.targets()
        reopen = all(getattr(item, "status", "") in ("closed", "completed", "cancelled") for item in items)
        if all(isinstance(item, Plan) for item in items):
            self.apply(lambda space, uids: edits.edit_all(space, uids, {"status": "active" if reopen else "completed"}))
        else:
            self.apply(lambda space, uids: issues.set_status(space, uids, "open" if reopen else "closed"))

    def do_status(self) -> None:
        item = self.current()
        self.choose("status", PLAN_STATUSES if isinstance(item, Plan) else ISSUE_STATUSES, getattr(item, "status", ""))

    def do_defer(self) -> None:
        issue = self.issue()

        def done(_: object) -> None:
            self.unmark()
            self.reveal_if_listed(issue)

        self.app.push_screen(later.forms.defer_issues([item.uid for item in self.targets()], done))

    def do_priority(self) -> None:
        self.issue()
        self.choose_priority()

    def do_claim(self) -> None:
        issue = self.issue()

        def toggle(space: Workspace) -> None:
            if any(claim.mine for claim in claims.listing(space, issue.uid)):
                claiming.release(space, issue.uid)
                space.notice(f"Released {issue.id}.")
            else:
                space.notice(f"Claimed {issue.id} until {local_time(claiming.claim(space, issue.uid).expires_at)}.")

        self.app.write(toggle, lambda _: self.reveal_if_listed(issue))

    def do_claim_next(self) -> None:
        self.app.write(claiming.claim_next, self.app.reveal, note="Claimed this.")

    def do_clone(self) -> None:
        issue = self.issue()
        self.app.write(lambda space: issues.clone(space, issue.uid), self.reveal)

    def do_reparent(self) -> None:
        issue = self.issue()

        def move(parent: Item | None) -> None:
            uid = parent.uid if parent else None
            self.app.write(lambda space: placement.move(space, issue.uid, parent=uid), self.reveal_if_listed)

        loose = later.picker.option("Nowhere: out of its parent and plan", partial(move, None))
        later.finder.find_record(self.app, f"Move {issue.id} under", move, within="type:issue,plan", first=[loose])

    def do_link(self) -> None:
        issue = self.issue()

        def add(kind: str, other: Item) -> None:
            if kind == "duplicate_of":
                self.app.write(lambda space: issues.mark_duplicate(space, issue.uid, other.uid))
            else:
                self.app.write(lambda space: issues.link(space, issue.uid, kind, [other.uid]))

        def remove(kind: str, other: str) -> None:
            self.app.write(lambda space: issues.link(space, issue.uid, kind, [other], remove=True))

        options = []
        for kind in ISSUE_LINKS:
            words = kind.replace("_", " ")
            ask = partial(
                later.finder.find_record, self.app, f"{issue.id} {words}", partial(add, kind), within="type:issue"
            )
            options.append(later.picker.option(f"{words.capitalize()}…", ask))
            options += [
                later.picker.option(f"Unlink: {words} {id}", partial(remove, kind, id)) for id in getattr(issue, kind)
            ]
        later.picker.pick(self.app, f"Link {issue.id}", options)
