"""Shows a model the valid call that is nearest to its faulty one. Nothing here is ever run.

What the model has to fill in stands in angle brackets, which is not JSON: sent as it is, it cannot
end up in a file.
"""

import json
from collections.abc import Mapping
from difflib import get_close_matches
from itertools import islice
from typing import Any

from harness_tools.corrections.synonyms import CONTENT

_MAX_NAMES = 20
_MAX_ITEMS = 8
_MAX_TEXT = 200
_TYPES = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}
_IN_WORDS = {"string": "text", "boolean": "true or false"}


def nearest_call(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> str:
    declared, required = schema["properties"], schema.get("required", ())
    call = {name: arguments[name] for name in declared if name in arguments}
    unknown = []
    for name in islice((name for name in arguments if name not in declared), _MAX_NAMES):
        free = [ours for ours in declared if ours not in call]
        if close := get_close_matches(name[:100].lower(), free, n=1, cutoff=0.7):
            call[close[0]] = arguments[name]
        else:
            unknown.append(name)
    missing = [name for name in required if name not in call]
    if len(missing) == len(unknown) == 1:
        call[missing[0]] = arguments[unknown[0]]
    shown = (
        f'"{name}": {_shown(name, call.get(name), its)}'
        for name, its in declared.items()
        if name in call or name in required
    )
    return f"{{{', '.join(shown)}}}"


def _shown(name: str, value: Any, schema: Mapping[str, Any]) -> str:
    kind = str(schema.get("type", "value"))
    if "properties" in schema:
        return nearest_call(value if isinstance(value, dict) else {}, schema)
    if kind == "array":
        items = value if isinstance(value, list) and value else [None]
        shown = [_shown(name, item, schema["items"]) for item in items[:_MAX_ITEMS]]
        return f"[{', '.join(shown)}{', <the rest>' if len(items) > _MAX_ITEMS else ''}]"
    if "enum" in schema and value not in schema["enum"]:
        return f"<{' or '.join(map(json.dumps, schema['enum']))}>"
    if kind == "object" and isinstance(value, dict):
        return f"<your {name}, as an object>"
    if type(value) not in _TYPES.get(kind, ()):
        return f"<{_IN_WORDS.get(kind, kind)}>"
    return _text(name, value, schema) if kind == "string" else _number(value, schema)


def _text(name: str, text: str, schema: Mapping[str, Any]) -> str:
    if len(text) < schema.get("minLength", 0):
        return "<text, not empty>"
    if len(text) > schema.get("maxLength", len(text)):
        return "<shorter text>"
    if name in CONTENT or len(text) > _MAX_TEXT:
        return "<your text>"
    return json.dumps(text, ensure_ascii=False)


def _number(number: float, schema: Mapping[str, Any]) -> str:
    if "exclusiveMinimum" in schema and not number > schema["exclusiveMinimum"]:
        return f"<a number over {schema['exclusiveMinimum']}>"
    return json.dumps(
        min(max(number, schema.get("minimum", number)), schema.get("maximum", number))
    )
