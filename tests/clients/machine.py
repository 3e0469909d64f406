"""A stand-in for a developer's machine: a scratch home, and namespaces with their own processes and only loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

# In seconds. It is reached only when something is broken, so it can be generous.
DEADLINE = 180
SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"]


def wait_for(condition: Callable[[], T], what: str) -> T:
    """Return the first true value of `condition`."""
    end = time.monotonic() + DEADLINE
    while not (value := condition()):
        if time.monotonic() > end:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.2)
    return value


def _program(name: str) -> str:
    found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(SYSTEM_PATH))
    if not found:
        raise RuntimeError(f"The client tests need {name}, which is not installed.")
    return found


class Machine:
    """Runs programs that can reach no other host, see no outer process and inherit no environment.

    Closing it kills whatever they left running. `listener` is a socket on its loopback, for the tests to serve.
    """

    def __init__(self, folder: Path) -> None:
        self.home = folder / "home"
        self.bin = folder / "bin"
        temporary = folder / "tmp"
        for path in (self.home, self.bin, temporary):
            path.mkdir(parents=True)
        for name in ("node", "ip"):
            (self.bin / name).symlink_to(_program(name))
        self.environment = {
            "HOME": str(self.home),
            "TMPDIR": str(temporary),
            "PATH": os.pathsep.join([str(self.bin), *SYSTEM_PATH]),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "ORT_DISABLE_TELEMETRY": "1",
        }
        as_root = [] if os.getuid() == 0 else ["--map-root-user"]
        unshare = [_program("unshare"), *as_root, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self._lifeline, theirs = socket.socketpair()
        with theirs:
            self._unshare = subprocess.Popen(
                [*unshare, sys.executable, "-I", Path(__file__).with_name("first_process.py")],
                stdin=theirs,
                stderr=subprocess.PIPE,
                env=self.environment,
                text=True,
            )
        _, descriptors, _, _ = socket.recv_fds(self._lifeline, 16, 1)
        if not descriptors:
            raise RuntimeError(f"The clients cannot be isolated here: {self._unshare.communicate()[1]}")
        self.listener = socket.socket(fileno=descriptors[0])
        namespaces = f"/proc/{self._unshare.pid}/ns"
        self._enter = [
            _program("nsenter"),
            *([f"--user={namespaces}/user", "--preserve-credentials"] if as_root else []),
            f"--net={namespaces}/net",
            f"--mount={namespaces}/mnt",
            f"--pid={namespaces}/pid_for_children",
        ]

    def start(self, command: Sequence[str | Path], folder: Path, **streams: Any) -> subprocess.Popen[str]:
        # Entering a mount namespace changes the folder, so `env` changes it afterwards.
        inside = [*self._enter, "env", f"--chdir={folder}", *command]
        return subprocess.Popen(inside, env=self.environment, text=True, start_new_session=True, **streams)

    def run(self, command: Sequence[str | Path], folder: Path) -> str:
        """Run a command that must succeed, and return its output."""
        process = self.start(command, folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate(timeout=DEADLINE)
        if process.returncode:
            raise RuntimeError(f"{command} exited with {process.returncode}:\n{output}\n{errors}")
        return output

    def close(self) -> None:
        self._lifeline.close()
        self._unshare.communicate(timeout=DEADLINE)
        self.listener.close()
