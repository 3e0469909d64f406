"""A bare repository of our own that mirrors one ref of a remote, so that the user's repository is never touched."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from contextui.git.running import batch_objects, environment, lines

_NETWORK_SECONDS = 600
_ACCESS_SETTINGS = r"^(credential\.|http\.|url\.|ssh\.|core\.sshcommand)"


class GitFailed(Exception):
    """Its message is git's own complaint."""


def remote_url(root: Path, target: str) -> str | None:
    """Where a remote's name, a URL or a path leads."""
    if not target or target.startswith(("-", "ext::")):
        return None
    url = "".join(lines(root, "remote", "get-url", "--", target)) or target
    if (folder := root / os.path.expanduser(url)).exists():  # noqa: PTH111 (never raises)
        return str(folder.resolve())
    return url if ":" in url or url != target or Path(url).is_absolute() else None


class Mirror:
    def __init__(self, path: Path, url: str, ref: str, user_repository: Path) -> None:
        self.ref = ref
        self._path, self._url, self._users = path, url, user_repository

    def fetch(self) -> str | None:
        """The commit that the remote's ref names, with all its objects here; None if there is no such ref."""
        self._create()
        listed = self._git("ls-remote", "--", self._url, self.ref).decode(errors="replace").splitlines()
        tip = next((line.split()[0] for line in listed if line.split()[1:] == [self.ref]), None)
        if tip and not self.read(tip, [""])[0]:
            self._git("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", self._url, self.ref)
            self._keep(tip)
        return tip

    def files(self, commit: str, folders: Sequence[str]) -> list[str]:
        listings = (
            self._git("ls-tree", "--name-only", commit, *folders[at : at + 200]) for at in range(0, len(folders), 200)
        )
        return [path for listing in listings for path in listing.decode(errors="replace").splitlines()]

    def read(self, commit: str, paths: Sequence[str]) -> list[bytes | None]:
        printed = self._git("cat-file", "--batch", given="".join(f"{commit}:{path}\n" for path in paths).encode())
        return [found and found[1] for found in batch_objects(printed)]

    def push(self, parent: str | None, files: Mapping[str, bytes], message: str) -> str:
        """Add a commit on `parent`. The remote refuses it if its ref has moved."""
        draft = f"refs/drafts/{os.urandom(8).hex()}"
        script = [
            f"commit {draft}\nmark :1\ncommitter contextui <> {int(time.time())} +0000\n".encode(),
            _data(message.encode()),
        ]
        script += [f"from {parent}\n".encode()] if parent else []
        script += [f"M 100644 inline {path}\n".encode() + _data(content) for path, content in files.items()]
        commit = self._git("fast-import", "--quiet", given=b"".join([*script, b"\nget-mark :1\n"])).decode().strip()
        try:
            self._git("push", "--quiet", "--no-verify", "--no-signed", "--", self._url, f"{commit}:{self.ref}")
            self._keep(commit)
        finally:
            with suppress(GitFailed):
                self._git("update-ref", "-d", draft)
        return commit

    def _keep(self, commit: str) -> None:
        """The ref spares the next fetch what is here. A process that was killed may have left it locked."""
        with suppress(OSError):
            (self._path / "refs" / "mirror.lock").unlink()
        with suppress(GitFailed):
            self._git("update-ref", "refs/mirror", commit)

    def _create(self) -> None:
        if (self._path / "HEAD").exists():
            return
        try:
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            draft = Path(tempfile.mkdtemp(dir=self._path.parent))
        except OSError as error:
            raise GitFailed(f"{self._path.parent} cannot be written to ({error.strerror})") from None
        hashing = "".join(lines(self._users, "rev-parse", "--show-object-format")) or "sha1"
        lines(draft, "init", "--quiet", "--bare", "--template=", f"--object-format={hashing}")
        try:
            draft.rename(self._path)
        except OSError:  # Another process was quicker.
            shutil.rmtree(draft, ignore_errors=True)

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        variables = environment()
        if arguments[0] in ("ls-remote", "fetch", "push"):
            variables |= self._access()
        try:
            done = subprocess.run(
                ["git", f"--git-dir={self._path}", *arguments],
                input=given,
                env=variables,
                capture_output=True,
                timeout=_NETWORK_SECONDS,
                start_new_session=not _may_prompt(),  # Without a terminal, git and ssh fail rather than ask.
            )
        except subprocess.TimeoutExpired:
            raise GitFailed("git did not finish in ten minutes") from None
        except OSError:
            raise GitFailed("git is not installed") from None
        if done.returncode:
            said = [line for line in done.stderr.decode(errors="replace").splitlines() if not line.startswith("hint:")]
            raise GitFailed(" ".join(" ".join(said[:3]).split()).removeprefix("fatal: ").rstrip(".") or "git failed")
        return done.stdout

    def _access(self) -> dict[str, str]:
        """The settings by which the user's own repository reaches its remotes."""
        found = "\n".join(lines(self._users, "config", "--local", "--includes", "-z", "--get-regexp", _ACCESS_SETTINGS))
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        settings = [entry.partition("\n") for entry in found.split("\0") if entry]
        variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
        for index, (key, _, value) in enumerate(settings, first):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return variables


def _may_prompt() -> bool:
    """Only a command's main thread may ask for a password. The app syncs on another, under its own screen."""
    return threading.current_thread() is threading.main_thread() and sys.stdin is not None and sys.stdin.isatty()


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
