"""File names as git prints them, so that no name can pass for another line of a result."""

import re

_UNUSUAL = re.compile(r'[\x00-\x1f\x7f"\\]')
_ESCAPES = dict(zip('\a\b\t\n\v\f\r"\\', 'abtnvfr"\\', strict=True))


def quoted(path: str) -> str:
    """The name itself, unless it holds a control character, a quote or a backslash."""
    escaped = _UNUSUAL.sub(lambda at: "\\" + _ESCAPES.get(at[0], f"{ord(at[0]):03o}"), path)
    return path if escaped == path else f'"{escaped}"'
