"""Colours code. Only styles are added, so no lexer can change or hide a character."""

from collections.abc import Sequence
from itertools import groupby

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String, is_token_subtype
from rich.text import Text

# The terminal's own colours, which suit its background. Red and green are left to the diff.
_STYLES = (
    (Comment, "italic"),
    (Keyword, "magenta"),
    (Operator.Word, "magenta"),
    (String, "yellow"),
    (Number, "cyan"),
    (Name.Builtin, "cyan"),
    (Name.Decorator, "cyan"),
    (Name.Tag, "cyan"),
    (Name.Function, "bold"),
    (Name.Class, "bold"),
)
# Some lexers take quadratic time, so they get short lines, a few at a time, and not many in all.
_MAX_LINE_CHARACTERS = 300
_MAX_LINES_AT_ONCE = 200
_MAX_LINES = 2_000


def colour_diff(lines: Sequence[Text]) -> None:
    """Colour the lines that a diff adds or keeps, each file's in its own language."""
    lexer = None
    before = ""
    for is_code, group in groupby(lines[:_MAX_LINES], _is_code):
        run = list(group)
        if not is_code:
            for line in run:
                if line.plain.startswith("+++ ") and before.startswith("--- "):
                    found = find_lexer_class_for_filename(line.plain[4:].rstrip('→ "'))
                    lexer = found() if found else None
                before = line.plain
        elif lexer:
            kept = [line for line in run if not line.plain.startswith("-")]
            for start in range(0, len(kept), _MAX_LINES_AT_ONCE):
                _colour(kept[start : start + _MAX_LINES_AT_ONCE], lexer)


def _is_code(line: Text) -> bool:
    text = line.plain
    is_header = text.startswith(("+++ ", "--- "))
    return text[:1] in "+- " and not is_header and len(text) <= _MAX_LINE_CHARACTERS


def _colour(lines: Sequence[Text], lexer: Lexer) -> None:
    code = "".join(f"{line.plain[1:]}\n" for line in lines)
    row, column = 0, 1
    for _, kind, token in lexer.get_tokens_unprocessed(code):
        style = next((style for family, style in _STYLES if is_token_subtype(kind, family)), None)
        for number, piece in enumerate(token.split("\n")):
            if number:
                row, column = row + 1, 1
            if style and piece and row < len(lines):
                lines[row].stylize(style, column, column + len(piece))
            column += len(piece)
