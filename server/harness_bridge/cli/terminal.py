"""Writing to a terminal, where text from a model or a file must stay text."""

import unicodedata

from rich.console import Console
from rich.text import Text

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def open_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def inert(text: str) -> str:
    """Spell out whatever could move the cursor, reorder a line or hide in it."""
    return "".join(
        character
        if character in "\n\t"
        or unicodedata.category(character) not in ("Cc", "Cf", "Cs", "Zl", "Zp")
        else ascii(character)[1:-1]
        for character in text
    )


def one_line(text: str) -> str:
    return inert(text).replace("\n", "\\n")


def quoted(text: str, *, diff: bool = False) -> Text:
    """Foreign lines behind a margin, so that none can pass for one of ours."""
    return Text("\n").join(
        Text.assemble(("  │ ", "dim"), (line, _DIFF_STYLES.get(line[:1], "") if diff else ""))
        for line in inert(text).removesuffix("\n").split("\n")
    )
