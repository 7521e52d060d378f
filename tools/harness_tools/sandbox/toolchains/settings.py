"""Shows commands a copy of each of the user's settings files, without the credentials in it."""

import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness_tools.sandbox.toolchains.entries import SettingsFile
from harness_tools.sandbox.toolchains.screening import Screen, mentions_credentials
from harness_tools.text.quoting import quoted

_MAX_BYTES = 256 * 1024
_MAX_NAMED = 5


@dataclass(frozen=True)
class Terms:
    """What decides how a file is shown, besides its content."""

    can_replace: bool
    """Whether another file can be shown at its place."""
    proxied: bool
    trusted: bool
    is_secret: bool
    """Unless it is trusted, it is never shown whole."""


@dataclass(frozen=True)
class Shown:
    """What a command finds at a settings file's place. By default, the file as it is."""

    copy: Path | None = None
    hidden: bool = False
    values: dict[str, str] = field(default_factory=dict)
    notice: str | None = None
    is_fault: bool = False
    """The notice tells of a broken file, which matters whatever the project uses."""


class SettingsCopies:
    """Makes the copies in a folder of ours, and again only when a file has changed. Blocks."""

    def __init__(self, folder: Path, given: Collection[str]) -> None:
        self._folder, self._given = folder, given
        self._known: dict[tuple[Path, Terms], tuple[tuple[int, ...], Shown]] = {}

    def show(self, path: Path, kind: SettingsFile, terms: Terms) -> Shown:
        try:
            status = path.stat()
        except OSError:
            return Shown()
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        known_stamp, shown = self._known.get((path, terms), ((), Shown()))
        if known_stamp != stamp or (shown.copy and not shown.copy.exists()):
            # A variable may name /dev/null, to say that there are no settings.
            shown = self._show(path, kind, terms) if stat.S_ISREG(status.st_mode) else Shown()
            self._known[path, terms] = stamp, shown
        return shown

    def _show(self, path: Path, kind: SettingsFile, terms: Terms) -> Shown:
        try:
            with path.open("rb") as file:
                data = file.read(_MAX_BYTES + 1)
        except OSError as error:
            return self._broken(path, kind, terms, f"cannot be read ({error.strerror})")
        if len(data) > _MAX_BYTES:
            return self._broken(path, kind, terms, f"is over {_MAX_BYTES // 1024} kB")
        screen = Screen(kind.shown, self._given, terms.proxied, terms.trusted)
        try:
            rewritten = kind.format.rewrite(data, screen) if kind.format else None
        except (ValueError, RecursionError) as error:
            assert kind.format
            line = re.search(r"\bline:? +(\d{1,6})\b", str(error))
            where = f" (line {line[1]})" if line else ""
            return self._broken(path, kind, terms, f"is not valid {kind.format.name}{where}")
        if rewritten is None or not terms.can_replace:
            text = data.replace(b"\0", b"").decode(errors="replace")
            is_suspect = terms.is_secret or screen.withheld or mentions_credentials(text)
            if terms.trusted or not is_suspect:
                return Shown(values=screen.kept)
            return Shown(hidden=True, notice=_hidden(path, "may hold credentials"))
        if terms.trusted and not (terms.proxied and screen.names_proxy):
            return Shown(values=screen.kept)
        notice = None
        if screen.withheld:
            notice = (
                f"Commands see {_name(path)} without what may be credentials "
                f"({_named_keys(screen.withheld)}). If they need that, add the file to "
                "sandbox.readable in the policy."
            )
        return Shown(self._write(rewritten), values=screen.kept, notice=notice)

    def _broken(self, path: Path, kind: SettingsFile, terms: Terms, fault: str) -> Shown:
        if terms.trusted:
            return Shown()
        # Maven stops at a file that is quite empty.
        copy = self._write(kind.format.empty) if kind.format and terms.can_replace else None
        return Shown(copy, hidden=not copy, notice=_hidden(path, fault), is_fault=True)

    def _write(self, data: bytes) -> Path:
        """Named by its content, so that runs with different policies never get each other's."""
        copy = self._folder / hashlib.sha256(data).hexdigest()[:32]
        if not copy.exists():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=self._folder)
            with open(descriptor, "wb") as file:
                file.write(data)
            os.replace(draft, copy)
        return copy


def hidden_in_project(path: Path) -> list[str]:
    """A notice of a project's settings file that is a secret, if there is one."""
    if not (path.is_file() and path.stat().st_size):
        return []
    return [
        f"The project's {path.name} is hidden from commands, so its settings, such as a registry, "
        "do not apply. If it holds no token, add it to sandbox.show_secrets in the policy."
    ]


def _named_keys(keys: Iterable[str]) -> str:
    """Keys for a notice. One that does not look like a name may be a stray token."""
    ends = (key.rpartition(":")[2] for key in keys)
    names = list(dict.fromkeys(end for end in ends if re.fullmatch(r"[A-Za-z_.-]{1,60}", end)))
    return ", ".join(names[:_MAX_NAMED]) + (", ..." if names[_MAX_NAMED:] else "") or "some lines"


def _hidden(path: Path, reason: str) -> str:
    return (
        f"{_name(path)} {reason}, so it is hidden from commands and its settings, such as a "
        "registry, do not apply. Change the file, or add it to sandbox.readable in the policy."
    )


def _name(path: Path) -> str:
    return quoted(str(path))
