"""Projects."""

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.parsing import Group
from contextui.cli.views import pages, rows
from contextui.core import projects
from contextui.errors import BadInput, NotFound

project = Group("project", "The projects in the store. One appears at its first write.")


@project.command("list")
@options.paged
def list_projects(call: Call) -> None:
    """List every project, with its folders."""
    call.reply_list(projects.listing(call.space), rows.projects, "No projects yet. Saving anything makes one.")


@project.command()
@click.argument("ref", type=options.PROJECT, required=False)
def show(call: Call, ref: str | None) -> None:
    """Show this folder's project, or the one named."""
    found = projects.current(call.space) if ref is None else projects.find(call.space, ref)
    if found is None:
        raise NotFound("This folder has no project yet. Save something, or join one with `contextui project link`.")
    call.reply(found, pages.page(call, found))


@project.command()
@click.option("--name", type=options.TEXT, help="Its name.")
@click.option("--description", type=options.TEXT, help="What it is.")
@click.option("--prefix", type=options.NAME, help="What new issues' ids begin with.")
def edit(call: Call, **values: str | None) -> None:
    """Change this folder's project."""
    if all(value is None for value in values.values()):
        raise BadInput("There is nothing to change. Give --name, --description or --prefix.")
    changed = projects.update(call.space, **values)
    call.reply(changed, rows.changed(call, "Edited", [changed]))


@project.command()
@click.argument("ref", type=options.PROJECT)
def link(call: Call, ref: str) -> None:
    """Attach this folder, such as a second clone, to a project."""
    linked = projects.link(call.space, ref)
    call.reply(linked, rows.changed(call, "Linked to", [linked]))


@project.command()
@click.argument("ref", type=options.PROJECT)
@click.option("--everywhere", is_flag=True, help="Also delete it in every store that syncs with this one.")
def delete(call: Call, ref: str, everywhere: bool) -> None:
    """Delete a project on this machine, with its notes, threads, plans and issues. This can be undone.

    Its checkpoints stay, and so do its sessions with their own notes. A write in its folder lists it again.
    It stops syncing until a remote is added again.
    """
    deleted = projects.delete(call.space, ref, everywhere=everywhere)
    call.reply(deleted, rows.changed(call, "Deleted", [deleted]))
