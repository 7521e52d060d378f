"""Runs inside a run's network, and hands out sockets that belong to it. A script of its own.

A socket stays in the network where it was made. So with these the bridge listens and connects in
there from outside, and needs no relay program and no socket file.
"""

import os
import socket
import sys


def main() -> None:
    bridge = socket.socket(fileno=int(sys.argv[1]))
    paths = [f"/proc/self/{name}" for name in ("ns/user", "ns/net", "net/tcp", "net/tcp6")]
    files = [os.open(path, os.O_RDONLY) for path in paths if os.path.exists(path)]
    socket.send_fds(bridge, [b"."], files)
    while family := bridge.recv(1):
        try:
            with socket.socket(family[0]) as made:
                socket.send_fds(bridge, [b"."], [made.fileno()])
        except OSError:  # such as a kernel without IPv6
            bridge.send(b".")


if __name__ == "__main__":
    main()
