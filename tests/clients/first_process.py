"""Process 1 of an isolated machine. It passes a listening socket out, and stays until the tests close their end."""

import signal
import socket
import subprocess
import sys

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
# Orphans become children of process 1, and would look alive until they were reaped.
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
with socket.socket(fileno=sys.stdin.fileno()) as tests, socket.create_server(("127.0.0.1", 0)) as listener:
    socket.send_fds(tests, [b"ready"], [listener.fileno()])
    tests.recv(1)
