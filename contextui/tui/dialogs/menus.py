"""The menus for projects, sessions, context branches, claims, tags, themes and sorting."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from contextui.actions import branches, claims, inbox, projects, records, sessions
from contextui.actions.workspace import Workspace
from contextui.clock import age, rough_duration, to_moment
from contextui.errors import ContextuiError
from contextui.model import filters
from contextui.model.items import Session
from contextui.text import counted
from contextui.tui import themes
from contextui.tui.base_app import BaseApp, Unavailable, in_thread
from contextui.tui.dialogs.form import Form
from contextui.tui.dialogs.picker import Option, Picker, option, pick
from contextui.tui.text import REST, Cell
from contextui.tui.widgets.fields import Field

_PATH_WIDTH = 24


def pick_project(app: BaseApp, switch: Callable[[str], object]) -> None:
    listed = list(projects.listing(app.space))
    if not listed:
        raise Unavailable("There is no project yet. The first thing you save makes one; {save} saves a note.")
    folders = [Cell(f"  {_path_end(''.join(one.folders[:1]))}", "muted", needs=70) for one in listed]
    rows = [[Cell(one.name, "plain", REST), Cell(""), folder] for one, folder in zip(listed, folders, strict=True)]
    options = [Option(row, partial(switch, one.uid)) for one, row in zip(listed, rows, strict=True)]
    pick(app, "Projects", options, start=next((index for index, one in enumerate(listed) if one.current), 0))
    menu = app.screen
    assert isinstance(menu, Picker)

    async def count_needs() -> None:
        """Fill in what needs the user in each project. It may run git, so the menu does not wait for it."""
        for project, row in zip(listed, rows, strict=True):
            with suppress(ContextuiError):
                row[1] = await in_thread(app.space.fresh(), partial(_needs, project=project.uid))
                menu.rows.refresh()

    app.run_worker(count_needs())


def _path_end(path: str) -> str:
    return path.rjust(_PATH_WIDTH) if len(path) <= _PATH_WIDTH else f"…{path[1 - _PATH_WIDTH :]}"


def _needs(space: Workspace, project: str) -> Cell:
    queue = inbox.entries(projects.workspace_in(space, project))
    counts = " · ".join([f"Inbox {len(queue):,}", *inbox.tally(queue)[:2]])
    return Cell(counts, "accent") if queue else Cell("nothing needs you", "muted")


def pick_session(app: BaseApp) -> None:
    def start() -> None:
        app.push_screen(
            Form("New session", [Field("name")], lambda space, given: sessions.start(space, given["name"], new=True))
        )

    def rename(session: Session) -> None:
        fields = [Field("name", session.name), Field("description", session.description or "", "About")]
        app.push_screen(
            Form("Session", fields, lambda space, given: sessions.update(space, session.uid, **given.changed))
        )

    def on_session(work: Callable[[Workspace, str], object], session: Session) -> Callable[[], None]:
        return partial(app.write, lambda space: work(space, session.uid))

    options = [option("Start a session…", start)]
    for session in sessions.listing(app.space):
        if session.current:
            options[1:1] = [
                option(f"Pause {session.name}", partial(app.write, sessions.pause)),
                option(f"End {session.name}", on_session(sessions.end, session)),
                option(f"Rename {session.name}…", partial(rename, session)),
                option(f"Delete {session.name}", on_session(sessions.delete, session), "its notes stay"),
            ]
        else:
            detail = f"{session.status} · {age(session.updated_at, app.space.now())}"
            options.append(option(f"Switch to {session.name}", on_session(sessions.switch, session), detail))
    pick(app, "Sessions", options)


def pick_branch(app: BaseApp, show_notes: Callable[[str], object]) -> None:
    """Open the menu of context branches. `show_notes` is given the filter for a branch's notes."""

    def start() -> None:
        fields = [Field("name"), Field("description", label="Trying", hint="optional")]
        app.push_screen(Form("New context branch", fields, lambda space, given: branches.start_branch(space, **given)))

    def abandon(uid: str) -> None:
        field = Field("reason", hint="why it failed; briefings mention it")
        app.push_screen(Form("Abandon", [field], lambda space, given: branches.abandon(space, uid, given["reason"])))

    options = [] if branches.current(app.space) else [option("Start a context branch…", start)]
    for branch in sorted(branches.list_branches(app.space), key=lambda one: (not one.current, one.status != "active")):
        if branch.status != "merged":
            detail = (
                "in force here" if branch.current else branch.branch or "" if branch.status == "active" else "abandoned"
            )
            notes = f"List the {counted(branch.note_count, 'note')} of {branch.name}"
            options.append(option(notes, partial(show_notes, f"context:{branch.id}"), detail))
            options.append(option(f"Merge {branch.name}", partial(app.write, partial(branches.merge, ref=branch.uid))))
        if branch.status == "active":
            options.append(option(f"Abandon {branch.name}…", partial(abandon, branch.uid)))
    pick(app, "Context branches", options)


