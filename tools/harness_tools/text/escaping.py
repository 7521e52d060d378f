"""Makes text from a model or a file safe to show to a person."""

import re
from collections.abc import Callable

# Printable by category, and blank or absent on a screen. One selector may follow an emoji.
_UNSEEN = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0e\uffa0"
    "\U000e0100-\U000e01ef]|(?<![\u2100-\u2bff\U0001f000-\U0001faff])\ufe0f"
)
_UNUSUAL = re.compile(r"[^ -~\n\t]+")


def escape(text: str) -> str:
    """Spell out, as Python would, whatever could move the cursor, reorder a line or hide in it."""
    return _spell_out(text, _as_escape)


def escape_line(text: str) -> str:
    """Like `escape`, for text that has to stay on one line."""
    return escape(text).replace("\n", "\\n").replace("\t", "\\t")


def escape_source(text: str) -> str:
    """Like `escape`, with symbols such as ␍: in source code, escapes would pass for its own."""
    return _spell_out(text, _as_symbol)


def _spell_out(text: str, spell: Callable[[str], str]) -> str:
    def unprintable(run: re.Match[str]) -> str:
        if run[0].isprintable():
            return run[0]
        return "".join(c if c.isprintable() else spell(c) for c in run[0])

    if not text.isascii():
        text = _UNSEEN.sub(lambda found: spell(found[0]), text)
    return _UNUSUAL.sub(unprintable, text)


def _as_escape(character: str) -> str:
    return ascii(character)[1:-1]


def _as_symbol(character: str) -> str:
    if "\udc80" <= character <= "\udcff":  # a byte that could not be decoded
        return f"\\x{ord(character) - 0xDC00:02x}"
    if character < " ":
        return chr(0x2400 + ord(character))
    return f"<U+{ord(character):04X}>"
