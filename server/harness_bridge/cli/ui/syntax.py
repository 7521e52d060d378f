"""Colours code. Only styles are added, so no lexer can change or hide a character."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename, get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, Operator, String, is_token_subtype
from pygments.util import ClassNotFound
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
                    lexer = _lexer_for(line.plain[4:].rstrip('→ "').rpartition("/")[2])
                before = line.plain
        elif lexer:
            _colour([line for line in run if not line.plain.startswith("-")], lexer, indent=1)


def colour_code(lines: Sequence[Text], language: str) -> bool:
    """Colour lines in a language named as after a Markdown fence. False if it is unknown."""
    try:
        lexer = get_lexer_by_name(language)
    except ClassNotFound:
        return False
    short = [line for line in lines[:_MAX_LINES] if len(line) <= _MAX_LINE_CHARACTERS]
    _colour(short, lexer, indent=0)
    return True


@lru_cache(maxsize=256)
def _lexer_for(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found() if found else None


def _is_code(line: Text) -> bool:
    text = line.plain
    is_header = text.startswith(("+++ ", "--- "))
    return text[:1] in "+- " and not is_header and len(text) <= _MAX_LINE_CHARACTERS


def _colour(lines: Sequence[Text], lexer: Lexer, indent: int) -> None:
    for start in range(0, len(lines), _MAX_LINES_AT_ONCE):
        _colour_together(lines[start : start + _MAX_LINES_AT_ONCE], lexer, indent)


def _colour_together(lines: Sequence[Text], lexer: Lexer, indent: int) -> None:
    code = "".join(f"{line.plain[indent:]}\n" for line in lines)
    row, column = 0, indent
    for _, kind, token in lexer.get_tokens_unprocessed(code):
        style = next((style for family, style in _STYLES if is_token_subtype(kind, family)), None)
        for number, piece in enumerate(token.split("\n")):
            if number:
                row, column = row + 1, indent
            if style and piece and row < len(lines):
                lines[row].stylize(style, column, column + len(piece))
            column += len(piece)
