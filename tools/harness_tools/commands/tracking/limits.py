"""How much of a command's work is kept for undo. What lies beyond is named, and left in place."""

_MB = 1024 * 1024

MAX_COPY_BYTES = 256 * _MB
"""Of one file, before a command. A disk that can clone files has no such limit."""
MAX_COPIED_BYTES = 512 * _MB
MAX_COPIED_FILES = 50_000

MAX_FETCHED_BYTES = 512 * _MB
"""The old content that is taken from git, after one command."""
MAX_FETCHED_FILES = 20_000

MAX_HASHED_BYTES = 4096 * _MB
"""New content that is recorded by its digest alone. Undo stores it before removing it."""
MAX_NEW_BYTES = 128 * _MB
"""New content that is stored at once, for the diff."""
MAX_NEW_FILES = 5_000

MAX_IGNORED_FILES = 10_000
"""An ignored folder with more is only counted, since each file costs a `stat` at every look."""
