"""Makes text from a model or a file safe to show to a person."""

import re

# Printable by category, and blank or absent on a screen. One selector may follow an emoji.
_UNSEEN = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0e\uffa0"
    "\U000e0100-\U000e01ef]|(?<![\u2100-\u2bff\U0001f000-\U0001faff])\ufe0f"
)
_UNUSUAL = re.compile(r"[^ -~\n\t]")


def escape(text: str) -> str:
    """Spell out whatever could move the cursor, reorder a line or hide in it."""
    text = _UNSEEN.sub(_spelled, text)
    return _UNUSUAL.sub(lambda found: found[0] if found[0].isprintable() else _spelled(found), text)


def escape_line(text: str) -> str:
    return escape(text).replace("\n", "\\n").replace("\t", "\\t")


def _spelled(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]
