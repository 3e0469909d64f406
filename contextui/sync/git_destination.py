"""Where a git remote may send memory: to the repository that it led to when it was added, if that is not public."""

from collections.abc import Callable

from contextui.clock import DAY
from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, NextStep, Option
from contextui.git import remotes
from contextui.git.location import repository_id
from contextui.git.remotes import Route, visibility, without_credentials
from contextui.store import meta_keys
from contextui.sync import addresses
from contextui.sync.addresses import Address
from contextui.sync.remote import RemoteError, Unreachable
from contextui.text import quoted


def accept(space: Workspace, address: Address) -> tuple[str, ...]:
    """Check a new remote, and return its fetch URL and push URLs."""
    if not (route := _route(space, address)):
        raise BadInput(
            f"{quoted(address.shown)} names no git remote of this repository, and no URL or folder. "
            "`git remote` lists the names."
        )
    url, seen = without_credentials(route.url), None if address.public else visibility(route)
    if seen == "public":
        raise BadInput(
            f"Anyone can read {url}, so the memory would be public.",
            NextStep("Use a private repository, or {}.", Option("public")),
        )
    if seen == "unknown":
        space.notices.add(f"Could not check whether {url} is public. Nothing is pushed there until that is known.")
    if not route.push_urls:
        space.notices.add(f"Git's settings disable pushing to {url}, so {address.name} can only be pulled from.")
    elif len({repository_id(one) for one in (route.fetch_url, *route.push_urls)}) > 1:
        space.notices.add(
            f"{address.name} syncs only with {url}, where `git push` goes. Add any other URL as a remote of its own."
        )
    return _urls(route)


def confirmed(space: Workspace, address: Address, was_mirrored: Callable[[str], bool]) -> Route:
    """The route, unless it has changed. For a remote from format 1, its mirror tells where it led."""
    if not (route := _route(space, address)):
        raise addresses.moved(address, address.resolved, ())
    if not address.resolved:
        has_synced = space.store.get_meta(addresses.contact_name(space, address))
        is_same = not has_synced or address.url == f"git+{route.fetch_url}" or was_mirrored(route.fetch_url)
        if not is_same or repository_id(route.url) != repository_id(route.fetch_url):
            raise addresses.moved(address, (), _urls(route))
        addresses.record(space, address, _urls(route))
    elif address.resolved != _urls(route):
        raise addresses.moved(address, address.resolved, _urls(route))
    return route


def check_push(space: Workspace, address: Address, route: Route) -> None:
    """Raise unless memory may be pushed now. A repository can be made public at any time."""
    url = without_credentials(route.url)
    if not route.push_urls:
        raise RemoteError(
            f"Git's settings disable pushing to {url}, so nothing was pushed.",
            NextStep("Use {}, or another remote.", Action("pull")),
        )
    silence = meta_keys.SILENT_UNTIL + url
    if address.public or int(space.store.get_meta(silence) or 0) > space.now():
        return
    seen = visibility(route)
    if seen == "public":
        raise RemoteError(
            f"Anyone can read {url}, so nothing was pushed.",
            NextStep("Make it private, or add {} again with {}.", address.name, Option("public")),
        )
    if seen == "unknown":
        raise Unreachable(
            f"Could not check whether {url} is public, so nothing was pushed.",
            NextStep("Try later, or add {} again with {} to skip the check.", address.name, Option("public")),
        )
    if seen == "silent":  # Otherwise every push would wait for the timeout.
        with space.store.transaction(durable=False):
            space.store.set_meta(silence, str(space.now() + DAY))


def _route(space: Workspace, address: Address) -> Route | None:
    return remotes.resolve(space.root, address.url.removeprefix("git+"))


def _urls(route: Route) -> tuple[str, ...]:
    return tuple(without_credentials(url) for url in (route.fetch_url, *route.push_urls))
