"""What a host requires of a turn."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from harness_bridge.base.arguments import expect
from harness_bridge.base.attempt import Attempt
from harness_bridge.errors import BridgeError
from harness_policy.patterns import PathPatterns, split_command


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
    commands: Sequence[str | Sequence[str]] = ()
    """The host's own checks, each an argv or a line of words. They pass in the root, no shell."""
    verify: Callable[[Attempt], Awaitable[str | None]] | None = None
    """An async function that returns what is wrong with the attempt, or None."""
    judge: str | None = None
    """The id of a harness that, in a read-only run of its own, has to accept the work."""

    def __post_init__(self) -> None:
        for name in ("paths", "calls_before_write"):
            if isinstance(value := getattr(self, name), str):
                raise BridgeError(f"Require.{name} takes a list. Write [{value!r}].")
            expect(f"Require.{name}", value, Iterable, "a list")
            # A copy: a generator would be used up, and then require nothing.
            object.__setattr__(self, name, tuple(value))
            for entry in getattr(self, name):
                expect(f"An entry of Require.{name}", entry, str, "a string")
        if isinstance(self.commands, str):
            raise BridgeError(f"Require.commands takes a list. Write [{self.commands!r}].")
        expect("Require.commands", self.commands, Iterable, "a list")
        object.__setattr__(self, "commands", tuple(map(_argv, self.commands)))
        if not (self.verify is None or callable(self.verify)):
            raise BridgeError("Require.verify must be an async function that takes an Attempt.")
        expect("Require.judge", self.judge, str | None, "a harness's id")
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


async def verify_not_kept(attempt: Attempt) -> str | None:
    """Stands in a stored run for the host's function, which no ledger can hold."""
    raise BridgeError("A verify function is not stored. Give it again.")


def _argv(command: str | Sequence[str]) -> tuple[str, ...]:
    expect("An entry of Require.commands", command, str | list | tuple, "a line or a list of words")
    try:
        words = tuple(split_command(command) if isinstance(command, str) else command)
    except ValueError as error:
        raise BridgeError(f"Require.commands: {error}.") from None
    if not (words and words[0] and all(isinstance(w, str) and "\0" not in w for w in words)):
        raise BridgeError("Each of Require.commands must be strings: a program and its arguments.")
    return words
