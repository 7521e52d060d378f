"""How much a host lets one turn do."""

import math
import reprlib
from dataclasses import dataclass

from harness_bridge.base.arguments import expect_count
from harness_bridge.errors import BridgeError


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The most that each turn may use. One that goes past any of it fails with the code `limit`."""

    calls: int | None = None
    """Calls by the model to the bridge's tools, also those that fail or are denied."""
    changed_files: int | None = None
    """Files that differ from the start of the turn, by an edit or by a command."""
    cost_usd: float | None = None
    """As the harness reckons it, after each of the model's replies."""

    def __post_init__(self) -> None:
        for name in ("calls", "changed_files"):
            if (value := getattr(self, name)) is not None:
                expect_count(f"Limits.{name}", value, "a whole number from 0, or None")
        cost = self.cost_usd
        is_amount = isinstance(cost, int | float) and not isinstance(cost, bool)
        if cost is not None and not (is_amount and 0 < cost < math.inf):
            raise BridgeError(
                f"Limits.cost_usd must be a number above 0, or None, not {reprlib.repr(cost)}."
            )
