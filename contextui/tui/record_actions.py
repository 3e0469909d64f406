"""The actions on records that every list shares: edit, tag, delete, pin and so on."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from contextui.actions import issues, records, threads
from contextui.actions.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.model import documents
from contextui.model.items import Issue, Item, Note, Plan, Thread
from contextui.model.vocabulary import COMMENTED, ME, NOBODY, PRIORITIES, RECORDS
from contextui.text import listed, quoted
from contextui.tui.base_app import BaseApp, Unavailable
from contextui.tui.widgets.rows import RowList

_ONLY_FOR = {
    "pin": ("note",),
    "accept_tags": ("note",),
    "confirm": ("note",),
    "open_code": ("note",),
    "supersede": ("note",),
    "priority": ("note", "issue"),
    "done": ("thread", "issue", "plan"),
    "archive": ("thread",),
    "comment": COMMENTED,
    "assign": ("issue",),
}
"""The types of record that an action suits, unless it suits all."""


class RecordActions:
    """The `do_` methods that act on a list's marked records, or else its current one. A screen adds it to `handlers`.

    An action leaves out the records that it does not suit, and says so.
    """

    def __init__(
        self,
        rows: RowList,
        current: Callable[[], Item],
        *,
        chosen: Callable[[], Sequence[str]] | None = None,
        holds: Collection[str] = RECORDS,
        select: Callable[[Item], object] = lambda _: None,
        show_new: Callable[[Item], object] = lambda _: None,
        warning: Callable[[], str] = str,
    ) -> None:
        """`current` returns the record at the cursor, or raises `Unavailable`.

        `chosen` returns the uids to act on, for a list whose keys are not uids. `holds` names the types of record that
        the list can hold, and an action that suits none of them is not offered. `select` keeps the cursor on a record
        that has moved, and `show_new` goes to one that was just made. `warning` is added to each write's message.
        """
        self._rows, self.current, self._select, self._show_new, self._warning = rows, current, select, show_new, warning
        self._chosen = chosen or (lambda: list(rows.marks))
        for name, types in _ONLY_FOR.items():
            if not any(record in holds for record in types):
                setattr(self, f"do_{name}", None)

    @property
    def app(self) -> BaseApp:
        return self._rows.app

    def unavailable(self) -> list[str]:
        """Return the ids of the actions that do not suit the record at the cursor."""
        if self._rows.marks:
            return []
        try:
            record = self.current().record
        except Unavailable:
            return [name.removeprefix("do_") for name in dir(self) if name.startswith("do_")]
        return [name for name, types in _ONLY_FOR.items() if record not in types]

    def targets(self) -> list[Item]:
        """Return the marked records, or else the one at the cursor."""
        uids = list(dict.fromkeys(self._chosen()))
        return records.load_all(self.app.space, Item, uids) if uids else [self.current()]

    def apply(
        self,
        work: Callable[[Workspace, list[str]], object],
        then: Callable[[], object] | None = None,
        *,
        action: str = "",
    ) -> None:
        """Run `work` as one write on the uids of the targets that suit `action`. Then clear the marks."""
        if action:
            items, note = self._suited(action)
            uids = [item.uid for item in items]
        else:  # Loading thousands of marked records would be slow.
            uids, note = list(dict.fromkeys(self._chosen())) or [self.current().uid], self._warning()

        def finish(_: object) -> None:
            self._unmark()
            if then:
                then()

        self.app.write(lambda space: work(space, uids), finish, note=note)

    def choose(self, name: str, values: Sequence[str], present: str) -> None:
        """Open a menu of `values`, and set the field `name` of the targets to the chosen value."""
        from contextui.tui.dialogs import picker

        def set_to(value: str) -> None:
            follow = partial(self._select, self.targets()[0] if self._rows.cursor.key is None else self.current())
            self.apply(lambda space, uids: records.edit(space, uids, {name: value}), follow, action=name)

        options = [picker.option(value.replace("_", " "), partial(set_to, value)) for value in values]
        picker.pick(self.app, name.capitalize(), options, start=values.index(present) if present in values else 0)

    def do_edit(self) -> None:
        from contextui.tui.dialogs import record_forms

        items = self.targets()
        form = (
            record_forms.edit(items[0])
            if len(items) == 1
            else record_forms.edit_all(items, self._unmark, self._warning())
        )
        if form is None:
            raise Unavailable("The marked records have no field in common to set. Mark one type at a time.")
        self.app.push_screen(form)

    def do_editor(self) -> None:
        from contextui.tui.dialogs import record_forms

        item = self.current()
        text = self.app.edit_text(documents.editable_text(item))
        values = {} if text is None else documents.edited_values(item, text)
        if not values:
            raise Unavailable("The text is unchanged or empty, so nothing was saved.")

        def keep_draft(error: ContextuiError) -> None:
            form = record_forms.edit(item, values)
            self.app.push_screen(form)
            form.call_after_refresh(form.show_error, error)

        self.app.write(lambda space: records.edit(space, [item.uid], values, based_on=item), failed=keep_draft)

    def do_open_code(self) -> None:
        """Open the editor at the code that the note cites. If it cites several places, ask which."""
        from contextui.actions import cited_code
        from contextui.tui.dialogs import picker

        app, note = self.app, self.current()
        if not isinstance(note, Note):
            raise Unavailable("That is for notes, which can cite code.")

        def open_at(citation: cited_code.Citation) -> None:
            app.run_editor(lambda: cited_code.open_in_editor(app.space, note, citation))
            app.reload()
            app.show_message(f"Opened {citation.place} in your editor.")

        if not (cited := cited_code.citations(app.space, note)):
            raise Unavailable("This note cites no code. {edit} adds files to it.")
        if len(cited) == 1:
            open_at(cited[0])
        else:
            options = [picker.option(str(one.place), partial(open_at, one), one.change or "") for one in cited]
            picker.pick(app, "Open in your editor", options)

    def do_tag(self) -> None:
        from contextui.tui.dialogs import record_forms

        self.app.push_screen(record_forms.tag(self.targets(), self._unmark, self._warning()))

    def do_comment(self) -> None:
        from contextui.tui.dialogs import record_forms

        items, note = self._suited("comment")
        self.app.push_screen(record_forms.comment(items, self._unmark, note))

    def do_assign(self) -> None:
        from contextui.tui.dialogs import picker, record_forms

        def assign_to(name: str) -> None:
            self.apply(lambda space, uids: records.edit(space, uids, {"assignee": name}), action="assign")

        def ask() -> None:
            self.app.push_screen(record_forms.assign([item.uid for item in items], self._unmark, note))

        items, note = self._suited("assign")
        names = {"Me": ME, **{name: name for name in issues.other_assignees(self.app.space)}, "Nobody": NOBODY}
        options = [picker.option(label, partial(assign_to, name)) for label, name in names.items()]
        picker.pick(self.app, f"Assign {documents.count_of(items)} to", [*options, picker.option("Someone else…", ask)])

    def do_delete(self) -> None:
        all_deleted = all(item.deleted for item in self.targets())
        self.apply(records.undelete if all_deleted else records.delete)

    def do_purge(self) -> None:
        from contextui.tui.dialogs import picker

        item = self.current()
        picker.confirm(
            self.app,
            "Erase permanently? This cannot be undone",
            "No, keep it",
            "Yes, erase it from history and backups too",
            lambda: self.app.write(lambda space: records.purge(space, item.uid)),
            about=f"{item.id} {item.title}",
        )

    def do_copy(self) -> None:
        ids = " ".join(item.id for item in self.targets())
        self.app.copy_text(ids, quoted(ids))

    def do_copy_markdown(self) -> None:
        items = self.targets()
        self.app.copy_text("\n".join(map(documents.markdown, items)), f"{documents.count_of(items)} as Markdown")

    def do_history(self) -> None:
        self.app.show_history(self.current())

    def do_follow(self) -> None:
        from contextui.tui import previews
        from contextui.tui.dialogs import picker

        def go(reference: str) -> None:
            self.app.reveal(records.find(self.app.space, [reference])[0])

        item = self.current()
        links = records.links(self.app.space, item)
        options = [picker.option(f"{link.label}: {link.title}", partial(go, link.id), link.id) for link in links]
        if isinstance(item, Note) and (source := previews.source_name(self.app.space, item)):
            if not links:
                self.app.show_source(item)
                return
            options.append(picker.option(f"learned from: {' '.join(source)}", partial(self.app.show_source, item)))
        if not options:
            raise Unavailable("This has no links.")
        picker.pick(self.app, "Go to", options)

    def do_priority(self) -> None:
        first = self._suited("priority")[0][0]
        assert isinstance(first, Note | Issue)
        self.choose("priority", PRIORITIES, first.priority)

    def do_pin(self) -> None:
        pinned = not all(item.pinned for item in self.targets() if isinstance(item, Note))
        self.apply(lambda space, uids: records.edit(space, uids, {"pinned": pinned}), action="pin")

    def do_accept_tags(self) -> None:
        self.apply(lambda space, uids: records.tag(space, uids, suggested=True), action="accept_tags")

    def do_confirm(self) -> None:
        from contextui.actions import drift

        self.apply(drift.confirm, action="confirm")

    def do_supersede(self) -> None:
        from contextui.tui.dialogs import record_forms

        def show_successor(note: Item) -> None:
            self._unmark()
            self._show_new(note)

        old = [item for item in self._suited("supersede")[0] if isinstance(item, Note)]
        if any(note.deleted or note.superseded_by for note in old):
            raise Unavailable(
                "A deleted or superseded note cannot be replaced. {follow} goes to its successor, if any."
            )
        self.app.push_screen(record_forms.replace(self.app.space, old, show_successor))

    def do_archive(self) -> None:
        self.apply(threads.archive, action="archive")

    def do_done(self) -> None:
        """Close the targets, or reopen them if all are closed. Closing threads asks for their answer."""
        from contextui.tui.dialogs import record_forms

        items, _ = self._suited("done")
        unclosed = [item for item in items if not _is_closed(item)]
        if len({item.record for item in items}) > 1:
            raise Unavailable("Close or reopen one type of record at a time: threads, issues or plans.")
        if isinstance(items[0], Thread) and unclosed:
            self.app.push_screen(record_forms.close_threads([item.uid for item in unclosed], self._unmark))
        elif isinstance(items[0], Thread):
            self.apply(threads.restore, action="done")
        elif isinstance(items[0], Plan):
            values = {"status": "completed" if unclosed else "active"}
            self.apply(lambda space, uids: records.edit(space, uids, values), action="done")
        else:
            status = "closed" if unclosed else "open"
            self.apply(lambda space, uids: issues.set_status(space, uids, status), action="done")

    def _suited(self, action: str) -> tuple[list[Item], str]:
        """Return the targets that an action suits, and a remark about any others. Raise `Unavailable` if none does."""
        types, items = _ONLY_FOR.get(action, RECORDS), self.targets()
        others = [item for item in items if item.record not in types]
        reason = "That is for " + listed(f"{record}s" for record in types)
        if len(others) == len(items):
            raise Unavailable(f"{reason}, not for {' or '.join(dict.fromkeys(f'{item.record}s' for item in items))}.")
        left_out = f"{reason}, so it left out {documents.count_of(others)}." if others else ""
        return [item for item in items if item.record in types], f"{left_out} {self._warning()}".strip()

    def _unmark(self, _: object = None) -> None:
        self._rows.marks = {}
        self._rows.changed()


def _is_closed(item: Item) -> bool:
    if isinstance(item, Thread):
        return item.state == "closed"
    return isinstance(item, Issue | Plan) and item.status in ("closed", "completed", "cancelled")
