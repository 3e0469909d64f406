"""A bare repository in contextui's home that mirrors one ref of a remote, so the user's repository is untouched."""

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

from contextui.git.remotes import ALIAS, Route
from contextui.git.runner import batch_objects, lines, output, run

_NETWORK_SECONDS = 600
_OWN_SETTINGS = [
    ("core.hooksPath", os.devnull),
    ("push.pushOption", ""),
    ("push.negotiate", "false"),
    ("push.recurseSubmodules", "no"),
]
_NO_DIALOGS = {
    "GIT_ASKPASS": "",  # This also overrides core.askPass.
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS": "false",  # For ssh versions without SSH_ASKPASS_REQUIRE.
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}


class GitFailed(Exception):
    """A git command failed. The message is git's own."""


class Mirror:
    """The mirror of one ref, in a bare repository at `path` that the first fetch creates."""

    def __init__(self, path: Path, route: Route, ref: str, user_repository: Path) -> None:
        self.ref = ref
        self._path, self._route, self._user_repository = path, route, user_repository

    def fetch(self) -> str | None:
        """Fetch the remote's ref and return its commit, or None if the remote has no such ref."""
        self._create()
        listed = self._git("ls-remote", "--", ALIAS, self.ref).decode(errors="replace").splitlines()
        tip = next((line.split()[0] for line in listed if line.split()[1:] == [self.ref]), None)
        if tip and not self.read(tip, [""])[0]:
            self._git("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", ALIAS, self.ref)
            is_rewritten = self._git("for-each-ref", f"--no-merged={tip}", "refs/mirror")
            self._keep(tip)
            if is_rewritten:
                self.prune(tip)
        return tip

    def files(self, commit: str, folders: Sequence[str]) -> list[str]:
        """Return the paths of the files in these folders of a commit."""
        listings = (
            self._git("ls-tree", "--name-only", commit, *folders[at : at + 200]) for at in range(0, len(folders), 200)
        )
        return [path for listing in listings for path in listing.decode(errors="replace").splitlines()]

    def changed(self, commit: str, since: str | None = None) -> list[str]:
        """Return the files added or changed since the commit `since`, or all files if the mirror lacks that commit."""
        if since and self.read(since, [""])[0]:
            listing = self._git("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", since, commit)
        else:
            listing = self._git("ls-tree", "-r", "-z", "--name-only", commit)
        return listing.decode(errors="replace").split("\0")[:-1]

    def read(self, commit: str, paths: Sequence[str]) -> list[bytes | None]:
        """Return the content of each of these files of a commit, or None for one that is missing."""
        printed = self._git("cat-file", "--batch", given="".join(f"{commit}:{path}\n" for path in paths).encode())
        return [found and found[1] for found in batch_objects(printed)]

    def push(self, parent: str | None, files: Mapping[str, bytes], message: str, *, replace: bool = False) -> str:
        """Push a commit on top of `parent` or, with `replace`, as the only commit.

        Fails if the remote's ref has moved.
        """
        draft = f"refs/drafts/{os.urandom(8).hex()}"
        script = [f"commit {draft}\nmark :1\n".encode(), b"committer " + self._committer(), _data(message.encode())]
        script += [f"from {parent}\n".encode()] if parent and not replace else []
        script += [f"M 100644 inline {path}\n".encode() + _data(content) for path, content in files.items()]
        commit = self._git("fast-import", "--quiet", given=b"".join([*script, b"\nget-mark :1\n"])).decode().strip()
        lease = [f"--force-with-lease={self.ref}:{parent}"] if replace else []
        try:
            self._git("push", "--quiet", "--no-verify", "--no-signed", *lease, "--", ALIAS, f"{commit}:{self.ref}")
            self._keep(commit)
        finally:
            with suppress(GitFailed):
                self._git("update-ref", "-d", draft)
        return commit

    def prune(self, kept: str | None) -> None:
        """Delete every object that is not reachable from the commit `kept`, or all objects if `kept` is None."""
        if kept:
            self._keep(kept)
        names = self._git("for-each-ref", "--format=%(refname)", "refs/drafts" if kept else "refs").decode().split()
        self._git("update-ref", "--stdin", given="".join(f"delete {name}\n" for name in names).encode())
        self._git("repack", "--quiet", "-a", "-d")
        self._git("prune", "--expire=now")

    def _keep(self, commit: str) -> None:
        """Point a ref at a commit, so that the next fetch does not download it again."""
        with suppress(OSError):  # A process that was killed may have left the ref locked.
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
        hashing = "".join(lines(self._user_repository, "rev-parse", "--show-object-format")) or "sha1"
        lines(draft, "init", "--quiet", "--bare", "--template=", f"--object-format={hashing}")
        try:
            draft.rename(self._path)
        except OSError:  # Another process was quicker.
            shutil.rmtree(draft, ignore_errors=True)

    def _committer(self) -> bytes:
        """Return the committer line. It names the user, since a host's push rules may accept no one else."""
        fallback = b"contextui <contextui@localhost> %d +0000\n" % time.time()
        return output(self._user_repository, "var", "GIT_COMMITTER_IDENT") or fallback

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        online = arguments[0] in ("ls-remote", "fetch", "push")
        # A command runs on the main thread. The app syncs on another, where git must not prompt.
        in_background = threading.current_thread() is not threading.main_thread()
        try:
            done = run(
                self._user_repository,  # Relative paths in the user's settings start there.
                f"--git-dir={self._path.absolute()}",
                *arguments,
                given=given,
                timeout=_NETWORK_SECONDS,
                settings=[*(self._route.access() if online else ()), *_OWN_SETTINGS],
                variables=_NO_DIALOGS if in_background else None,
                online=online,
                detached=in_background or not (sys.stdin and sys.stdin.isatty()),
            )
        except subprocess.TimeoutExpired:
            raise GitFailed("git did not finish in ten minutes") from None
        except OSError:
            raise GitFailed("git is not installed") from None
        if done.returncode:
            said = [line for line in done.stderr.decode(errors="replace").splitlines() if not line.startswith("hint:")]
            raise GitFailed(" ".join(" ".join(said[:3]).split()).removeprefix("fatal: ").rstrip(".") or "git failed")
        return done.stdout


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
