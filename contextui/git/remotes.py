"""Resolving a git remote to its URLs and access settings, and checking whether it is public."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from contextui.git.location import parse_url, repository_id
from contextui.git.runner import ACCESS_SETTINGS, Setting, read_settings, run

ALIAS = "contextui-remote"
"""A stand-in for a URL on git's command line, so that git neither rewrites the URL nor shows its password."""

_REMOTE_OPTIONS = ("proxy", "proxyauthmethod", "receivepack", "uploadpack")


class Route(NamedTuple):
    """A remote's URLs, and the settings with which the user's repository connects to it."""

    fetch_url: str
    push_urls: list[str]
    """Empty if pushing is disabled."""
    settings: list[Setting]

    @property
    def url(self) -> str:
        """The URL to sync with: the push URL, or the fetch URL if pushing is disabled."""
        return self.fetch_url if self.fetch_url in self.push_urls or not self.push_urls else self.push_urls[0]

    def access(self) -> list[Setting]:
        """Return the settings that another repository needs to reach `url` as `ALIAS`."""
        # That repository reads the global settings too, so each list is emptied before it is given again.
        lists = dict.fromkeys(key for key, _ in self.settings if key.endswith((".helper", ".extraheader")))
        disabled = [] if self.push_urls else [(f"remote.{ALIAS}.pushurl", os.devnull)]
        return [*((key, "") for key in lists), *self.settings, *disabled, alias_for(self.url)]


def resolve(root: Path, target: str) -> Route | None:
    """Return the URLs and access settings for a remote's name, a URL or a path, or None if it is not usable.

    Git's `pushurl`, `insteadOf` and `pushInsteadOf` settings are applied.
    """
    found = read_settings(root, rf"{ACCESS_SETTINGS}|url\.|remote\.")

    def values(option: str) -> list[str]:
        return [value for key, value in found if key == f"remote.{target}.{option}"]

    def final(url: str) -> str:
        return _rewritten(url, found, "insteadof") or url

    urls = values("url") or [target]
    fetch_url = _absolute(root, final(urls[0]))
    if not target or target.startswith("-") or fetch_url.startswith(("-", "ext::")):
        return None
    if not (values("url") or _is_real_url(fetch_url)):
        return None
    redirected = [pushed for url in urls if (pushed := _rewritten(url, found, "pushinsteadof"))]
    pushed_to = (_absolute(root, url) for url in [*map(final, values("pushurl"))] or redirected or map(final, urls))
    settings = [(key, value) for key, value in found if re.match(ACCESS_SETTINGS, key)]
    settings += [(f"remote.{ALIAS}.{option}", value) for option in _REMOTE_OPTIONS for value in values(option)]
    return Route(fetch_url, [url for url in pushed_to if url == fetch_url or _is_real_url(url)], settings)


def alias_for(url: str) -> Setting:
    return f"url.{url}.insteadOf", ALIAS


def without_credentials(url: str) -> str:
    """Remove the credentials from a URL. An SSH user is kept, since the path may be relative to their home."""
    return re.sub(r"(?i)(https?://)[^/]*@|(://[^/:]*):[^/]*(?=@)", r"\1\2", url, count=1)


def _rewritten(url: str, settings: Sequence[Setting], rule: str) -> str | None:
    """Apply the `insteadOf` or `pushInsteadOf` rule with the longest matching prefix. Returns None if none matches."""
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


def _is_real_url(url: str) -> bool:
    """Return False for the dummy URLs that people set to disable pushing, such as `no_push` or `/dev/null`."""
    return (":" in url or Path(url).is_absolute()) and url != os.devnull


# Whether a remote is public

Visibility = Literal["public", "unknown", "silent", "private"]
"""Whether a repository can be read anonymously. `silent` means that an SSH host timed out on an https request."""

_WORST_FIRST: tuple[Visibility, ...] = ("public", "unknown", "silent", "private")
_TIMEOUT_SECONDS = 10
_ALWAYS_ON_HTTPS = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "git.sr.ht")
_NETWORK_SETTINGS = r"(http|remote)\.(.*\.)?(proxy\w*|curloptresolve|sslbackend|version)|core\.gitproxy"
_REFUSED = (
    r"could not read username|authentication failed|returned error: 4(?!08|29)|repository .*not found|not exported"
    r"|not valid: |invalid server response|url base from redirection|certificate|handshake fail"
)
_ANONYMOUS = {
    **dict.fromkeys(("XDG_CONFIG_HOME", "NETRC", "GIT_SSL_CERT", "GIT_SSL_KEY", "GIT_ALLOW_PROTOCOL")),
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ASKPASS": "",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_SSL_NO_VERIFY": "1",  # Nothing secret is sent, and an anonymous reader could ignore the certificate too.
}


def visibility(route: Route) -> Visibility:
    """Check whether a repository can be read anonymously. A folder, or a URL of a remote helper, is private."""
    found: set[Visibility] = {"private"}
    for url in {url for url in (route.url, route.fetch_url) if repository_id(url) == repository_id(route.url)}:
        scheme, host, path = parse_url(url)
        if scheme in ("http", "https", "git"):
            found.add(_try_reading(without_credentials(url), route, must_answer=True))
        elif "ssh" in scheme.split("+"):
            found |= {
                _try_reading(f"https://{name}/{path}", route, must_answer=name in _ALWAYS_ON_HTTPS)
                for name in _web_hosts(host)
            }
    return min(found, key=_WORST_FIRST.index)


def _try_reading(url: str, route: Route, *, must_answer: bool) -> Visibility:
    settings = [setting for setting in route.settings if re.fullmatch(_NETWORK_SETTINGS, setting[0])]
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:  # As a home, it has no .netrc.
            done = run(
                Path(empty),
                f"--git-dir={empty}",
                *("ls-remote", "--", ALIAS, "HEAD"),
                timeout=_TIMEOUT_SECONDS,
                settings=[*settings, ("http.emptyAuth", "false"), alias_for(url)],
                variables=_ANONYMOUS | {"HOME": empty},
                online=True,
                detached=True,
            )
    except subprocess.TimeoutExpired:
        return "unknown" if must_answer else "silent"
    except OSError:
        return "unknown"
    if done.returncode == 0:
        return "public"
    complaint = done.stderr.decode(errors="replace").lower().replace(url.lower(), "")
    if re.search(_REFUSED, complaint):
        return "private"
    return "unknown" if must_answer or "returned error" in complaint else "private"


def _web_hosts(host: str) -> set[str]:
    """Return the host names at which an SSH host may serve https, resolving SSH aliases and dropping `ssh.`."""
    names = {host}
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(["ssh", "-G", "--", host], input=b"", capture_output=True, timeout=_TIMEOUT_SECONDS)
        if real := re.search(r"^hostname ([\w.-]+)", done.stdout.decode(errors="replace"), re.MULTILINE):
            names = {real[1], host} if "." in host else {real[1]}
    return {re.sub(r"^(alt)?ssh\.(?=.+\.)", "", name) for name in names}
