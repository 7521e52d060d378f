"""Turns what is wrong with a policy file into a message that names the key and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from harness_policy.document import Table


class PolicyError(Exception):
    """A policy cannot be loaded. Nothing starts on part of one."""


def suggest(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    if close := get_close_matches(word.lower(), choices, n=1):
        return f"did you mean {close[0]!r}?"
    return f"use one of: {', '.join(choices)}"


def describe(error: ValidationError, shape: type[Table]) -> dict[tuple[str | int, ...], str]:
    """One message for each faulty key."""
    problems: dict[tuple[str | int, ...], str] = {}
    for detail in error.errors():
        location = detail["loc"]
        if "category" in location:
            # A union reports once for each branch; the branch that knows the names says most.
            location = location[: location.index("category") + 1]
            if detail["type"] != "enum" and location in problems:
                continue
        problems[location] = _message(detail, shape)
    return problems


def _message(detail: ErrorDetails, shape: type[Table]) -> str:
    key, value = "".join(map(str, detail["loc"][-1:])), detail["input"]
    match detail["type"]:
        case "extra_forbidden":
            return f"unknown key; {suggest(key, _keys_at(shape, detail['loc'][:-1]))}"
        case "missing" | "literal_error" if key == "version":
            return "this release reads version 1; write version = 1 on the first line"
        case "missing":
            return "this key is required"
        case "list_type" if isinstance(value, dict):
            return f"write [[{key}]], with double brackets"
        case "list_type":
            return f"must be a list; write [{value!r}]"
        case "too_short":
            return "the list is empty; add an entry or remove the key"
        case "string_pattern_mismatch" if {"settable", "pass_env"} & set(detail["loc"]):
            return f"{value!r} is not a variable's name; write each one in full, like 'RUST_LOG'"
        case "date_type":
            return "must be a date without quotes, like 2027-01-31"
        case "enum" | "literal_error":
            names = detail["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return f"{value!r} is not known; {suggest(str(value), names)}"
        case _:
            return detail["msg"].removeprefix("Value error, ")


def _keys_at(shape: type[Table], location: tuple[str | int, ...]) -> list[str]:
    schema = shape.model_json_schema()
    node: dict[str, Any] = schema
    for step in location:
        if isinstance(step, int):
            node = node["items"]
        else:
            node = node.get("properties", {}).get(step) or next(
                iter(node["patternProperties"].values())
            )
        if reference := node.get("$ref"):
            node = schema["$defs"][reference.rpartition("/")[2]]
    return list(node["properties"])
