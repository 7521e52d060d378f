"""The shape of one policy file. The JSON Schema for editors is generated from these models."""

from datetime import date
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from harness_policy.actions import HOST_CATEGORIES, IMPLIED_CATEGORIES, Category
from harness_policy.patterns import (
    CommandPattern,
    HostPattern,
    check_length,
    check_path_pattern,
    split_command,
)


def _checked_by(parse: Any, **options: bool) -> AfterValidator:
    def check(text: str) -> str:
        parse(text, **options)
        return text

    return AfterValidator(check)


def _port_or_socket(value: object) -> object:
    is_port = type(value) is int and 0 < value < 65_536
    is_path = isinstance(value, str) and value.startswith(("/", "~/", "$")) and value.isprintable()
    if not (is_port or is_path):
        raise ValueError(
            f"{value!r} is neither a port nor a socket; write a number without quotes, such as "
            "5432, or the socket's full path"
        )
    return value


def _path_of_rule(text: str, rule: ValidationInfo) -> str:
    category = rule.data.get("category")
    named = category if isinstance(category, list) else [category]
    check_path_pattern(text, outside=Category.OUTSIDE in named)
    return text


Forwarded = Annotated[int | str, BeforeValidator(_port_or_socket)]
PathText = Annotated[str, _checked_by(check_path_pattern)]
RulePathText = Annotated[str, AfterValidator(_path_of_rule)]
CommandText = Annotated[str, _checked_by(CommandPattern, generous=False)]
HostText = Annotated[str, _checked_by(HostPattern)]
ToolText = Annotated[str, _checked_by(check_length)]
ArgvText = Annotated[str, _checked_by(split_command)]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
CredentialName = Annotated[str, Field(pattern=r"^([A-Za-z_][A-Za-z0-9_]*|keyring:.+/[^/]+)$")]
VerdictName = Literal["allow", "ask", "deny"]
Flag = Annotated[bool, Field(strict=True)]

_PATH_CATEGORIES = {Category.READ, Category.WRITE, Category.DELETE, Category.COMMIT}


class Table(BaseModel):
    """The base of every table in a policy file. An unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=True
    )


class RuleTable(Table):
    """All keys of a rule must match; any entry of a list may."""

    category: Category | Annotated[list[Category], Field(min_length=1)] | None = None
    paths: Annotated[list[RulePathText], Field(min_length=1)] | None = None
    """Anchored at the root: `**/` for any depth, `dir/` for a folder, `!` to exclude."""
    commands: Annotated[list[CommandText], Field(min_length=1)] | None = None
    """Words; `*` globs within a word; a last `...` is any further arguments."""
    hosts: Annotated[list[HostText], Field(min_length=1)] | None = None
    tools: Annotated[list[ToolText], Field(min_length=1)] | None = None
    """Tool names, where `*` globs."""
    network: Flag = False
    """These commands get the network inside the sandbox."""
    expires: Annotated[date, Field(strict=True)] | None = None
    """The last day on which the rule holds."""
    reason: str | None = None
    """The model is told this."""
    matches: list[str] = []
    """Examples that the rule must match, checked when the file loads."""
    not_matches: list[str] = []
    """Examples that the rule must not match."""

    @property
    def categories(self) -> frozenset[Category]:
        if self.category is not None:
            return frozenset(self.category if isinstance(self.category, list) else [self.category])
        if self.commands:
            return frozenset([Category.COMMAND])
        return frozenset([Category.NETWORK]) if self.hosts else IMPLIED_CATEGORIES

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        if sum(key is not None for key in (self.paths, self.commands, self.hosts)) > 1:
            raise ValueError(
                "no action has two of paths, commands and hosts; write a rule for each"
            )
        if self.paths and Category.OUTSIDE in self.categories:
            if len(self.categories) > 1:
                raise ValueError("the paths of 'outside' are full paths; give it a rule of its own")
        elif self.paths and not (self.category and self.categories <= _PATH_CATEGORIES):
            raise ValueError("paths needs a category among read, write, delete and commit")
        if self.paths and self.paths[0].startswith("!"):
            raise ValueError("'!' excludes from the patterns before it; put '**' first")
        if self.commands and self.categories != {Category.COMMAND}:
            raise ValueError("commands implies the category 'command'; remove category")
        if self.hosts and not self.categories <= HOST_CATEGORIES:
            raise ValueError(
                "hosts implies category 'network'; remove category, or write 'connect' or 'push'"
            )
        if self.network and not self.commands:
            raise ValueError("network = true needs commands; for web access, write hosts")
        if not (self.category or self.commands or self.hosts or self.tools):
            raise ValueError("the rule names nothing; add category, commands, hosts or tools")
        return self


class Defaults(Table):
    """The verdict when no rule matches. A category that is named nowhere is denied."""

    read: VerdictName | None = None
    write: VerdictName | None = None
    delete: VerdictName | None = None
    check: VerdictName | None = None
    """The project's detected checks. Falls back to `command`."""
    command: VerdictName | None = None
    commit: VerdictName | None = None
    network: VerdictName | None = None
    external: VerdictName | None = None
    connect: VerdictName | None = None
    """A sandboxed command's connection to a host. Denied if this file denies `network`."""
    push: VerdictName | None = None
    """`git_push` to a remote's host. Denied if this file denies `network`."""
    outside: VerdictName | None = None
    """Reading outside the root, such as a library's source. Denied if this file denies `read`."""
    memory: VerdictName | None = None
    """`project_remember`, whose notes are given to later runs."""


