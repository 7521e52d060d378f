"""What a host requires of a turn."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from harness_bridge.base.arguments import expect
from harness_bridge.errors import BridgeError
from harness_policy.patterns import PathPatterns


@dataclass(frozen=True, kw_only=True)
class Require:
    """What must hold for a turn to count as finished. If any of it does not, the turn fails."""

    checks: bool = False
    """The project's checks, as detected before the model started, pass after the turn."""
    change: bool = False
    """The turn changed some file."""
    paths: Sequence[str] = ()
    """For each of these patterns, written as in a policy, the turn changed a matching file."""
    content: Mapping[str, str] = field(default_factory=dict)
    """After the turn, each of these files holds its text."""
    calls_before_write: Sequence[str] = ()
    """Tools that must succeed, in this order, before any write, delete, command or commit."""

    def __post_init__(self) -> None:
        for name in ("paths", "calls_before_write"):
            if isinstance(value := getattr(self, name), str):
                raise BridgeError(f"Require.{name} takes a list. Write [{value!r}].")
            expect(f"Require.{name}", value, Iterable, "a list")
            # A copy: a generator would be used up, and then require nothing.
            object.__setattr__(self, name, tuple(value))
            for entry in getattr(self, name):
                expect(f"An entry of Require.{name}", entry, str, "a string")
        for name in ("checks", "change"):
            expect(f"Require.{name}", getattr(self, name), bool, "True or False")
        expect("Require.content", self.content, Mapping, "a dict from path to text")
        object.__setattr__(self, "content", dict(self.content))
        if not all(isinstance(part, str) for pair in self.content.items() for part in pair):
            raise BridgeError("Require.content must have strings for its paths and its texts.")
        try:
            PathPatterns(self.paths, anchored=True, generous=False)
        except ValueError as error:
            raise BridgeError(f"Require.paths: {error}.") from None
