"""What the model is told when its work falls short and it may try again."""

from harness_bridge.base.attachments import Attachment
from harness_bridge.errors import BridgeError
from harness_bridge.events import RunErrorCode
from harness_bridge.harnesses.following import TurnError
from harness_bridge.runs.attached import with_attachments
from harness_manifests import Manifest
from harness_tools.results import clip, valid_unicode

MAX_ATTEMPTS = 20

_MAX_MESSAGE_BYTES = 16 * 1024
_MAX_EVIDENCE_BYTES = 48 * 1024


class UnmetError(TurnError):
    """A requirement does not hold, and more work by the model could change that."""

    def __init__(self, code: RunErrorCode, message: str, evidence: str = "") -> None:
        super().__init__(code, shortened(message, _MAX_MESSAGE_BYTES))
        self.evidence = shortened(evidence, _MAX_EVIDENCE_BYTES)
        """What the model needs besides the message, such as a check's output."""


def check_attempts(attempts: object) -> None:
    if type(attempts) is not int or not 1 <= attempts <= MAX_ATTEMPTS:
        raise BridgeError(f"attempts must be a whole number from 1 to {MAX_ATTEMPTS}.")


def next_prompt(unmet: UnmetError, attempt: int, attempts: int, manifest: Manifest) -> str:
    """The report is attached, and so marked as data: the model's own code printed some of it."""
    report = "\n\n".join(filter(None, [unmet.failure.message, unmet.evidence]))
    prompt = (
        "Your work was checked, and is not accepted yet. The report says what is wrong. "
        f"This is attempt {attempt} of {attempts}. Fix the cause, and do not weaken a check. "
        "If that cannot be done, say why."
    )
    return with_attachments(prompt, [Attachment("report", report)], manifest)


def shortened(text: str, max_bytes: int) -> str:
    """Valid Unicode within the limit. The middle goes, since programs sum up at the end."""
    data = valid_unicode(text).encode()
    if len(data) <= max_bytes:
        return data.decode()
    head, tail = clip(text, max_bytes // 4), data[-(max_bytes * 3 // 4) :].decode(errors="ignore")
    return f"{head}\n[The middle is left out.]\n{tail}"
