"""A host's typed function as a tool."""

import hashlib
import inspect
import json
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, get_args, get_type_hints

import anyio
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.errors import PydanticUserError
from pydantic.fields import FieldInfo

from harness_bridge.base.arguments import expect_seconds
from harness_bridge.errors import BridgeError
from harness_bridge.toolset.preview import arguments_preview
from harness_policy import Action, Category
from harness_tools.errors import ToolError
from harness_tools.results import Result
from harness_tools.tool import Context, Preview, Tool, ToolCall, list_problems

CategoryName = Literal["read", "write", "delete", "command", "commit", "network", "external"]
"""Not `connect`, which is what a sandboxed command does. A host's own request is `network`."""

# Cursor drops a tool whose name, with the server's, reaches 60 characters.
_NAME = re.compile(r"(?=.{,52}$)[a-z][a-z0-9]*(_[a-z0-9]+)*__[A-Za-z]\w*", re.ASCII)


class HostTool:
    """Offers `function` as `<namespace>__<its name>`, described by its docstring.

    Its annotations validate what goes in and what comes out. It may be async; if not, it runs in
    a thread. To tell the model of a failure, it raises `ToolError`. The text of any other
    exception goes to the host's log only.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        namespace: str = "host",
        category: CategoryName = "external",
        timeout: float = 30,
    ) -> None:
        self.name = name = f"{namespace}__{getattr(function, '__name__', '')}"
        if not _NAME.fullmatch(name):
            raise BridgeError(
                f"{name!r} cannot name a tool. Use a lower-case namespace and a named function, "
                "at most 50 characters together."
            )
        if category not in (known := get_args(CategoryName)):
            raise BridgeError(f"{name}: the category must be one of {', '.join(known)}.")
        if not (description := inspect.getdoc(function)):
            raise BridgeError(f"{name} has no docstring. Write one: it is what the model reads.")
        expect_seconds(f"The timeout of {name}", timeout)
        self._function, self._category, self._timeout = function, Category(category), timeout
        try:
            arguments, self._returns = _types(name, function)
            self._tool = Tool(
                name, description, arguments, partial(_HostCall, self), [self._category]
            )
            definition = json.dumps([description, self._tool.schema()], sort_keys=True)
        except (NameError, PydanticUserError) as error:
            raise BridgeError(f"{name}: an annotation cannot be used for JSON: {error}") from None
        self._revision = hashlib.sha256(definition.encode()).hexdigest()

    async def _run(self, arguments: BaseModel) -> str:
        call = partial(self._function, **{name[1:]: value for name, value in arguments})
        with anyio.move_on_after(self._timeout) as limit:
            if inspect.iscoroutinefunction(self._function):
                value = await call()
            else:
                value = await anyio.to_thread.run_sync(call, abandon_on_cancel=True)
                if inspect.isawaitable(value):  # an async function behind a plain decorator
                    value = await value
        if limit.cancelled_caught:
            raise ToolError(
                "timeout",
                f"{self.name} gave no answer in {self._timeout:g} s. It may still take effect, "
                "so check before you repeat it.",
            )
        try:
            value = self._returns.validate_python(value)
        except ValidationError as error:
            raise ToolError(
                "failed",
                f"{self.name} returned a faulty value ({list_problems(error)}). Tell the user.",
            ) from None
        return value if isinstance(value, str) else self._returns.dump_json(value).decode()


def _types(name: str, function: Callable[..., Any]) -> tuple[type[BaseModel], TypeAdapter[Any]]:
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for key, parameter in inspect.signature(function).parameters.items():
        if key not in hints or parameter.kind not in (
            parameter.POSITIONAL_OR_KEYWORD,
            parameter.KEYWORD_ONLY,
        ):
            raise BridgeError(f"{name}: make {key} an annotated parameter that can be named.")
        hint, default = hints[key], parameter.default
        if isinstance(default, FieldInfo):  # `n: int = Field(gt=0)` is a limit, not a value
            hint, default = Annotated[hint, default], parameter.empty
        optional = {} if default is parameter.empty else {"default": default}
        # The prefix keeps a parameter such as `schema` or `copy` clear of pydantic's own names.
        fields[f"p{key}"] = Annotated[hint, Field(alias=key, **optional)]
    if "return" not in hints:
        raise BridgeError(f"{name}: annotate what the function returns.")
    model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
    return model, TypeAdapter(hints["return"])


class _HostCall(ToolCall):
    def __init__(self, host: HostTool, arguments: BaseModel, context: Context) -> None:
        self._host, self._arguments = host, arguments
        self.actions = [Action(host._category, host.name, revision=host._revision)]

    def preview(self) -> Preview:
        return arguments_preview(
            self._host.name, self._arguments.model_dump(mode="json", by_alias=True)
        )

    async def apply(self) -> Result:
        return Result(await self._host._run(self._arguments))
