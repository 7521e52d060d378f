"""How a call to a tool that we know nothing about is shown for approval."""

import json
from collections.abc import Mapping
from typing import Any

from harness_tools.tool import Preview


def arguments_preview(tool: str, arguments: Mapping[str, Any]) -> Preview:
    return Preview(f"call {tool}", json.dumps(arguments, indent=2, ensure_ascii=False))
