"""Where credentials come from: the host's function, variables, or the system's keyring."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import anyio

from harness_bridge.base.arguments import expect
from harness_bridge.errors import BridgeError

Credentials = Callable[[str], str | Awaitable[str | None] | None]
"""Gives the value for a credential's name, or None. It may be async."""


@dataclass(frozen=True)
class KeyringEntry:
    """A secret in the system's keyring, as `keyring set SERVICE NAME` stores it.

    It is a class, so that no string from a tenant can be taken for one.
    """

    service: str
    name: str

    def __post_init__(self) -> None:
        expect("KeyringEntry.service", self.service, str, "the entry's service")
        expect("KeyringEntry.name", self.name, str, "the entry's user name")


def read_keyring(entry: KeyringEntry) -> str:
    """The entry's secret. It blocks, for as long as the keyring asks to be unlocked."""
    import keyring  # it takes a while, and few runs need it
    from keyring.core import recommended

    named = f"the keyring entry {entry.name!r} of {entry.service!r}"
    try:
        chosen = keyring.get_keyring()
        # The library falls back on any backend that is installed, even one that is a plain file.
        backends = list(filter(recommended, getattr(chosen, "backends", [chosen])))
        for backend in backends:
            if secret := backend.get_password(entry.service, entry.name):
                return str(secret)
    except Exception as error:  # each backend has its own
        problem = f"{type(error).__name__}: {error}. Unlock the keyring, then try again"
    else:
        problem = (
            "there is no such entry. Store it with `keyring set SERVICE NAME`"
            if backends
            else "this machine has no system keyring. Start one, or give the value another way"
        )
    raise BridgeError(f"Cannot read {named}: {problem}.", code="no_credential")


async def look_up(variables: Mapping[str, str], reference: str) -> str | None:
    """The credential that a policy names: `keyring:SERVICE/NAME`, or else a variable."""
    if not reference.startswith("keyring:"):
        return variables.get(reference)
    service, _, name = reference.removeprefix("keyring:").rpartition("/")
    entry = KeyringEntry(service, name)
    return await anyio.to_thread.run_sync(read_keyring, entry, abandon_on_cancel=True)
