"""What every turn of a run is held to, and how a run remembers it for another process."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from harness_bridge.base.arguments import expect, expect_seconds
from harness_bridge.runs.verdict import Require
from harness_bridge.toolset.run_finish import OutputCollector


@dataclass(frozen=True)
class Terms:
    checkout: str
    policy: str | None
    model: str | None
    timeout: float | None
    schema: Mapping[str, Any] | None
    require: Require

    @classmethod
    def agree(
        cls,
        earlier: Mapping[str, Any],
        *,
        policy: str | None,
        model: str | None,
        timeout: float | None,
        schema: Mapping[str, Any] | None,
        require: Require | None,
    ) -> Self:
        """Each term as it is given, else as the run's memory has it."""
        expect("model", model, str | None, "a model's name")
        expect("require", require, Require | None, "a Require(...)")
        if timeout is None:
            timeout = earlier.get("timeout")
        else:
            expect_seconds("timeout", timeout)
        if schema is None:
            schema = earlier.get("schema")
        else:
            OutputCollector(schema)
            schema = json.loads(json.dumps(dict(schema)))  # the host may reuse its own
        return cls(
            earlier["checkout"],
            policy or earlier.get("policy"),
            model or earlier.get("model"),
            None if timeout == math.inf else timeout,
            schema,
            require or Require(**earlier.get("require", {})),
        )

    def store(self, memory: dict[str, Any]) -> None:
        order = list(self.require.calls_before_write)
        if order != list(memory.get("require", {}).get("calls_before_write", ())):
            memory["calls_before_write"] = order  # what was called so far counted for another list
        memory.update(asdict(self))
