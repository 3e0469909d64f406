"""The actions on issues."""

from functools import partial

from contextui.actions import claims, issues
from contextui.actions.workspace import Workspace
from contextui.clock import local_time
from contextui.model.items import Issue, Item, Plan
from contextui.model.vocabulary import ISSUE_LINKS, ISSUE_STATUSES, PLAN_STATUSES
from contextui.tui.base_app import Unavailable
from contextui.tui.panes.base import Pane


class WorkPane(Pane[Item]):
    """A pane with the actions on issues, which the plans pane and the board share."""

    HOLDS = ("issue", "plan")
    item_type = Item

    def issue(self) -> Issue:
        """Return the issue at the cursor, or raise `Unavailable` if the cursor is on a plan."""
        item = self.current()
        if not isinstance(item, Issue):
            raise Unavailable("That is for issues, and this is a plan.")
        return item

    def do_new_child(self) -> None:
        from contextui.tui.dialogs import record_forms

        parent = self.current()
        self.app.push_screen(record_forms.new_issue(f"New issue under {parent.title}", self.reveal, parent=parent.uid))

    def do_status(self) -> None:
        item = self.current()
        self.choose("status", PLAN_STATUSES if isinstance(item, Plan) else ISSUE_STATUSES, _status(item))

    def do_defer(self) -> None:
        from contextui.tui.dialogs import record_forms

        issue = self.issue()

        def done(_: object) -> None:
            self.unmark()
            self.reveal_if_listed(issue)

        self.app.push_screen(record_forms.defer_issues([item.uid for item in self.targets()], done))

    def do_claim(self) -> None:
        issue = self.issue()

        def toggle(space: Workspace) -> None:
            claim = claims.toggle(space, issue)
            space.notices.add(
                f"Claimed {issue.id} until {local_time(claim.expires_at)}." if claim else f"Released {issue.id}."
            )

        self.app.write(toggle, lambda _: self.reveal_if_listed(issue))

    def do_claim_next(self) -> None:
        self.app.write(claims.claim_next, self.app.reveal, note="Claimed this.")

    def do_clone(self) -> None:
        issue = self.issue()
        self.app.write(lambda space: issues.clone(space, issue.uid), self.reveal)

    def do_reparent(self) -> None:
        from contextui.tui.dialogs import palette, picker

        issue = self.issue()

        def move(parent: Item | None) -> None:
            uid = parent.uid if parent else None
            self.app.write(lambda space: issues.move(space, issue.uid, parent=uid), self.reveal_if_listed)

        loose = picker.option("Nowhere: out of its parent and plan", partial(move, None))
        palette.find_record(self.app, f"Move {issue.id} under", move, within="type:issue,plan", first=[loose])

    def do_link(self) -> None:
        from contextui.tui.dialogs import palette, picker

        issue = self.issue()

        def add(kind: str, other: Item) -> None:
            if kind == "duplicate_of":
                self.app.write(lambda space: issues.mark_duplicate(space, issue.uid, other.uid))
            else:
                self.app.write(lambda space: issues.link_all(space, [issue.uid], {kind: [other.uid]}))

        def remove(kind: str, other: str) -> None:
            self.app.write(lambda space: issues.link_all(space, [issue.uid], {kind: [other]}, remove=True))

        options = []
        for kind in ISSUE_LINKS:
            words = kind.replace("_", " ")
            ask = partial(palette.find_record, self.app, f"{issue.id} {words}", partial(add, kind), within="type:issue")
            options.append(picker.option(f"{words.capitalize()}…", ask))
            options += [
                picker.option(f"Unlink: {words} {id}", partial(remove, kind, id)) for id in getattr(issue, kind)
            ]
        picker.pick(self.app, f"Link {issue.id}", options)


def _status(item: Item) -> str:
    return item.status if isinstance(item, Issue | Plan) else ""
