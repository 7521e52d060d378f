"""The block between two `---` lines with which a skill, a rule or a slash command begins."""

import re
from typing import Any

from harness_tools.project.package import parse_table

_BLOCK = re.compile(r"\n*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"^([\w-]+):[ \t]*(.*)((?:\n(?:[ \t#-].*)?$)*)", re.MULTILINE)
_ITEM = re.compile(r"^[ \t]*-[ \t]+(.*)", re.MULTILINE)


def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """The block's entries, and the text after it. Any kind of line end becomes a line feed."""
    text = re.sub(r"\r\n?", "\n", text)
    block = _BLOCK.match(text)
    if not block:
        return {}, text
    entries = _yaml(block[1]) or _entry_by_entry(block[1])
    if not entries and block[1].strip():
        return {}, text  # two horizontal rules, with prose between them
    return entries, text[block.end() :]


def one_line(entries: dict[str, Any], key: str) -> str:
    """The text of an entry. Empty if there is none, or it is no text."""
    value = entries.get(key)
    return " ".join(value.split()) if isinstance(value, str) else ""


def _yaml(text: str) -> dict[str, Any]:
    try:
        return parse_table(text, "yaml")
    except ValueError:
        return {}


def _entry_by_entry(block: str) -> dict[str, Any]:
    """Harnesses forgive what YAML does not: a colon in a description, or an unquoted `*.py`."""
    entries: dict[str, Any] = {}
    for entry in _ENTRY.finditer(block):
        entries |= _yaml(entry[0]) or {entry[1]: entry[2] or _ITEM.findall(entry[3])}
    return entries
