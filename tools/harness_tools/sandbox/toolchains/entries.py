"""The terms in which the table describes a toolchain.

A path may begin with `~` or a variable. Patterns are regular expressions that match a whole name,
in any case.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness_tools.sandbox.toolchains.formats import Format


@dataclass(frozen=True)
class SettingsFile:
    """A file of the user's that holds settings, and may hold credentials."""

    paths: Sequence[str]
    """All the places where it may be. One that ends in `/*` stands for a folder's files."""
    format: Format | None
    """None for a script, which is shown whole or not at all."""
    shown: str = ".*"
    """A pattern for the keys that commands may see, with dots between the levels."""
    in_project: str | None = None
    """Its name in a project, if the policy takes that for a secret and hides it whole."""
    secret_at: Sequence[str] = ()
    """Where it so often holds credentials, in comments too, that only a copy is ever shown."""


@dataclass(frozen=True)
class Cache:
    """A folder in which a toolchain keeps what it has downloaded."""

    places: Sequence[str]
    """The first that is set counts. `=key` is a value in the toolchain's settings files, and
    `.../name` is a folder above a root that is not on the home folder's disk."""
    variable: str | None = None
    """Leads the toolchain to the user's folder or, where that cannot be layered, to `private`."""
    private: str | None = None
    """The folder to use then, within the root's private cache."""
    instead: Mapping[str, str] = field(default_factory=dict)
    """Added to these variables then, with `{private}` and `{theirs}` filled in."""
    usable_read_only: bool = False
    """The user's folder is better than an empty one, even if nothing can be added to it."""
    named_in_project: bool = False
    """Its path is written into the project, so it has to be the same inside and outside."""
    synonym: str | None = None
    """What other versions call the variable."""
    is_worth_a_notice: bool = True
    """Whether the person is told if it cannot be layered."""
    kept: Sequence[str] | None = None
    """The folders in it where a command's writes last, if it holds more than downloads."""
    keeps_only_additions: bool = False
    """It holds installed programs, so changes to those that the user has do not last."""
    holds_environments: bool = False
    """Commands install into these as into a `.venv`, even if one is on PATH."""


@dataclass(frozen=True)
class Toolchain:
    """All that the sandbox knows of one toolchain."""

    name: str
    programs: Sequence[str] = ()
    manifests: Sequence[str] = ()
    """Files that show that a project uses it. With none, every project does."""
    inherited: str = ""
    """A pattern for the user's variables that commands get, without the credentials in them."""
    files: Sequence[SettingsFile] = ()
    credentials: Sequence[str] = ()
    """Paths that hold nothing else, and are hidden."""
    found_unasked: Sequence[str] = ()
    """Other settings and programs that it picks up. As with `files`, no write to them lasts."""
    scratch: Sequence[str] = ()
    """Folders in its cache that each command finds empty."""
    caches: Sequence[Cache] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    """Set for each confined command."""
    noisy: bool = False
    """Other programs remark on its cache's variables, so they are set only where it is in use."""
    proxy: Mapping[str, str] = field(default_factory=dict)
    """What it needs besides `http_proxy`, with `{url}`, `{port}` and `{direct}` filled in."""
