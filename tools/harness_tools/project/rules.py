"""When a file in a folder of rules applies, as its front matter says."""

import re
from typing import Any, Literal

from harness_policy.patterns import PathPatterns
from harness_tools.project.front_matter import one_line, split_front_matter
from harness_tools.project.package import strings

_MAX_PATTERNS = 200
_BETWEEN_COMMAS = re.compile(r"(?:\{[^{}]*\}|[^,;\n])+")
# An unquoted `*.py` is no YAML, so what YAML would have taken off may still be there.
_COMMENT = re.compile(r"(?<!\S)#[ \t].*")
_AROUND_A_PATTERN = " \t\xa0\"'\u201c\u201d\u201e\u2018\u2019"
_TRUE, _FALSE, _NULL = ("true", "yes", "on"), ("false", "no", "off"), ("null", "~")


def condition(entries: dict[str, Any]) -> PathPatterns | Literal["always", "on request"]:
    """Claude Code names `paths`. Cursor names `globs`, or only describes the rule to the model.

    Raises `ValueError` for patterns that cannot be used.
    """
    always = one_line(entries, "alwaysApply").lower()
    if always in _TRUE:
        return "always"
    if patterns := _patterns(entries.get("paths") or entries.get("globs")):
        return PathPatterns(patterns, anchored=False, generous=False)
    return "on request" if always in _FALSE else "always"


def without_condition(text: str) -> str:
    """A rule without its front matter. In any other file, what looks like that may be content."""
    entries, rest = split_front_matter(text)
    return rest.strip() if entries.keys() & {"paths", "globs", "alwaysApply"} else text


def _patterns(value: object) -> list[str]:
    """From a list or one text, with commas between the patterns and braces in them."""
    import bracex

    text = value if isinstance(value, str) else "\n".join(strings(value))
    text = _COMMENT.sub("", text).strip()
    if text.lower() in _NULL:
        return []
    if re.fullmatch(r"\[[^\]]*\]", text):  # a list that YAML did not take
        text = text[1:-1]
    written = [piece.strip(_AROUND_A_PATTERN) for piece in _BETWEEN_COMMAS.findall(text)]
    too_many = ValueError(f"there are over {_MAX_PATTERNS} patterns")
    if text.count("{") > _MAX_PATTERNS:
        raise too_many
    patterns: list[str] = []
    for pattern in filter(None, written):
        try:
            patterns += bracex.expand(pattern, True, _MAX_PATTERNS)
        except (bracex.ExpansionLimitException, RecursionError):
            raise too_many from None
        if len(patterns) > _MAX_PATTERNS:
            raise too_many
    return patterns
