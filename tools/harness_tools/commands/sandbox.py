"""What confines commands."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sandbox:
    active: bool = False
    description: str = "no sandbox: a command can do whatever you can"
