"""A script that runs its arguments, and leaves none of their descendants behind.

It is two processes. The proxy stands in for the program: whoever started it may signal or kill
it. The supervisor, in a session of its own, adopts the program's orphans and kills them once the
program or the proxy has ended. Only Linux has adoption; elsewhere it kills the group.

In a terminal both stay in its session, and the program stays in the foreground group.
"""

import _thread
import os
import signal
import sys
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36


def main(argv: list[str]) -> int:
    from_proxy, to_supervisor = os.pipe()
    if (supervisor := os.fork()) == 0:
        os.close(to_supervisor)
        os._exit(_supervise(argv, from_proxy))
    for passed_on in (signal.SIGINT, signal.SIGTERM):
        signal.signal(passed_on, lambda number, _: os.write(to_supervisor, bytes([number])))
    return _exit_code(os.waitpid(supervisor, 0)[1])


def _supervise(argv: list[str], from_proxy: int) -> int:
    if os.isatty(0):
        group = os.getpgrp()
        os.setpgid(0, 0)
    else:
        group = 0
        os.setsid()
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        program = os.posix_spawnp(
            argv[0], argv, os.environ, setpgroup=group, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ)
        )
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
        return 127
    _thread.start_new_thread(_forward_signals, (from_proxy, program))
    while (ended := os.wait())[0] != program:
        pass
    _signal(-program, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            # Killing an orphan makes orphans of its children.
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for orphan in _children():
                    _signal(orphan, signal.SIGKILL)
                os.wait()
    return _exit_code(ended[1])


def _forward_signals(from_proxy: int, program: int) -> None:
    while number := os.read(from_proxy, 1):
        _signal(-program, number[0])
    _signal(program, signal.SIGKILL)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


def _signal(target: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)


def _exit_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
