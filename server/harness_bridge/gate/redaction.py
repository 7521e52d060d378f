"""Arguments as the log may hold them: no file bodies and no credentials."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from harness_tools.results import valid_unicode
from harness_tools.text.credentials import mask_credentials, names_a_credential

_BODIES = {"content", "old", "new", "patch", "oldText", "newText", "old_string", "new_string"}
_MAX_TEXT = 500
_MAX_ITEMS = 50
_MAX_DEPTH = 5


def redact(arguments: Mapping[str, Any], depth: int = 0) -> dict[str, Any]:
    return {
        redact_text(key): _redact_field(key, value, depth)
        for key, value in islice(arguments.items(), _MAX_ITEMS)
    }


def redact_text(text: str) -> str:
    # Masked with a margin, so that the cut cannot leave half of a key that no longer matches.
    masked = mask_credentials(valid_unicode(text[: 4 * _MAX_TEXT]))
    return (
        masked if len(text) <= _MAX_TEXT else f"{masked[:_MAX_TEXT]}... [{len(text):,} characters]"
    )


def _redact_field(key: str, value: Any, depth: int) -> Any:
    if key in _BODIES:
        return f"[{len(str(value)):,} characters]"
    return "[redacted]" if names_a_credential(key) else _redact_value(value, depth + 1)


def _redact_value(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return redact_text(value)
    if not isinstance(value, dict | list):
        return value
    if depth > _MAX_DEPTH:
        return "[nested]"
    if isinstance(value, dict):
        return redact(value, depth)
    items = [
        "[redacted]" if _announces_credential(previous) else _redact_value(item, depth + 1)
        for previous, item in zip([None, *value[: _MAX_ITEMS - 1]], value, strict=False)
    ]
    return items + [f"[{len(value) - len(items):,} more]"] * (len(value) > len(items))


def _announces_credential(word: Any) -> bool:
    """As `--token` does for the word after it."""
    return (
        isinstance(word, str) and word[:1] == "-" and "=" not in word and names_a_credential(word)
    )
