"""Where a git remote leads, and the settings with which the user's repository reaches it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from contextui.git.running import ACCESS_SETTINGS, Setting, read_settings

ALIAS = "contextui-remote"
"""What a route's URL is called on a command line. Git then neither rewrites the URL again nor shows its password."""

_REMOTE_OPTIONS = ("proxy", "proxyauthmethod", "receivepack", "uploadpack")


class Route(NamedTuple):
    fetch_url: str
    push_urls: list[str]
    """Empty if pushing is disabled."""
    settings: list[Setting]

    @property
    def url(self) -> str:
        """The one repository that holds the memory: where `git push` goes or, if nowhere, where `git fetch` does."""
        return self.fetch_url if self.fetch_url in self.push_urls or not self.push_urls else self.push_urls[0]

    def access(self) -> list[Setting]:
        """What another repository needs to reach `url` as `ALIAS`."""
        # It reads the global settings by itself too, so each list is emptied before it is given again.
        lists = dict.fromkeys(key for key, _ in self.settings if key.endswith((".helper", ".extraheader")))
        disabled = [] if self.push_urls else [(f"remote.{ALIAS}.pushurl", os.devnull)]
        return [*((key, "") for key in lists), *self.settings, *disabled, alias_for(self.url)]


def resolve(root: Path, target: str) -> Route | None:
    """Where a remote's name, a URL or a path leads, after `pushurl`, `insteadOf` and `pushInsteadOf`."""
    found = read_settings(root, rf"{ACCESS_SETTINGS}|url\.|remote\.")

    def values(option: str) -> list[str]:
        return [value for key, value in found if key == f"remote.{target}.{option}"]

    def final(url: str) -> str:
        return _rewritten(url, found, "insteadof") or url

    urls = values("url") or [target]
    fetch_url = _absolute(root, final(urls[0]))
    if not target or target.startswith("-") or fetch_url.startswith(("-", "ext::")):
        return None
    if not (values("url") or _is_a_place(fetch_url)):
        return None
    redirected = [pushed for url in urls if (pushed := _rewritten(url, found, "pushinsteadof"))]
    pushed_to = (_absolute(root, url) for url in [*map(final, values("pushurl"))] or redirected or map(final, urls))
    settings = [(key, value) for key, value in found if re.match(ACCESS_SETTINGS, key)]
    settings += [(f"remote.{ALIAS}.{option}", value) for option in _REMOTE_OPTIONS for value in values(option)]
    return Route(fetch_url, [url for url in pushed_to if url == fetch_url or _is_a_place(url)], settings)


def alias_for(url: str) -> Setting:
    return f"url.{url}.insteadOf", ALIAS


def parse_url(url: str) -> tuple[str, str, str]:
    """The scheme, host and path. A folder, or a URL of a remote helper, has only a path."""
    if found := re.fullmatch(r"([\w+]+)://(?:[^/]*@)?(\[[^]]*]|[^/:]*)[^/]*/*(.*)", url):
        return found[1].lower(), found[2].lower(), found[3]
    if found := re.fullmatch(r"(?:[^/]*@)?(\[[^]]*]|[^/:]{2,}):(?!:)/*(.*)", url):
        return "ssh", found[1].lower(), found[2]
    return "", "", url


def repository_id(url: str) -> str:
    """The same for each way to write one repository's URL, such as over SSH and over https."""
    _, host, path = parse_url(url)
    return f"{host}/{path.strip('/').removesuffix('.git')}"


def without_credentials(url: str) -> str:
    """An SSH user stays, since a path may be relative to that user's home."""
    return re.sub(r"(?i)(https?://)[^/]*@|(://[^/:]*):[^/]*(?=@)", r"\1\2", url, count=1)


def origin_id(git_dir: Path) -> str | None:
    """The `repository_id` of the remote named origin, else of the first. Every command asks, so git is not run."""
    try:
        text = (git_dir / "config").read_text("utf-8", errors="replace")
    except OSError:
        return None
    urls: dict[str, str] = {}
    name = None
    for line in map(str.strip, text.splitlines()):
        key, _, value = line.partition("=")
        if line.startswith("["):
            name = line.split('"')[1] if line.lower().startswith('[remote "') else None
        elif name and key.strip().lower() == "url":
            urls.setdefault(name, repository_id(value.strip().strip('"')))
    return urls.get("origin") or next(iter(urls.values()), None)


def _rewritten(url: str, settings: Sequence[Setting], rule: str) -> str | None:
    """The longest prefix wins."""
    matches = [
        (prefix, key.removeprefix("url.").removesuffix(f".{rule}"))
        for key, prefix in settings
        if key.startswith("url.") and key.endswith(f".{rule}") and url.startswith(prefix)
    ]
    if not matches:
        return None
    prefix, base = max(matches, key=lambda match: len(match[0]))
    return base + url.removeprefix(prefix)


def _absolute(root: Path, url: str) -> str:
    folder = root / os.path.expanduser(url)  # noqa: PTH111 (never raises)
    return str(folder.resolve()) if url and os.path.exists(folder) else url  # noqa: PTH110 (never raises)


def _is_a_place(url: str) -> bool:
    """False for what people write to disable pushing, such as `no_push` or `/dev/null`."""
    return (":" in url or Path(url).is_absolute()) and url != os.devnull