def pick_claim(app: BaseApp) -> None:
    def release(claim: claims.Claim) -> None:
        what = claim.issue or claim.title
        app.write(lambda space: claims.release(space, what, force=True), note=f"Released {what}.")

    def left(claim: claims.Claim) -> str:
        return rough_duration(to_moment(claim.expires_at) - app.space.now())

    options = [
        option(claim.title, partial(release, claim), f"{claim.claimed_by}, {left(claim)} left")
        for claim in claims.list_claims(app.space)
    ]
    if not options:
        raise Unavailable("Nothing is claimed.")
    pick(app, "Release a claim", options)


def pick_tag(app: BaseApp) -> None:
    """List the tags in use. Choosing one offers what to do with it on every record."""
    from contextui.tui.dialogs import palette, record_forms

    def offer(name: str, count: int) -> None:
        find = partial(palette.find_record, app, f"Tagged #{name}", app.reveal, within=filters.either("tag", [name]))
        options = [
            option("Rename, or merge into another tag…", lambda: app.push_screen(record_forms.rename_tag(name, count))),
            option("Find its records…", find),
            option(
                "Remove it from every record", partial(app.write, lambda space: records.rename_tag(space, name, ""))
            ),
        ]
        pick(app, f"#{name} on {counted(count, 'record')}", options)

    if not (counts := records.tags_in_use(app.space)):
        raise Unavailable("No record has a tag. {tag} adds one.")
    pick(app, "Tags", [option(f"#{name}", partial(offer, name, count), f"{count:,}") for name, count in counts.items()])


def pick_theme(app: BaseApp) -> None:
    """Open the menu of themes. The theme under the cursor is previewed, and the choice is saved as a setting."""
    if app.no_color:
        raise Unavailable("NO_COLOR is set, so themes have no effect.")

    def use(name: str) -> None:
        app.theme = name

    def keep(name: str) -> None:
        use(name)
        app.space.settings.set("theme", name)

    options = [option(name, partial(keep, name))._replace(hover=partial(use, name)) for name in themes.NAMES]
    start = themes.NAMES.index(app.theme)
    pick(app, "Theme", options, start=start, cancelled=partial(use, app.theme))


def pick_sort(app: BaseApp, fields: Mapping[str, str], current: str, chosen: Callable[[str], object]) -> None:
    """Offer the default order, and each field both ways. `chosen` is given "", "field" or "-field".

    `fields` has the words for each field's two directions, such as "newest first/oldest first".
    """
    orders = {"": ("Default order", "")}
    for field, directions in fields.items():
        forwards, backwards = directions.split("/")
        orders |= {field: (field.capitalize(), forwards), f"-{field}": (field.capitalize(), backwards)}
    options = [
        option(", ".join(filter(None, words)), partial(chosen, order), "in use" if order == current else "")
        for order, words in orders.items()
    ]
    pick(app, "Sort by", options)
