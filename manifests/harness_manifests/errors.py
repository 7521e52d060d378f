"""What the code in a harness's folder raises."""

from harness_manifests.reports import FailureCode


class RecipeError(Exception):
    """A launch or an attachment cannot be planned. The message names the cause and the fix."""

    def __init__(self, message: str, code: FailureCode = "launch_failed") -> None:
        super().__init__(message)
        self.code = code
