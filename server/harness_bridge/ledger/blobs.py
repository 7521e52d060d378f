"""The byte store: file contents under their SHA-256, private to the user."""

import hashlib
import os
import tempfile
from pathlib import Path

from harness_bridge.ledger.database import LedgerError


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, data: bytes) -> str:
        """Store `data` durably, and return its digest."""
        digest = hashlib.sha256(data).hexdigest()
        path = self.folder / digest
        try:
            if not path.exists():
                self._write(path, data)
        except OSError as error:
            raise LedgerError(
                f"The byte store {self.folder} cannot be written: {error.strerror}. "
                "Free some disk space, or set HARNESS_BRIDGE_STATE_DIR."
            ) from error
        return digest

    def get(self, digest: str) -> bytes:
        try:
            data = (self.folder / digest).read_bytes()
        except OSError as error:
            raise LedgerError(f"The byte store has lost {digest}: {error.strerror}.") from error
        if hashlib.sha256(data).hexdigest() != digest:
            raise LedgerError(f"{self.folder / digest} is damaged, and cannot be restored from.")
        return data

    def _write(self, path: Path, data: bytes) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        descriptor, staged = tempfile.mkstemp(dir=self.folder, suffix=".tmp")
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            os.replace(staged, path)
        except BaseException:
            os.unlink(staged)
            raise
