"""One governed set of workspace tools for every coding harness.

Only the names in `__all__`, here and in `harness_bridge.testing`, are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from harness_bridge.version import __version__

if TYPE_CHECKING:
    from harness_bridge import events
    from harness_bridge.api.bridge import Bridge
    from harness_bridge.base.requests import Answer, Request
    from harness_bridge.base.scope import Scope
    from harness_bridge.errors import BridgeError
    from harness_bridge.harnesses.discovery import Harness, discover
    from harness_bridge.runs.checkouts import clone
    from harness_bridge.runs.run import Run
    from harness_bridge.runs.served import Endpoint
    from harness_bridge.runs.verdict import Require
    from harness_bridge.toolset.host import HostTool
    from harness_tools.errors import ToolError

__all__ = [
    "Answer",
    "Bridge",
    "BridgeError",
    "Endpoint",
    "Harness",
    "HostTool",
    "Request",
    "Require",
    "Run",
    "Scope",
    "ToolError",
    "__version__",
    "clone",
    "discover",
    "events",
]

# Loaded on first use: the MCP SDK takes most of a second, which `harness --help` should not pay.
_HOMES = {
    "Answer": ".base.requests",
    "Bridge": ".api.bridge",
    "BridgeError": ".errors",
    "Endpoint": ".runs.served",
    "Harness": ".harnesses.discovery",
    "HostTool": ".toolset.host",
    "Request": ".base.requests",
    "Require": ".runs.verdict",
    "Run": ".runs.run",
    "Scope": ".base.scope",
    "ToolError": "harness_tools.errors",
    "clone": ".runs.checkouts",
    "discover": ".harnesses.discovery",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "events":
            return import_module(f"{__name__}.events")
        if name in _HOMES:
            return getattr(import_module(_HOMES[name], __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
