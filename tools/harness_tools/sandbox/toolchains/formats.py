"""Writes a settings file again with only the values that a function lets through.

Nothing else is carried over, so a token in a comment stays behind too. A file that is not in its
format raises `ValueError`, whose text may name the line. It may also quote the file, and must not
be shown.
"""

import io
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

Choose = Callable[[str, str], str | None]
"""Given a key with dots between its levels and a value, returns the value to write, if any."""


@dataclass(frozen=True)
class Format:
    """One syntax of settings files."""

    name: str
    rewrite: Callable[[bytes, Choose], bytes]
    empty: bytes = b""
    """A file with no settings."""


def _text(data: bytes) -> str:
    if b"\0" in data:
        raise ValueError("binary, or UTF-16")
    return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", "surrogateescape"))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _lines(pattern: str, comments: str, written: str) -> Callable[[bytes, Choose], bytes]:
    """A format with one setting on each line, whose key and value are the pattern's groups."""

    def rewrite(data: bytes, choose: Choose) -> bytes:
        kept = []
        for number, line in enumerate(map(str.strip, _text(data).split("\n")), 1):
            if not line or line[0] in comments:
                continue
            if not (found := re.fullmatch(pattern, line)):
                raise ValueError(f"line {number}")
            key = found["key"].strip().strip('"')
            # A word by itself turns a switch on. Anything else by itself may be a pasted token.
            alone = "true" if re.fullmatch(r"[a-z-]+", key) else ""
            value = alone if found["value"] is None else found["value"].strip()
            quote = value[0] if len(value) > 1 and value[0] == value[-1] in "\"'" else ""
            if (chosen := choose(key, value.strip(quote))) is not None:
                kept.append(written.format(key=key, value=f"{quote}{chosen}{quote}"))
        return _bytes("".join(kept))

    return rewrite


def _properties(data: bytes, choose: Choose) -> bytes:
    kept = []
    for line in _joined_lines(_text(data)):
        key, *rest = re.split(r"\s*+[=:]\s*|\s+", line, maxsplit=1)
        # Java escapes these when it saves a URL, and takes them either way.
        value = re.sub(r"\\(.)", lambda c: c[1] if c[1] in ":=#!@/" else c[0], "".join(rest))
        if (chosen := choose(key, value)) is not None:
            kept.append(f"{key}={chosen}\n")
    return _bytes("".join(kept))


def _joined_lines(text: str) -> Iterator[str]:
    parts: list[str] = []
    for line in map(str.lstrip, f"{text}\n".split("\n")):
        if not parts and line[:1] in "#!":
            continue
        if (len(line) - len(line.rstrip("\\"))) % 2:
            parts.append(line[:-1])
        else:
            yield "".join([*parts, line])
            parts = []


def _ini(data: bytes, choose: Choose) -> bytes:
    import configparser

    # No section has this name, so that [DEFAULT] is gone through like any other.
    parser = configparser.RawConfigParser(default_section="\n")
    try:
        parser.read_string(_text(data))
    except (configparser.Error, AttributeError) as error:
        raise ValueError(str(error)) from error
    for section in parser.sections():
        for key, value in parser.items(section):
            chosen = choose(f"{section}.{key.replace('_', '-')}", value)
            if chosen is None:
                parser.remove_option(section, key)
            else:
                parser.set(section, key, chosen)
    parser.write(written := io.StringIO())
    return _bytes(written.getvalue())


def _toml(data: bytes, choose: Choose) -> bytes:
    import tomlkit

    return _bytes(tomlkit.dumps(_pruned(tomllib.loads(_text(data)), "", choose) or {}))


def _yaml(data: bytes, choose: Choose) -> bytes:
    import yaml

    try:
        for event in yaml.parse(data):
            # With aliases, a small file can stand for one of any size.
            if isinstance(event, yaml.AliasEvent):
                raise ValueError(str(event.start_mark))
        document = yaml.safe_load(data) or {}
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error
    if not isinstance(document, dict):
        raise ValueError("not a mapping")
    kept = _pruned(document, "", choose) or {}
    return _bytes(yaml.safe_dump(kept, sort_keys=False))


def _pruned(node: Any, key: str, choose: Choose) -> Any:
    """What is left of a value, a list or a table. None if that is nothing."""
    if isinstance(node, dict) and node:
        prefix = f"{key}." if key else ""
        table = {name: _pruned(v, f"{prefix}{name}", choose) for name, v in node.items()}
        return {name: value for name, value in table.items() if value is not None} or None
    if isinstance(node, list) and node:
        items = [_pruned(item, key, choose) for item in node]
        return [item for item in items if item is not None] or None
    if isinstance(node, str):
        return choose(key, node)
    return node if key and node is not None and choose(key, str(node)) == str(node) else None


def _maven_xml(data: bytes, choose: Choose) -> bytes:
    from xml.etree import ElementTree

    def copy(source: "Element", key: str, into: "Element") -> None:
        for child in source:
            name = child.tag.rpartition("}")[2]
            made = ElementTree.Element(name)
            if len(child):
                copy(child, f"{key}{name}.", made)
            elif text := (child.text or "").strip():
                made.text = choose(key + name, text)
            if len(made) or made.text:
                into.append(made)

    try:
        copy(ElementTree.fromstring(data.strip()), "", settings := ElementTree.Element("settings"))
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(str(error)) from error
    return _bytes(ElementTree.tostring(settings, encoding="unicode"))


NPMRC = Format(
    "npmrc",
    _lines(
        r"""(?P<key>[^=\[;#]++(?:\[\]\s*+)?)"""
        r"""(?:=\s*+(?P<value>"[^"]*"|'[^']*'|(?>(?:\\.|[^;#])*)"""
        # What looks like a comment may be the rest of a login, whose start would pass for a host.
        r"""(?:(?<=\S)[;#][^\s@]*+@\S*+)?))?\s*+(?:[;#].*)?""",
        "#;",
        "{key}={value}\n",
    ),
)
YARNRC = Format(
    "yarnrc",
    _lines(
        r'(?P<key>"[^"]*"|[^\s"]++):?\s++(?P<value>"(?>(?:\\.|[^"])*)"|[^\s"]++)\s*+(?:#.*)?',
        "#",
        '"{key}" {value}\n',
    ),
)
ASSIGNMENTS = Format("NAME=value", _lines(r"(?P<key>\w+)=(?P<value>.*)", "#", "{key}={value}\n"))
PROPERTIES = Format("Java properties", _properties)
INI = Format("INI", _ini)
TOML = Format("TOML", _toml)
YAML = Format("YAML without aliases", _yaml)
MAVEN_XML = Format("XML", _maven_xml, b"<settings/>")
