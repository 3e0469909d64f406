"""Logs each use of the network to the file that NETWORK_LOG names. Python runs this in every process on its path."""

import json
import os
import sys

_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo")
_SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_GIT_TRANSFERS = {"clone", "fetch", "fetch-pack", "ls-remote", "pull", "push", "send-pack"}


def _spy(event, arguments):
    if event in _LOOKUPS:
        use = str(arguments[0])
    elif event in _SENDS and isinstance(arguments[1], tuple):
        use = f"{arguments[1][0]}:{arguments[1][1]}"
    elif event == "subprocess.Popen" and "git" in str(arguments[0]) and _GIT_TRANSFERS & {*map(str, arguments[1])}:
        use = "git"
    else:
        return
    if log := os.environ.get("NETWORK_LOG"):
        with open(log, "a", encoding="utf-8") as file:  # noqa: PTH123
            print(json.dumps(use), file=file)
        if use != "git" and not use.startswith("127.0.0.1"):
            raise OSError("Tests stay on loopback.")


sys.addaudithook(_spy)
