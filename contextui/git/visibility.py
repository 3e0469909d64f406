"""Whether anyone can read a repository without credentials."""

import os
import re
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Literal

from contextui.git.remotes import ALIAS, Route, alias_for, parse_url, repository_id, without_credentials
from contextui.git.running import run

Visibility = Literal["public", "unknown", "silent", "private"]
"""`silent` is an SSH host that ignores https requests, as one behind a firewall does."""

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
    "GIT_SSL_NO_VERIFY": "1",  # Nothing secret is sent, and a stranger would not mind the certificate either.
}


def visibility(route: Route) -> Visibility:
    """Try to read the repository as a stranger would. A folder, or a URL of a remote helper, is private."""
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
    """Where an SSH host may serve https. Its name may be an alias from `~/.ssh/config`, or `ssh.github.com`."""
    names = {host}
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(["ssh", "-G", "--", host], input=b"", capture_output=True, timeout=_TIMEOUT_SECONDS)
        if real := re.search(r"^hostname ([\w.-]+)", done.stdout.decode(errors="replace"), re.MULTILINE):
            names = {real[1], host} if "." in host else {real[1]}
    return {re.sub(r"^(alt)?ssh\.(?=.+\.)", "", name) for name in names}
