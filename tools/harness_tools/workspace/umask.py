"""Reads the process's umask. `os.umask` cannot: it sets one, which other threads would get."""

import os
import re
import secrets
import tempfile
from contextlib import suppress

_PROCESS_STATUS = "/proc/self/status"


def current_umask() -> int:
    """The permission bits that a file or folder created now should lack."""
    with suppress(OSError), open(_PROCESS_STATUS, "rb") as status:
        if found := re.search(rb"^Umask:\s*([0-7]+)$", status.read(), re.MULTILINE):
            return int(found[1], 8)
    # Only Linux reports it. Elsewhere, see what it takes away from a new, empty file.
    probe = os.path.join(tempfile.gettempdir(), f"harness-umask-{secrets.token_hex(8)}")
    descriptor = os.open(probe, os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0o777)
    try:
        os.unlink(probe)
        return 0o777 & ~os.fstat(descriptor).st_mode
    finally:
        os.close(descriptor)
