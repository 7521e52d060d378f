"""JSON Schemas in the plain form that survives every harness."""

from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema


class _Plain(GenerateJsonSchema):
    """One type a field, optional by omission, and no titles."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return {k: v for k, v in super().model_schema(schema).items() if k != "title"}


def drop_description(schema: dict[str, Any]) -> None:
    """Keep a model's docstring out of its schema, when given as its `json_schema_extra`."""
    schema.pop("description", None)


@cache
def plain_schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_Plain)
    definitions = schema.get("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(reference := node.get("$ref"), str):
            node = definitions[reference.rpartition("/")[2]] | node
        return {key: inline(value) for key, value in node.items() if key not in ("$ref", "$defs")}

    try:
        plain: dict[str, Any] = inline(schema)
    except RecursionError:  # a type that contains itself needs its references
        return schema
    return plain
