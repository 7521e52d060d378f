"""A script that makes its standard input the controlling terminal, then becomes its arguments.

Without that a program hears of no resize or Ctrl-C, and has no /dev/tty. It takes a call between
fork and exec, which is not safe in a process with threads.
"""

import fcntl
import os
import signal
import sys
import termios


def main(argv: list[str]) -> int:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        return 127


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
