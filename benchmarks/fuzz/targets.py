"""What is fuzzed, and what must hold for every input. NUL separates the parts of an input."""

import difflib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from harness_manifests import jsonc
from harness_policy.patterns import CommandPattern, HostPattern, PathPatterns, check_path_pattern
from harness_tools.errors import ToolError
from harness_tools.search.globs import Glob
from harness_tools.text.patch import apply_hunks, parse_patch
from harness_tools.workspace.ignore_rules import IgnoreRules
from tests.support.old_patterns import old_path_match

HARD_PATHS = ["a" * 120, "a/" * 60 + "a", "/".join(["a" * 30] * 10)]
KEYS = ["mcp", "bridge"]
ENTRY = {"command": ["a // b", "/* c */", 'd",}'], "on": True}


class Target(NamedTuple):
    check: Callable[[str], None]
    seeds: list[str]
    words: list[str]
    stretch: int
    """To how many bytes a piece of the input is repeated."""


def patched(patch, text):
    return [
        apply_hunks("f", text, file.hunks, may_show=lambda _: True)[0]
        for file in parse_patch(patch)
    ]


def any_patch(source):
    """Any text is applied, or refused with `ToolError`."""
    patch, _, text = source.partition("\0")
    with suppress(ToolError):
        patched(patch, text)


def true_patch(source):
    """The diff of two texts turns the first into the second."""
    old, _, new = source.replace("\r", "").partition("\0")
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    if len(before) * len(after) > 1_000_000 or old == new:  # difflib is quadratic
        return
    lines = difflib.unified_diff(before, after, "a/f", "b/f")
    ended = (
        line if line[-1] == "\n" else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
    assert patched("diff --git a/f b/f\n" + "".join(ended), old) == [new]


def policy_pattern(source):
    """A pattern is refused with `ValueError`, or matches. A short one matches as it used to."""
    pattern, _, path = source.partition("\0")
    path = "/".join(name for name in path[:4096].split("/") if name not in ("", ".")) or "a"
    for generous in (False, True):
        if command := accepted(CommandPattern, pattern, generous=generous):
            command.match(path.split("/"))
            command.match(HARD_PATHS)
    if host := accepted(HostPattern, pattern):
        host.match("a.example")
    try:
        check_path_pattern(pattern)
    except ValueError:
        return
    exact, generous = (PathPatterns([pattern], anchored=True, generous=g) for g in (False, True))
    for hard in HARD_PATHS:
        generous.match(hard)
    matches = exact.match(path)
    if pattern.count("*") < 5 and len(path) < 30 and path.isascii() and pattern.isascii():
        assert matches == old_path_match([pattern], path, anchored=True, generous=False)


def accepted(kind, *arguments, **options):
    try:
        return kind(*arguments, **options)
    except ValueError:
        return None


def gitignore(source):
    """Any bytes are rules, and a last line overrules the others."""
    text, _, path = source.partition("\0")
    rules = IgnoreRules(text.encode())
    for hard in [path[:4096], *HARD_PATHS]:
        rules.ignores(hard)
    if len(text) < 1000:
        assert IgnoreRules(f"{text}\n!a*".encode()).ignores("a") is False


def search_glob(source):
    """A glob is refused with `ToolError`, or matches, and then its inverse does not."""
    text, _, path = source.partition("\0")
    text = text[:999].lstrip("!")
    with suppress(ToolError):
        glob, inverse = Glob(text, "."), Glob(f"!{text}", ".")
        for name in [path[:255], *HARD_PATHS]:
            assert not (glob.matches(name) and inverse.matches(name))


def jsonc_edit(text):
    """A text is refused with `ValueError`, or the value reads back and the rest is unchanged."""
    try:
        before, held = jsonc.loads(text), jsonc.get(text, KEYS)
    except ValueError:
        with suppress(ValueError, RecursionError):  # what is plain JSON must not be refused
            plain = json.loads(text)
            assert not (isinstance(plain, dict) and "mcp" not in plain and text.count("[") < 50)
        return
    commented = f"/*{text.replace('*/', '* /')} */{text.removeprefix(chr(0xFEFF))}"
    assert written(jsonc.loads(commented)) == written(before)
    for value in (ENTRY, None):
        try:
            changed = jsonc.put(text, KEYS, value)
        except ValueError as error:
            assert "twice" in str(error)  # noqa: PT017
            return
        assert written(jsonc.get(changed, KEYS)) == written(value)
        assert others(changed) == others(text)
        if "bridge" not in before.get("mcp", {}):
            rest = iter(changed)
            assert all(character in rest for character in text)
    if held is None or isinstance(held, list):
        longer = jsonc.append(text, KEYS, "rule")
        assert written(jsonc.get(longer, KEYS)) == written(["rule", *(held or [])])
        shorter = jsonc.discard(longer, KEYS, "rule")
        assert written(jsonc.get(shorter, KEYS) or []) == written(held or [])
        assert others(longer) == others(shorter) == others(text)


def written(value):
    """As text, where 1 is not true, and NaN equals itself."""
    return json.dumps(value, sort_keys=True)


def others(text):
    document = jsonc.loads(text)
    beside = {key: value for key, value in document.pop("mcp", {}).items() if key != "bridge"}
    return written([document, beside])


WILDCARDS = ["*", "**/", "/**", "?", "[!a]", "[a-c]", "[[:alpha:]]", "\\", "{a,b}", "{1..9}", "\0"]
PATTERNS = ["*a*a*b\0aab", "**/a/**/[!x]*.c\0a/b/c.c", "git * ...\0git/log", "*.{c,h}\0a.c"]
TARGETS = {
    "any-patch": Target(
        any_patch,
        [
            "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n\\ No newline at end of file\n\0a\nb\n",
            "*** Begin Patch\n*** Update File: f\n@@ def f\n-b\n+c\n*** End Patch\0def f():\nb\n",
            "*** Begin Patch\n*** Add File: g\n+a\n*** Delete File: h\n*** End Patch\n",
            'diff --git "a/\\303" "b/\\303"\nold mode 100644\nnew mode 100755\n',
            "diff --git a/f b/g\nrename from f\nrename to g\n@@\n-a\n+b\n\0a \r\n",
        ],
        ["@@", "\n@@ -1 +1 @@\n", "*** End of File\n", "*** Move to: g\n", "/dev/null", "\n\\ "],
        100_000,
    ),
    "true-patch": Target(
        true_patch, ["a\nb\nc\n\0a\nx\nc"], ["\n-- ", "\n++ ", "\n@@", "\n\\ ", "\n\n"], 100_000
    ),
    "policy-pattern": Target(policy_pattern, PATTERNS, WILDCARDS, 4_000),
    "gitignore": Target(gitignore, [*PATTERNS, "a/\n!/b\\ \r\n#c\0a/"], WILDCARDS, 4_000),
    "search-glob": Target(search_glob, PATTERNS, WILDCARDS, 100),
    "jsonc": Target(
        jsonc_edit,
        [
            '\ufeff{ // top\r\n\t"a": [1, "x\\"",], /* why */\r\n}',
            '{"mcp": {"x": null, // a\n "bridge": ["y"]}, "b": {}}',
            '{"mcp": {"bridge": 1, "b": 2}, "c": {"bridge": 3}}',
            "// only a comment",
        ],
        [
            '"mcp":',
            '"bridge":',
            '"bridge":1,',
            '"mcp":{},',
            "/*",
            "*/",
            "//",
            "\xa0",
            "NaN",
            "null",
        ],
        100_000,
    ),
}
