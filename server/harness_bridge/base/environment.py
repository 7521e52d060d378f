"""The variables that a run works with, copied at one moment so that later changes miss it."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import anyio

from harness_bridge.base import locations
from harness_bridge.base.arguments import expect
from harness_bridge.base.credentials import KeyringEntry, read_keyring
from harness_bridge.errors import BridgeError

Variables = Mapping[str, str | KeyringEntry]


@dataclass(frozen=True)
class Environment:
    """This process's variables as they were when it was made, and those that a host gave."""

    given: Mapping[str, str] | None = field(default=None, repr=False)
    process: Mapping[str, str] = field(default_factory=lambda: dict(os.environ), repr=False)
    config_folder: Path = field(default_factory=locations.config_folder)
    usual_state_folder: Path = field(default_factory=locations.state_folder)
    """It stays hidden from a run that is recorded elsewhere."""

    @property
    def user(self) -> Mapping[str, str]:
        """Those of whoever the run works for. They hold the login and the credentials."""
        return self.process if self.given is None else self.given

    async def for_run(self, given: Variables | None) -> Self:
        """With the host's variables, whose keyring entries are read now, or else the process's."""
        if given is None:
            return replace(self, process=dict(os.environ))
        values = {}
        for name, value in given.items():
            if isinstance(value, KeyringEntry):
                value = await anyio.to_thread.run_sync(read_keyring, value, abandon_on_cancel=True)
            values[name] = value
        return replace(self, given=values)

    def of_harness(self, spare_home: Path) -> dict[str, str]:
        """All that a harness gets. Without a home of its own, it would use this process's login."""
        if self.given is None:
            return dict(self.process)
        home = self.given.get("HOME")
        if not home:
            spare_home.mkdir(mode=0o700, exist_ok=True)
        path = self.process.get("PATH", os.defpath)
        return {"PATH": path, **self.given, "HOME": home or str(spare_home)}

    def of_commands(self, passed: Collection[str]) -> dict[str, str]:
        """What a command's variables are picked from. The `passed` ones are the user's."""
        machine = {name: value for name, value in self.process.items() if name not in passed}
        return machine | {name: self.user[name] for name in passed if name in self.user}

    def users_place(self, pattern: str) -> str | None:
        """A path that begins with `~` or a variable, for the run's user. None if that is unset."""
        first, slash, rest = pattern.partition("/")
        if first == "~" and self.given is None:
            start = self.process.get("HOME") or os.path.expanduser("~")
        elif first == "~" or first.startswith("$"):
            start = self.user.get("HOME" if first == "~" else first[1:].strip("{}"), "")
        else:
            return pattern
        return f"{start}{slash}{rest}" if start else None


def check_variables(env: object) -> Variables | None:
    """A copy of a host's `env`. No message shows a value, which may be a key."""
    if env is None:
        return None
    if not isinstance(env, Mapping):
        raise BridgeError(f"env must map names to values, and not be a {type(env).__name__}.")
    for name, value in env.items():
        expect("A name in env", name, str, "a variable's name")
        if "=" in name or "\0" in name:
            shown = name.partition("=")[0]
            raise BridgeError(f"The name in env that begins {shown!r} holds '=' or a NUL. Fix it.")
        if not isinstance(value, str | KeyringEntry):
            kind = type(value).__name__
            raise BridgeError(f"env[{name!r}] must be a string or a KeyringEntry, not {kind}.")
        if isinstance(value, str) and "\0" in value:
            raise BridgeError(f"env[{name!r}] holds a NUL, which no variable can. Remove it.")
        if isinstance(value, str) and not _is_encodable(name + value):
            raise BridgeError(f"env[{name!r}] is not valid Unicode. Check where it comes from.")
    if (home := env.get("HOME")) and not (isinstance(home, str) and os.path.isabs(home)):
        raise BridgeError("env['HOME'] must be a full path. Leave it out to get a private one.")
    return dict(env)


def _is_encodable(text: str) -> bool:
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return False
    return True
