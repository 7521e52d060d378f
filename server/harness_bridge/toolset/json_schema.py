"""Validation against a JSON Schema that somebody else wrote."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from harness_bridge.base.nesting import MAX_DEPTH, is_too_deep
from harness_tools.errors import ToolError
from harness_tools.results import clip

_MAX_BYTES = 1024 * 1024


class JsonSchema:
    """A checked schema, which fetches nothing. A faulty one raises `ValueError`."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        # Imported here because most runs have no foreign schema, and start-up time counts.
        from jsonschema import Draft202012Validator, SchemaError, validators
        from referencing import Registry

        if not isinstance(schema, Mapping):
            raise ValueError("it must be a JSON object")
        if is_too_deep(dict(schema)):
            raise ValueError(f"it is nested over {MAX_DEPTH} levels deep; move parts to $defs")
        try:
            if len(text := json.dumps(dict(schema), allow_nan=False)) > _MAX_BYTES:
                raise ValueError("it is over 1 MB; leave out what is not needed")
            schema = json.loads(text)
            dialect = validators.validator_for(schema, Draft202012Validator)
            dialect.check_schema(schema)
        except (TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"it is not a JSON Schema ({error})") from None
        except SchemaError as error:
            raise ValueError(f"{error.json_path}: {error.message}") from None
        if outside := next((ref for ref in _references(schema) if not ref.startswith("#")), None):
            raise ValueError(f"it refers to {outside}, which is not fetched; put that in $defs")
        self._validator = dialect(schema, registry=Registry())
        self._schema = schema

    def check_references(self) -> None:
        """Raise `ValueError` for a `$ref` that leads nowhere, since no value could then pass."""
        from referencing import Registry, Resource
        from referencing.exceptions import Unresolvable
        from referencing.jsonschema import DRAFT202012

        def visit(resource: Resource[Any], resolver: Any) -> None:
            contents = resource.contents
            if isinstance(contents, dict) and (reference := contents.get("$ref")):
                try:
                    resolver.lookup(reference)
                except (Unresolvable, ValueError):
                    raise ValueError(f"it refers to {reference}, which it does not hold") from None
            for inner in resource.subresources():
                visit(inner, resolver.in_subresource(inner))

        root = Resource.from_contents(self._schema, DRAFT202012)
        visit(root, Registry().resolver_with_root(root))

    def require(self, value: Any, name: str) -> None:
        """Tell the model where `value` does not match, if it does not."""
        problems = [
            f"{name}{error.json_path[1:]}: {clip(error.message, 300)}"
            for error in islice(self._validator.iter_errors(value), 10)
        ]
        if problems:
            raise ToolError("invalid", f"{'; '.join(problems)}. Fix that, and call again.")


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, Mapping):
        if isinstance(reference := node.get("$ref"), str):
            yield reference
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _references(child)
