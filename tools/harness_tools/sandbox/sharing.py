"""What a command has in common with the other commands of its run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness_tools.sandbox.view import View


@dataclass(frozen=True)
class Sharing:
    """One command's part in the run's network and `/tmp`. By default it shares nothing."""

    joining: Sequence[str] = ()
    """The words that start a program in the run's network."""
    proxy_port: int | None = None
    """Where the command's proxy listens, on that network's 127.0.0.1."""
    adapt: Callable[[View], View] = lambda view: view
    """Puts more into a finished view, such as the run's `/tmp`. Called in a worker thread."""


NOTHING_SHARED = Sharing()
