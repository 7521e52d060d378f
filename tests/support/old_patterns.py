"""The matchers of the first release, which backtrack. Stored policies rely on their answers."""

import re
import warnings

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern


def old_path_match(patterns, path, *, anchored, generous):
    flags = re.DOTALL | (re.IGNORECASE if generous else 0)
    with warnings.catch_warnings(action="ignore"):
        compiled = [(re.compile(_source(p, anchored), flags), p[0] != "!") for p in patterns]
    for expression, includes in reversed(compiled):
        if expression.pattern == "." if path == "." else expression.match(path):
            return includes
    return False


def _source(pattern, anchored):
    body = pattern.removeprefix("!").replace("\\", "/")
    parts = [part for part in body.rstrip().split("/") if part not in ("", ".")]
    if not parts:
        return "."
    if not (anchored or body.startswith(("/", "./")) or len(parts) > 1):
        parts.insert(0, "**")
    source, _ = GitIgnoreBasicPattern.pattern_to_regex("/" + "/".join(parts).rstrip())
    source = re.sub(r"(?:\(\?:/\|\$\)|/\?\$)$", r"(?:/|\\Z)", source)
    return ".*/" if source == "/" else source


def old_word_match(pattern, word):
    pieces = (re.escape(piece).replace(r"\\", r"[\\/]") for piece in pattern.split("*"))
    return bool(re.fullmatch(".*".join(pieces), word, re.DOTALL))
