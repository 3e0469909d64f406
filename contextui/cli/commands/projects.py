"""Commands for projects."""

import click

from contextui.actions import projects
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.parsing import Group
from contextui.cli.views import pages, rows
from contextui.errors import BadInput

project = Group("project", "Manage the projects in the store. A project is created by its first write.")


@project.command("list")
@options.paged
def list_projects(call: Call) -> None:
    """List every project, with its folders.

    $ contextui project list
    """
    call.reply_list(projects.listing(call.space), rows.projects, "No projects yet. Saving anything makes one.")


@project.command()
@click.argument("ref", type=options.PROJECT, required=False)
def show(call: Call, ref: str | None) -> None:
    """Show this folder's project, or the one named.

    $ contextui project show
    """
    found = projects.show(call.space, ref)
    call.reply(found, pages.described(call, found))


@project.command()
@click.option("--name", type=options.TEXT, help="The project's name.")
@click.option("--description", type=options.TEXT, help="What the project is.")
@click.option("--prefix", type=options.NAME, help="The prefix of new issues' ids.")
def edit(call: Call, **values: str | None) -> None:
    """Change this folder's project.

    $ contextui project edit --name "Shop API" --prefix SHOP
    """
    if not options.given(values):
        raise BadInput("There is nothing to change. Give --name, --description or --prefix.")
    rows.reply_changed(call, "Edited", projects.update(call.space, **values))


@project.command()
@click.argument("ref", type=options.PROJECT)
def link(call: Call, ref: str) -> None:
    """Attach this folder, such as a second clone, to a project.

    $ contextui project link shop
    """
    rows.reply_changed(call, "Linked to", projects.link(call.space, ref))


@project.command()
@click.argument("ref", type=options.PROJECT)
@click.option("--everywhere", is_flag=True, help="Also delete it in every store that syncs with this one.")
def delete(call: Call, ref: str, everywhere: bool) -> None:
    """Delete a project on this machine, with its notes, threads, plans and issues. This can be undone.

    Its checkpoints stay, and so do its sessions with their own notes. After a write in its folder, it is listed again.
    It stops syncing until a remote is added again.

    $ contextui project delete old-shop
    """
    rows.reply_changed(call, "Deleted", projects.delete(call.space, ref, everywhere=everywhere))
