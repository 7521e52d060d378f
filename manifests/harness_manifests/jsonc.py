"""Reads JSON with comments, and changes one value in it without moving any other byte."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

# A string or comment that is never closed takes the rest, or each quote in it would be tried too.
_STRING = r'"(?>(?:[^"\\]++|\\[\s\S])*)"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/|\A\ufeff)|/\*.*", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[}}\]])")
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class _Item:
    """A member of an object or an element of an array. `end` is just past its value."""

    key: str | None
    value: Any
    start: int
    value_start: int
    end: int


def loads(text: str) -> dict[str, Any]:
    """Parse a JSON object. Empty text is an empty object, and all else is a `ValueError`."""
    plain = _plain(text)
    try:
        document = json.loads(plain.rstrip() or plain + "{}")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    return document


def get(text: str, keys: Sequence[str]) -> Any:
    """The value under `keys`, or None if there is none."""
    value: Any = loads(text)
    for key in keys:
        if not isinstance(value, dict):
            raise ValueError(f"what should hold {key} is not a JSON object")
        if key not in value:
            return None
        value = value[key]
    return value


def put(text: str, keys: Sequence[str], value: Any) -> str:
    """Set a value, or remove it if it is None, along with the objects that this leaves empty."""
    if get(text, keys) == value:
        return text
    if not _plain(text).strip():
        text += "\n{}\n" if text.strip() else "{}\n"
    opening, found, rest = _descend(text, keys)
    if found is None:
        for key in reversed(rest[1:]):
            value = {key: value}
        return _insert(text, opening, f"{json.dumps(rest[0])}: {json.dumps(value, indent=2)}")
    if value is None:
        return _prune(_remove(text, opening, found), keys[:-1])
    written = json.dumps(value, indent=2).replace("\n", _newline(text) + _indent(text, found.start))
    return text[: found.value_start] + written + text[found.end :]


def append(text: str, keys: Sequence[str], element: Any) -> str:
    """Add an element to an array, which is made if it is missing. It goes in first."""
    if get(text, keys) is None:
        return put(text, keys, [element])
    return _insert(text, _start_of(text, keys), json.dumps(element))


def discard(text: str, keys: Sequence[str], element: Any) -> str:
    """Remove an element that the array holds, along with whatever this leaves empty."""
    opening = _start_of(text, keys)
    found = next(item for item in _items(text, opening)[0] if item.value == element)
    return _prune(_remove(text, opening, found), keys)


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda m: re.sub(r"[^\t\r\n]", " ", m[1]) if m[1] else m[0], text)


def _plain(text: str) -> str:
    """Strict JSON of the same length, so that its offsets are those of `text`."""
    return _blank(_TRAILING_COMMA, _blank(_COMMENT, text))


def _items(text: str, opening: int) -> tuple[list[_Item], int]:
    """What is in the object or array that opens at this offset, and where that closes."""
    plain, items = _plain(text), []

    def past_gap(offset: int) -> int:
        gap = _GAP.match(plain, offset)
        return gap.end() if gap else offset

    start = past_gap(opening + 1)
    while plain[start] not in "}]":
        key, end = _DECODER.raw_decode(plain, start) if plain[opening] == "{" else (None, start)
        value, value_end = _DECODER.raw_decode(plain, past_gap(end))
        items.append(_Item(key, value, start, past_gap(end), value_end))
        start = past_gap(value_end)
    return items, start


def _descend(text: str, keys: Sequence[str]) -> tuple[int, _Item | None, Sequence[str]]:
    """Follow `keys` as far as they exist: the last object, the last key's item, the keys left."""
    opening = _plain(text).index("{")
    while True:
        named = [item for item in _items(text, opening)[0] if item.key == keys[0]]
        found = named[0] if named else None
        if len(named) > 1:  # to remove the one that counts would bring the other into force
            raise ValueError(f"it has the key {keys[0]} twice")
        if found is None or len(keys) == 1:
            return opening, found, keys
        opening, keys = found.value_start, keys[1:]


def _start_of(text: str, keys: Sequence[str]) -> int:
    found = _descend(text, keys)[1] if keys else None
    return found.value_start if found else _plain(text).index("{")


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _indent(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _insert(text: str, opening: int, written: str) -> str:
    """A new item goes first, which leaves the others, their commas and their comments alone."""
    items, closing = _items(text, opening)
    outer = _newline(text) + _indent(text, opening)
    inner = outer + "  "
    if items and "\n" in text[opening : items[0].start]:
        inner = _newline(text) + _indent(text, items[0].start)
    after = "," if items else outer if closing == opening + 1 else ""
    return text[: opening + 1] + f"\n{written}".replace("\n", inner) + after + text[opening + 1 :]


def _remove(text: str, opening: int, item: _Item) -> str:
    uncommented = _blank(_COMMENT, text)
    start = len(text[: item.start].rstrip())
    if uncommented[start - 1] != text[start - 1]:  # a comment before it needs its line ending
        start = item.start
    head, tail = text[:start], text[item.end :]
    if following := re.match(r"\s*,", uncommented[item.end :]):
        return head + tail[: following.end() - 1] + tail[following.end() :]
    if (comma := uncommented.rfind(",", opening, item.start)) >= 0:
        head = head[:comma] + head[comma + 1 :]
    return head + tail


def _prune(text: str, keys: Sequence[str]) -> str:
    if not keys:
        return "" if "".join(text.split()) == "{}" else text
    opening = _start_of(text, keys)
    is_empty = not text[opening + 1 : _items(text, opening)[1]].strip()
    return put(text, keys, None) if is_empty else text
