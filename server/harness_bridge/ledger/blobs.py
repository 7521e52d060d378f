"""The byte store: file contents under their SHA-256, private to the user."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from harness_bridge.ledger.database import LedgerError


class Blobs:
    """File contents, each stored once under its digest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def storing(self, contents: Mapping[str, bytes]) -> Iterator[None]:
        """Durably store each content under its digest. Record the references inside the block:
        until it ends, no sweep can remove them as unused."""
        with self._locked(fcntl.LOCK_SH) as folder:
            with self._as_ledger_error():
                for digest, data in contents.items():
                    if not self._holds(digest, data):
                        self._write(digest, data)
                os.fsync(folder)  # once for all the names
            yield

    def get(self, digest: str) -> bytes:
        try:
            data = (self.folder / digest).read_bytes()
        except OSError as error:
            raise LedgerError(f"The byte store has lost {digest}: {error.strerror}.") from error
        if hashlib.sha256(data).hexdigest() != digest:
            raise LedgerError(f"{self.folder / digest} is damaged, and cannot be restored from.")
        return data

    def size(self, digest: str) -> int:
        try:
            return (self.folder / digest).stat().st_size
        except FileNotFoundError:
            return 0

    def sweep(self, referenced: Callable[[], Collection[str]]) -> None:
        """Remove what is not `referenced`, including what a writer that died left half written."""
        with self._locked(fcntl.LOCK_EX), self._as_ledger_error():
            for name in set(os.listdir(self.folder)).difference(referenced()):
                (self.folder / name).unlink()

    def _holds(self, digest: str, data: bytes) -> bool:
        # Compared, because a damaged copy would otherwise stand in for the only good one.
        try:
            return (self.folder / digest).read_bytes() == data
        except FileNotFoundError:
            return False

    def _write(self, digest: str, data: bytes) -> None:
        descriptor, staged = tempfile.mkstemp(dir=self.folder, suffix=".tmp")
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            os.replace(staged, self.folder / digest)
        except BaseException:
            with suppress(OSError):
                os.unlink(staged)
            raise

    @contextmanager
    def _locked(self, operation: int) -> Iterator[int]:
        with self._as_ledger_error():
            if not self.folder.exists():
                self.folder.mkdir(mode=0o700, exist_ok=True)
                _sync_folder(self.folder.parent)
            folder = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            with self._as_ledger_error():
                fcntl.flock(folder, operation)
            yield folder
        finally:
            # Unlocked by name, since a child between fork and exec shares the descriptor.
            fcntl.flock(folder, fcntl.LOCK_UN)
            os.close(folder)

    @contextmanager
    def _as_ledger_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LedgerError(
                f"The byte store {self.folder} cannot be written: {error.strerror}. "
                "Free some disk space, or set HARNESS_BRIDGE_STATE_DIR."
            ) from error


def _sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
