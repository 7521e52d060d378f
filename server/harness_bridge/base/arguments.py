"""Checks what a host passes in, so that a mistake is raised where it was made."""

import reprlib
from types import UnionType

from harness_bridge.errors import BridgeError


def expect(name: str, value: object, kind: type | UnionType, wanted: str) -> None:
    """Raise unless `value` is of this kind and not blank. `wanted` says the kind in words."""
    if not isinstance(value, kind):
        raise BridgeError(f"{name} must be {wanted}, not {reprlib.repr(value)}.")
    # Mostly an unset variable. Taken as "not given", it would aim the run somewhere else.
    if isinstance(value, str) and not value.strip():
        raise BridgeError(f"{name} is empty. It must be {wanted}.")


def expect_count(name: str, value: object, wanted: str) -> None:
    if isinstance(value, bool) or not (isinstance(value, int) and value >= 0):
        raise BridgeError(f"{name} must be {wanted}, not {reprlib.repr(value)}.")


def expect_seconds(name: str, value: object) -> None:
    if isinstance(value, bool) or not (isinstance(value, int | float) and value > 0):
        raise BridgeError(f"{name} must be a number of seconds above 0, not {reprlib.repr(value)}.")
