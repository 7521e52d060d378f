"""Globs are matched here, because those that ripgrep is given override `.gitignore`."""

import re
import unicodedata

from harness_tools.errors import ToolError

_MAX_ALTERNATIVES = 100
_PLAIN_NAME = re.compile(r"[\w.*-]+", re.ASCII)


class Glob:
    """Relative to a folder. Without a slash it matches at any depth, and `!` inverts it."""

    def __init__(self, text: str, folder: str) -> None:
        import bracex
        from wcmatch import glob

        self._inverted = text.startswith("!")
        self._skipped = 0 if folder == "." else len(folder) + 1
        try:
            written = bracex.expand(_composed(text.removeprefix("!")), True, _MAX_ALTERNATIVES)
        except bracex.ExpansionLimitException:
            raise ToolError("invalid", "The glob has over 100 alternatives. Use fewer.") from None
        patterns = [_spelled_out(pattern) for pattern in written or [""]]
        sources, _ = glob.translate(patterns, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.CASE)
        self._expression = re.compile("|".join(sources))
        self._names = {pattern.rpartition("/")[2] for pattern in patterns}

    def matches(self, path: str) -> bool:
        return bool(self._expression.match(_composed(path[self._skipped :]))) != self._inverted

    @property
    def ripgrep_options(self) -> list[str]:
        """Spares ripgrep the files whose name cannot match. A type overrides no ignore rule."""
        if self._inverted or not all(map(_PLAIN_NAME.fullmatch, self._names)):
            return []
        names = (re.sub(r"\*+", "*", name) for name in self._names)
        return [*(f"--type-add=wanted:{name}" for name in names), "--type=wanted"]


def _spelled_out(pattern: str) -> str:
    if not pattern or pattern.startswith("/") or ".." in pattern.split("/"):
        raise ToolError(
            "invalid", "A glob is relative to `path`, like '*.py' or 'src/**/*.{js,ts}'. Mend it."
        )
    anywhere = "" if "/" in pattern.rstrip("/") else "**/"
    return anywhere + pattern.removeprefix("./") + "**" * pattern.endswith("/")


def _composed(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text)
