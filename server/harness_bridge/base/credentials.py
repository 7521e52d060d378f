"""How a host supplies the credentials that a policy names."""

from collections.abc import Awaitable, Callable

Credentials = Callable[[str], str | Awaitable[str | None] | None]
"""Gives the value for a credential's name, or None. It may be async."""
