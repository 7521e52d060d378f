"""Loads the server quickly, for the commands that run one."""

from harness_bridge.mcp.internals import preload


def preload_server() -> None:
    # Our tools go first: to find their docstrings, pydantic looks through all loaded modules.
    preload(
        "harness_bridge.toolset.builtin",
        "harness_bridge.toolset.user_ask",
        "harness_bridge.toolset.run_finish",
        "harness_bridge.api.bridge",
    )
