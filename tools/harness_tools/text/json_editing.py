"""Changes one member of a JSON object or array, and keeps every other character of the text."""

import json
import re
from dataclasses import dataclass, replace

_SPACE = re.compile(r"[ \t\r\n]*")
_MARGIN = re.compile(r"(?:\r\n|\r|\n)[ \t]*\Z")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True, slots=True)
class Member:
    """An item of an array, or a key with its value, cut into the pieces of its text."""

    lead: str
    """The space before it."""
    label: str
    """The key as it is written, with the colon and the space around that. Empty in an array."""
    value: str
    trail: str = ""
    """The space before the comma that follows."""

    @property
    def key(self) -> str:
        return str(_DECODER.raw_decode(self.label)[0])


@dataclass(frozen=True, slots=True)
class Style:
    """How a text lays out its JSON, so that new parts can look like the old."""

    indent: str
    colon: str
    comma: str
    """Between members on one line."""
    is_ascii: bool
    """Other characters are written as escapes."""

    def scalar(self, value: object) -> str:
        return json.dumps(value, ensure_ascii=self.is_ascii)

    def write(self, value: object, lead: str) -> str:
        """A value's text, for a member that has the space `lead` before it."""
        margin = _margin(lead)
        text = json.dumps(
            value,
            ensure_ascii=self.is_ascii,
            indent=self.indent if margin else None,
            separators=("," if margin else self.comma, self.colon),
        )
        return text.replace("\n", margin)


class Container:
    """An object or an array in valid JSON. As a string, it is the text from which it was made."""

    def __init__(self, text: str) -> None:
        at = _past_space(text, 0) + 1
        self._opening, self.members = text[:at], list[Member]()
        while text[start := _past_space(text, at)] not in "]}":
            value_start = start
            if self._opening[-1] == "{":
                colon = _past_space(text, _DECODER.raw_decode(text, start)[1])
                value_start = _past_space(text, colon + 1)
            end = _DECODER.raw_decode(text, value_start)[1]
            member = Member(text[at:start], text[start:value_start], text[value_start:end])
            if text[comma := _past_space(text, end)] == ",":
                member, end = replace(member, trail=text[end:comma]), comma + 1
            self.members.append(member)
            at = end
        self._closing = text[at:]

    def __str__(self) -> str:
        members = ",".join(f"{m.lead}{m.label}{m.value}{m.trail}" for m in self.members)
        return f"{self._opening}{members}{self._closing}"

    @property
    def last_space(self) -> str:
        """The space before the closing bracket."""
        return self._closing[: _past_space(self._closing, 0)]

    def style(self, *, is_ascii: bool) -> Style:
        """The layout of an object that has members."""
        first, last = self.members[0], self.members[-1]
        inner, outer = _margin(first.lead), _margin(self.last_space)
        colon = first.label[first.label.rindex('"') + 1 :]
        comma = "," + (colon.partition(":")[2] if _margin(last.lead) else last.lead)
        return Style(inner.removeprefix(outer).lstrip("\r\n"), colon, comma, is_ascii)

    def index(self, key: str) -> int | None:
        """Where a key is. Of two that are equal, the last counts, as it does for any reader."""
        found = [index for index, member in enumerate(self.members) if member.key == key]
        return found[-1] if found else None

    def __getitem__(self, key: str) -> Member:
        if (index := self.index(key)) is None:
            raise KeyError(key)
        return self.members[index]

    def put(self, index: int, value: str) -> None:
        self.members[index] = replace(self.members[index], value=value)

    def set(self, key: str, value: str, style: Style) -> None:
        """Give a key the text `value`. A new key goes where it would be sorted."""
        if (index := self.index(key)) is not None:
            self.put(index, value)
        else:
            later = (index for index, member in enumerate(self.members) if member.key > key)
            self.insert(next(later, len(self.members)), value, style, key)

    def insert(self, index: int, value: str, style: Style, key: str | None = None) -> None:
        """Add a member to a container that has some, with the space that they have."""
        first = self.members[0].lead
        between = first if _margin(first) else style.comma[1:]
        between = self.members[-1].lead if len(self.members) > 1 else between
        if index == 0:
            self.members[0] = replace(self.members[0], lead=between)
        label = "" if key is None else style.scalar(key) + style.colon
        self.members.insert(index, Member(between if index else first, label, value))

    def remove(self, index: int) -> None:
        gone = self.members.pop(index)
        if not self.members:
            self._closing = self._closing.lstrip()
        elif index == 0:
            self.members[0] = replace(self.members[0], lead=gone.lead)

    def discard(self, key: str) -> None:
        while (index := self.index(key)) is not None:
            self.remove(index)


def _past_space(text: str, at: int) -> int:
    found = _SPACE.match(text, at)
    return found.end() if found else at


def _margin(space: str) -> str:
    """The last line break in some space, with the indentation after it. Empty if there is none."""
    found = _MARGIN.search(space)
    return found[0] if found else ""
