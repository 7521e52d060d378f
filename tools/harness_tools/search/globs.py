"""Globs are matched here, because those that ripgrep is given override `.gitignore`."""

import re
import unicodedata

from harness_tools.errors import ToolError

_MAX_ALTERNATIVES = 100
_MAX_BRACES = 50
_MAX_EXPANDED = 10_000
_ESCAPE_OR_BRACKET = re.compile(r"(\\.)|[\[\]]", re.DOTALL)
_PLAIN_NAME = re.compile(r"[\w.*-]+", re.ASCII)


class Glob:
    """A compiled glob, relative to a folder.

    Without a slash it matches at any depth, and a leading `!` inverts it.
    """

    def __init__(self, text: str, folder: str) -> None:
        import bracex
        from wcmatch import glob

        self._inverted = text.startswith("!")
        self._skipped = 0 if folder == "." else len(folder) + 1
        if text.count("{") > _MAX_BRACES:
            raise ToolError("invalid", f"The glob has over {_MAX_BRACES} braces. Use fewer.")
        try:
            written = bracex.expand(_composed(text.removeprefix("!")), True, _MAX_ALTERNATIVES)
        except bracex.ExpansionLimitException:
            raise ToolError("invalid", "The glob has over 100 alternatives. Use fewer.") from None
        if sum(map(len, written)) > _MAX_EXPANDED:
            raise ToolError(
                "invalid", f"The glob expands to over {_MAX_EXPANDED:,} characters. Shorten it."
            )
        patterns = [form for each in written or [""] for form in _readings(_spelled_out(each))]
        if self._inverted:  # `!tests` is meant for all that is in such a folder
            patterns += [f"{pattern}/**" for pattern in patterns]
        sources, _ = glob.translate(patterns, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.CASE)
        self._expression = re.compile("|".join(sources))
        names = {pattern.rpartition("/")[2] for pattern in patterns}
        by_name = not self._inverted and all(map(_PLAIN_NAME.fullmatch, names))
        # A file type spares ripgrep the names that cannot match, and overrides no ignore rule.
        types = (f"--type-add=wanted:{re.sub(r'[*]+', '*', name)}" for name in names)
        self.ripgrep_options = [*types, "--type=wanted"] if by_name else []
        self.is_left_to_ripgrep = by_name and set(patterns) == {f"**/{name}" for name in names}
        """Those options say all that the glob does."""

    def matches(self, path: str) -> bool:
        return bool(self._expression.match(_composed(path[self._skipped :]))) != self._inverted


def _spelled_out(pattern: str) -> str:
    if not pattern or pattern.startswith("/") or ".." in pattern.split("/"):
        raise ToolError(
            "invalid", "A glob is relative to `path`, like '*.py' or 'src/**/*.{js,ts}'. Fix it."
        )
    anywhere = "" if "/" in pattern.rstrip("/") else "**/"
    return anywhere + pattern.removeprefix("./") + ("**" if pattern.endswith("/") else "")


def _readings(pattern: str) -> list[str]:
    """Brackets may be a choice of characters, or part of a name, as in `app/[id]/*.[jt]s`."""
    folders, slash, name = pattern.rpartition("/")
    in_folders = _with_plain_brackets(folders) + slash
    return list(
        dict.fromkeys([pattern, in_folders + name, in_folders + _with_plain_brackets(name)])
    )


def _with_plain_brackets(pattern: str) -> str:
    return _ESCAPE_OR_BRACKET.sub(lambda found: found[1] or f"\\{found[0]}", pattern)


def _composed(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text)
