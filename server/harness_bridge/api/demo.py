"""The scratch repository in which `harness demo` works."""

from collections.abc import Mapping
from pathlib import Path

from harness_bridge.errors import BridgeError
from harness_tools.process.spawning import find_program, run_program


async def make_repository(root: Path, files: Mapping[str, str]) -> None:
    """Make a git repository with these files in its one commit."""
    root.mkdir()
    for name, text in files.items():
        (root / name).write_text(text)
    git = find_program("git", root)
    if git is None:
        raise BridgeError("The demo needs git. Install it, then try again.")
    identity = ["-c", "user.name=demo", "-c", "user.email=demo@example.invalid"]
    for arguments in (
        ["init", "-b", "main"],
        ["add", "."],
        [*identity, "commit", "-m", "Begin"],
    ):
        await run_program([git, *arguments], cwd=root, env={"GIT_CONFIG_NOSYSTEM": "1"})
