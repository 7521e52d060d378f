"""Imports the MCP SDK faster, by means that only a process of our own may use."""

import gc
from importlib import import_module


def preload_server() -> None:
    """The SDK defines hundreds of models, of which a server uses a dozen, and makes no garbage."""
    gc.disable()
    from pydantic import BaseModel

    # Each model defined meanwhile inherits this, and builds its validator at its first use.
    BaseModel.model_config["defer_build"] = True
    try:
        # Ours go first: to find their docstrings, pydantic looks through all loaded modules.
        for name in ("toolset.builtin", "toolset.user_ask", "toolset.run_finish", "api.bridge"):
            import_module(f"harness_bridge.{name}")
    finally:
        del BaseModel.model_config["defer_build"]
        gc.freeze()
        gc.set_threshold(20_000)  # a burst of calls makes many objects, and few cycles
        gc.enable()