class CommandSettings(Table):
    """The `[commands]` table: where programs are found, and their environment."""

    search_path: list[str] = [".venv/bin", "node_modules/.bin"]
    """Folders, relative to the root or absolute, searched for a program before PATH."""
    pass_env: list[VariableName] = []
    """Variables of our own environment that commands receive."""
    env: dict[VariableName, str] = {}
    """Variables set for every command."""
    settable: list[VariableName] = []
    """Variables that a call may set without asking."""


class SandboxSettings(Table):
    """The `[sandbox]` table: whether commands are confined, and the exceptions."""

    mode: Literal["auto", "required", "off"] = "auto"
    readable: list[str] = []
    """Paths outside the root that commands may read although they are hidden by default."""
    writable: list[str] = []
    """More paths that commands may write, outside the root or in it."""
    show_secrets: list[PathText] = []
    """Secret files that commands may read, in gitignore syntax. File tools still may not."""
    forward: list[Forwarded] = []
    """Ports of this machine's loopback, and full paths of sockets, that commands may reach."""


class WriteSettings(Table):
    """The `[writes]` table: checks on the content that file tools write."""

    refuse_credentials: Flag = False
    """Refuse a write that adds what is almost certainly a key or a token."""


class AfterEditTable(Table):
    """A command that passes the gate after each write to a matching path."""

    model_config = ConfigDict(title="AfterEdit")

    paths: Annotated[list[PathText], Field(min_length=1)]
    command: ArgvText
    """The word `{paths}` stands for the matching files."""


class Upstream(Table):
    """An MCP server whose tools are offered as `<name>__<tool>`."""

    command: Annotated[list[str], Field(min_length=1)] | None = None
    """The argv of a stdio server."""
    url: str | None = None
    """The address of a streamable HTTP server: HTTPS, except on loopback."""
    env_from: dict[VariableName, CredentialName] = {}
    """For a stdio server: each variable to set, and the name of the credential that fills it."""
    token_from: CredentialName | None = None
    """For an HTTP server: the name of the credential that is sent as the bearer token."""
    timeout_s: Annotated[float, Field(gt=0, strict=True)] = 30

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either command or url")
        if (self.env_from and self.url) or (self.token_from and self.command):
            raise ValueError("env_from goes with command, and token_from with url")
        if self.url is not None:
            url = urlsplit(self.url)
            if "@" in url.netloc:
                raise ValueError("the url holds credentials; name them in token_from")
            local = url.scheme == "http" and url.hostname in ("127.0.0.1", "::1", "localhost")
            if not (local or (url.scheme == "https" and url.hostname)):
                raise ValueError("the url must begin with https://, except on loopback")
        return self


class Document(Table):
    """A harness-bridge policy."""

    version: Literal[1]
    extends: str | None = None
    """A preset (read-only, ask, supervised, coding), or a file relative to this one."""
    secrets: list[PathText] = []
    """Files in gitignore syntax, added to the built-in list."""
    defaults: Defaults = Field(default_factory=Defaults)
    allow: list[RuleTable] = []
    ask: list[RuleTable] = []
    deny: list[RuleTable] = []
    commands: CommandSettings = Field(default_factory=CommandSettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    writes: WriteSettings = Field(default_factory=WriteSettings)
    after_edit: list[AfterEditTable] = []
    upstreams: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9]*(_[a-z0-9]+)*$")], Upstream] = {}


def json_schema() -> dict[str, Any]:
    """The JSON Schema of a policy file, for editors.

    It checks keys and types. Only loading checks patterns and examples.
    """
    schema = Document.model_json_schema(schema_generator=_ForToml)
    for documented_for_developers in (Category, CommandSettings, SandboxSettings, WriteSettings):
        del schema["$defs"][documented_for_developers.__name__]["description"]
    return {"$schema": _ForToml.schema_dialect, **schema, "title": "harness-bridge policy"}


class _ForToml(GenerateJsonSchema):
    """A schema generator for TOML, which has no null: a key is left out instead."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return {key: its for key, its in super().default_schema(schema).items() if its is not None}

    def normalize_name(self, name: str) -> str:
        # Users keep copies of the schema, so a definition keeps its published name.
        return super().normalize_name(name).replace("AfterEditTable", "AfterEdit")

    def field_title_should_be_set(self, schema: object) -> bool:
        return False
