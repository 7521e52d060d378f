"""Whatever goes wrong in a call becomes a result that the model can read."""

import logging

from harness_bridge.errors import BridgeError
from harness_tools.errors import ToolError
from harness_tools.process.tasks import sole_error
from harness_tools.results import Result

logger = logging.getLogger(__name__)


def as_result(failure: Exception) -> Result:
    match cause := sole_error(failure):
        case ToolError():
            error = cause
        case TimeoutError():
            error = ToolError("timeout", "The call ran out of time. Ask for less at once.")
        case BridgeError():
            error = ToolError("failed", f"{cause} Tell the user.")
        case _:
            # The text of an unforeseen exception could hold anything, so only the log gets it.
            logger.error("A tool failed unexpectedly", exc_info=failure)
            name = type(cause).__name__
            error = ToolError("failed", f"The tool failed unexpectedly ({name}). Tell the user.")
    return Result(str(error), error=error.code)
