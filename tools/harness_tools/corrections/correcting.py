"""Rewrites arguments to fit a tool's schema. What is not plain is left for validation to refuse."""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import FiniteFloat, TypeAdapter
from pydantic_core import from_json

from harness_tools.corrections.synonyms import CONTENT, VALUES, has_no_effect, our_name, our_value

Schema = Mapping[str, Any]

# Past these, a call is refused anyway, and correcting it would only hold up the event loop.
_MAX_JSON = 32 * 1024 * 1024
_MAX_NAMES = 50
_MAX_ITEMS = 10_000
_MAX_COMMAND = 10_000

_SCALARS = {"integer": int, "number": FiniteFloat, "boolean": bool}
_BEGINS_AS_JSON = re.compile(r"""\s*\[\s*["'{]""")
# Words that a shell only unquotes: nothing to expand, redirect or chain, and no variable to set.
_PLAIN_COMMAND = re.compile(r"""(?!\s*\w+=)(?:[\w@%+=:,./ -]|(?<=\w)[~^]|'[^']*'|"[^"$`\\]*")+""")


def with_declared_types(arguments: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """Text as the list, object, number or flag that it spells. Safe for anybody's schema."""
    declared = schema.get("properties", {})
    return {
        name: _parsed(value, its.get("type"))
        if isinstance(value, str) and isinstance(its := declared.get(name), dict)
        else value
        for name, value in arguments.items()
    }


def corrected(tool: str, arguments: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """The call that was meant, for one of our own tools."""
    call = _object(tool, arguments, schema)
    return _with_edits(tool, call, schema) if tool == "fs_edit" else call


def _object(tool: str, given: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    if len(given) > _MAX_NAMES:
        return dict(given)
    declared, required = schema["properties"], schema.get("required", ())
    result: dict[str, Any] = {}
    # Our own names come first, so that a synonym can never displace one.
    for name, sent in sorted(given.items(), key=lambda item: item[0] not in declared):
        ours = name if name in declared else our_name(tool, name, declared)
        if (sent is None and ours not in required) or (not ours and has_no_effect(tool, name)):
            continue
        with suppress(ValueError):
            if ours:
                value = sent if name == ours else our_value(name, sent)
                value = _value(tool, ours, value, declared[ours])
                is_unset = value is None and ours not in required
                if is_unset or result.setdefault(ours, value) == value:
                    continue
        result[name] = sent
    return result


def _value(tool: str, name: str, value: Any, schema: Schema) -> Any:
    kind = schema.get("type")
    value = _parsed(value, kind)
    if kind == "array" and value is not None:
        return _list(tool, name, value, schema["items"])
    if kind == "object" and isinstance(value, dict) and len(value) <= _MAX_ITEMS:
        if "properties" in schema:
            return _object(tool, value, schema)
        if isinstance(each := schema.get("additionalProperties"), dict):
            return {key: _value(tool, name, item, each) for key, item in value.items()}
    if isinstance(value, str) and VALUES.get(value) in schema.get("enum", ()):
        return VALUES[value]
    is_spelled_out = kind == "string" and type(value) is int and name not in CONTENT
    return str(value) if is_spelled_out else value


def _list(tool: str, name: str, value: Any, each: Schema) -> Any:
    if isinstance(value, list):
        if len(value) > _MAX_ITEMS:
            return value
        return [_value(tool, name, item, each) for item in value]
    if isinstance(value, str) and name == "argv":
        is_plain = len(value) <= _MAX_COMMAND and _PLAIN_COMMAND.fullmatch(value)
        return shlex.split(value) if is_plain else value
    item = _value(tool, name, value, each)
    if each.get("type") == "object":
        return [item] if isinstance(item, dict) else value
    return [item] if isinstance(item, str) and not _BEGINS_AS_JSON.match(item) else value


def _parsed(value: Any, kind: object) -> Any:
    with suppress(ValueError):
        if kind in ("integer", "number", "boolean") and isinstance(value, str | int | float):
            return _scalar(str(kind)).validate_python(value)
        if kind in ("array", "object") and isinstance(value, str) and len(value) <= _MAX_JSON:
            parsed = from_json(value.encode(), allow_inf_nan=False)
            return parsed if isinstance(parsed, list if kind == "array" else dict) else value
    return value


@cache
def _scalar(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_SCALARS[kind])


def _with_edits(tool: str, call: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Other tools take one edit without a list, or one path for a list of edits."""
    each = schema["properties"]["edits"]["items"]
    beside = _object(tool, {name: call[name] for name in call if name != "edits"}, each)
    if "edits" not in call:
        return {"edits": [beside]} if beside else call
    edits = call["edits"]
    if list(beside) != ["path"] or not isinstance(edits, list) or len(edits) > _MAX_ITEMS:
        return call
    path = beside["path"]
    agree = all(isinstance(edit, dict) and edit.get("path", path) == path for edit in edits)
    return {"edits": [beside | edit for edit in edits]} if agree else call
