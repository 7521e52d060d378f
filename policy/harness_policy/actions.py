"""What a policy is asked, and what it answers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date
from enum import IntEnum, StrEnum

from harness_policy.targets import NO_TARGETS, Targets

UNCONFINED = "without a sandbox"
"""The revision of a command that nothing confines."""


class Category(StrEnum):
    """The kind of effect that an action has. Rules and defaults are written per category."""

    READ = "read"
    WRITE = "write"
    DELETE = "delete"
    COMMAND = "command"
    COMMIT = "commit"
    NETWORK = "network"
    EXTERNAL = "external"
    CONNECT = "connect"
    PUSH = "push"
    OUTSIDE = "outside"
    MEMORY = "memory"


HOST_CATEGORIES = frozenset([Category.NETWORK, Category.CONNECT, Category.PUSH])
"""The ways to reach a host. Whatever denies `network` denies them all."""
IMPLIED_CATEGORIES = frozenset(Category) - {
    Category.CONNECT,
    Category.PUSH,
    Category.OUTSIDE,
    Category.MEMORY,
}
"""What a rule that names no category is about. A newer power must be asked for by its name."""


class Verdict(IntEnum):
    """Allow, ask or deny. Ordered by severity, so the strictest of several is their maximum."""

    ALLOW = 0
    ASK = 1
    DENY = 2

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True, slots=True)
class Action:
    """One effect that a call would have."""

    category: Category
    tool: str
    path: str | None = None
    """Relative to the root, with links resolved. The root itself is `.`. Full for `outside`."""
    alias: str | None = None
    """The path as the caller wrote it, where that led through a link."""
    argv: tuple[str, ...] = ()
    cwd: str = "."
    """Where a command runs, relative to the root."""
    host: str | None = None
    creates: bool = False
    """Nothing is at `path` yet."""
    surveys: bool = False
    """Looks through the folder at `path`, leaving out whatever may not be read."""
    caution: str | None = None
    """A reason, known only to the tool, why a person has to agree."""
    revision: str = ""
    """A digest of an external tool's definition, or `UNCONFINED`. A grant holds for one only."""
    is_link: bool = False
    """What is written to `path` is a link."""
    is_private: bool = False
    """`host` is at an address that is not on the public internet."""
    is_own_server: bool = False
    """`host` is a server that a command of this run has started, in the run's own network."""
    env: tuple[tuple[str, str], ...] = ()
    """The variables that the call sets for a command, by name."""
    links: tuple[str, ...] = ()
    """The links on the way to a `path` outside the root. Those in the root are relative to it."""
    folder: str | None = None
    """The library that holds a `path` outside the root, ending in `/`. A grant covers it."""

    @property
    def names(self) -> tuple[str, ...]:
        """Every name under which this action reaches its file."""
        if self.path is None:
            return ()
        return ((self.path,) if self.alias is None else (self.path, self.alias)) + self.links

    def __str__(self) -> str:
        return f"{self.category} {self.path or ' '.join(self.argv) or self.host or self.tool}"


@dataclass(frozen=True, slots=True)
class Decision:
    """A policy's answer for one action: the verdict, and what decided it."""

    verdict: Verdict
    source: str
    """The rule with its file and line, the default, the guard or the grant that decided."""
    reason: str | None = None
    """What the model is told."""
    once_only: bool = False
    """An ask that no grant answers, because a guard or an upper layer raised it."""
    network: bool = False
    """The command gets the network inside the sandbox."""

    @property
    def severity(self) -> tuple[Verdict, bool]:
        return self.verdict, self.once_only


@dataclass(frozen=True, slots=True)
class Facts:
    """What a decision depends on besides the policy and the action."""

    today: date
    sandboxed: bool = False
    checks: Collection[tuple[str, tuple[str, ...]]] = ()
    """The folder and the argv of each detected check. It may also contain parts of those."""
    root: str = ""
    """Where the workspace is, by which a program's full path is told to be the project's."""
    targets: Targets = NO_TARGETS
    is_closed: Callable[[str], bool] = lambda path: True
    """Whether no policy opens a full path outside the root. All are closed until somebody looks."""
