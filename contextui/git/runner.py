"""The one way to run git, with results that depend on the repository and not on the user's settings.

It is a plain subprocess, since importing GitPython would slow every command and hook.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

Setting = tuple[str, str]

ACCESS_SETTINGS = r"(credential|http|ssh|protocol)\.|core\.(sshcommand|askpass|gitproxy)$"
"""A pattern for the settings that say how to reach a host and sign in."""

_CLEARED = re.compile(
    # The variables of `git rev-parse --local-env-vars`, which are set in hooks and would select another repository.
    r"GIT_(ALTERNATE_OBJECT_DIRECTORIES|CONFIG|CONFIG_(PARAMETERS|COUNT|KEY_\d+|VALUE_\d+)|OBJECT_DIRECTORY|DIR"
    r"|(IMPLICIT_)?WORK_TREE|(GRAFT|INDEX|SHALLOW)_FILE|NO_REPLACE_OBJECTS|REPLACE_REF_BASE|(INTERNAL_SUPER_)?PREFIX"
    r"|COMMON_DIR"
    # The variables that change git's output or the commits that it writes.
    r"|NAMESPACE|QUARANTINE_PATH|ATTR_SOURCE|EXTERNAL_DIFF|DIFF_OPTS|\w+_PATHSPECS|\w+_DATE|TRACE\w*|CURL_VERBOSE"
    r"|REDIRECT_\w+)"
)
# CI systems and containers give credentials and `safe.directory` through GIT_CONFIG_COUNT, so those are passed on.
_INHERITED = rf"(?i){ACCESS_SETTINGS}|(url|safe|user|committer|include|includeif)\."
_FIXED_SETTINGS = (
    "color.diff=false",
    "color.ui=false",
    "core.abbrev=auto",
    "core.quotePath=false",
    "core.useReplaceRefs=true",
    "diff.algorithm=myers",
    "diff.autoRefreshIndex=false",
    "diff.ignoreSubmodules=none",
    "diff.indentHeuristic=true",
    "diff.orderFile=/dev/null",
    "diff.relative=false",
    "diff.renameLimit=1000",
    "diff.renames=true",
    "i18n.logOutputEncoding=UTF-8",
    "log.follow=false",
    "log.showRoot=true",
    "log.showSignature=false",
    "status.showUntrackedFiles=normal",
)
_COMMAND = ("git", *(word for setting in _FIXED_SETTINGS for word in ("-c", setting)))
_LOCAL = {
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",  # Stops a partial clone from fetching where git is too old for the line above.
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_FLUSH": "0",
}


def run(
    directory: Path,
    *arguments: str,
    given: bytes = b"",
    timeout: float | None = None,
    settings: Sequence[Setting] | None = None,
    variables: Mapping[str, str | None] | None = None,
    online: bool = False,
    detached: bool = False,
) -> subprocess.CompletedProcess[bytes]:
    """Run git with `given` as its input. Raises `OSError` or `TimeoutExpired`.

    `settings` replace those inherited from the environment, and a variable that is None is unset. Git can use the
    network only if `online`. If `detached`, it has no terminal to prompt on.
    """
    environment: dict[str, str | None] = {
        name: value for name, value in os.environ.items() if not _CLEARED.fullmatch(name)
    }
    environment |= {"LC_ALL": "C", **({} if online else _LOCAL), **(variables or {})}
    # A setting may hold a password and anyone can see a command line, so these are not passed with `-c`.
    for index, (key, value) in enumerate(_inherited() if settings is None else settings):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        environment["GIT_CONFIG_COUNT"] = str(index + 1)
    return subprocess.run(
        [*_COMMAND, *arguments],
        cwd=directory,
        env={name: value for name, value in environment.items() if value is not None},
        input=given,
        capture_output=True,
        timeout=timeout,
        start_new_session=detached,
    )


def output(directory: Path, *arguments: str, given: bytes = b"", timeout: float | None = None) -> bytes | None:
    """Return what git prints, or None if it fails, takes too long or is not installed."""
    try:
        done = run(directory, *arguments, given=given, timeout=timeout)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 else None


def lines(directory: Path, *arguments: str, timeout: float | None = None) -> list[str]:
    """Return the lines that git prints, or an empty list if it fails."""
    printed = output(directory, *arguments, timeout=timeout)
    return [] if printed is None else os.fsdecode(printed).removesuffix("\n").split("\n")


def read_settings(directory: Path, pattern: str) -> list[Setting]:
    """Return a folder's git settings whose names start with the pattern, in the order in which git applies them."""
    printed = output(directory, "config", "-z", "--get-regexp", f"^({pattern})") or b""
    entries = (entry.partition("\n") for entry in os.fsdecode(printed).split("\0") if entry)
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def batch_objects(printed: bytes) -> Iterator[tuple[bytes, bytes] | None]:
    """Yield the type and content of each object in the output of `cat-file --batch`, or None for a missing one."""
    start = 0
    while (end := printed.find(b"\n", start)) >= 0:
        *_, object_type, size = printed[start:end].split(b" ")
        start = end + 1
        if size.isdigit():
            yield object_type, printed[start : start + int(size)]
            start += int(size) + 1
        else:
            yield None


def decoded(name: str) -> str:
    """Replace the undecodable bytes in a name. Git allows any bytes, but the store holds only Unicode."""
    return os.fsencode(name).decode(errors="replace")


def _inherited() -> Iterator[Setting]:
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    for index in range(int(count) if count.isdecimal() else 0):
        if re.match(_INHERITED, key := os.environ.get(f"GIT_CONFIG_KEY_{index}", "")):
            yield key, os.environ.get(f"GIT_CONFIG_VALUE_{index}", "")
