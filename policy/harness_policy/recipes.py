"""The shape of a recipe file. It has no key by which anything could be allowed."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from harness_policy.actions import Category, Verdict
from harness_policy.document import Document, Flag, PathText, RuleTable, Table
from harness_policy.files import compile_rules, parse
from harness_policy.policy import Layer
from harness_policy.rules import Rule

MAX_INSTRUCTION_BYTES = 64 * 1024

# Named by what stays open, so that a category of a later release is closed too.
_READING = (Category.READ, Category.OUTSIDE, Category.NETWORK)


def _instructions(text: str) -> str:
    if len(text.encode()) > MAX_INSTRUCTION_BYTES:
        raise ValueError("they are over 64 kB; put the rest in a file in the root, and name that")
    return text.strip()


def _checks(value: object) -> object:
    if not (isinstance(value, bool) or value == "if-any"):
        raise ValueError(f'{value!r} is not known; write true, false or "if-any"')
    return value


class RequireTable(Table):
    """The `[require]` table: what must hold after a turn."""

    checks: Annotated[bool | Literal["if-any"], BeforeValidator(_checks)] = False
    change: Flag = False
    paths: list[PathText] = Field(default_factory=list)
    content: dict[str, str] = Field(default_factory=dict)
    calls_before_write: list[str] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _starts_nothing(cls, raw: Any) -> Any:
        for key in ("commands", "verify", "judge") if isinstance(raw, dict) else ():
            if key in raw:
                raise ValueError(f"a recipe starts nothing; a host gives Require({key}=...)")
        return raw


class RecipeDocument(Table):
    """A recipe, as it is written."""

    version: Literal[1]
    instructions: Annotated[str, AfterValidator(_instructions)] = ""
    read_only: Flag = False
    require: RequireTable = Field(default_factory=RequireTable)
    ask: list[RuleTable] = Field(default_factory=list)
    deny: list[RuleTable] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _only_tightens(cls, raw: dict[str, Any]) -> dict[str, Any]:
        for key in raw:
            if key in Document.model_fields and key not in cls.model_fields:
                raise ValueError(f"a recipe only adds ask and deny rules; move {key} to a policy")
        return raw

    @model_validator(mode="after")
    def _grants_no_network(self) -> "RecipeDocument":
        if any(rule.network for rule in self.ask):
            raise ValueError("network = true grants the network; move that rule to a policy")
        return self


def parse_recipe(name: str, text: str, path: Path) -> tuple[RecipeDocument, Layer]:
    """A recipe's file, and its rules as a layer. Raises `PolicyError`."""
    document, lines = parse(RecipeDocument, text, path)
    rules = compile_rules({Verdict.ASK: document.ask, Verdict.DENY: document.deny}, lines, path)
    if document.read_only:
        effects = RuleTable(
            category=[category for category in Category if category not in _READING],
            reason="This run only reads. Say in your answer what should be done.",
        )
        rules.append(Rule(Verdict.DENY, effects, f"the recipe {name}"))
    return document, Layer(f"recipe {name}", Document(version=1), {}, rules)
