"""A host's typed function as a tool."""

import hashlib
import inspect
import json
import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, get_args, get_type_hints

import anyio
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.errors import PydanticUserError
from pydantic.fields import FieldInfo

from harness_bridge.base.arguments import expect_seconds
from harness_bridge.base.callbacks import hosts_code
from harness_bridge.errors import BridgeError
from harness_bridge.ledger.queue import LIFETIME_S
from harness_bridge.toolset.host_files import FileWrite, WriteFiles
from harness_bridge.toolset.host_output import HostOutput, sort_output
from harness_bridge.toolset.preview import arguments_preview
from harness_policy import Action, Category, Policy
from harness_tools.errors import ToolError
from harness_tools.results import Result
from harness_tools.tool import Context, Preview, Tool, ToolCall, list_problems

CategoryName = Literal["read", "write", "delete", "command", "commit", "network", "external"]
"""Not `connect`, which is what a sandboxed command does. A host's own request is `network`."""

# Cursor drops a tool whose name, with the server's, reaches 60 characters.
_NAME = re.compile(r"(?=.{,52}$)[a-z][a-z0-9]*(_[a-z0-9]+)*__[A-Za-z]\w*", re.ASCII)
_MAX_WAITING = 16


class HostTool:
    """Offers `function` as `<namespace>__<its name>`, described by its docstring.

    Its annotations validate what goes in and what comes out. It may be async; if not, it runs in
    a thread. To tell the model of a failure, it raises `ToolError`. The text of any other
    exception goes to the host's log only.

    It may return an image as `bytes`, a `FileWrite`, or a list of those and text. `category` is
    what the function itself does: its files are decided afterwards, as writes.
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
            arguments, returns = _types(name, function)
            self._returns = TypeAdapter[Any](returns)
            self._tool = Tool(
                name,
                description,
                arguments,
                partial(_HostCall, self),
                [self._category],
                goes_on_to_write=_mentions_files(returns),
            )
            definition = json.dumps([description, self._tool.schema()], sort_keys=True)
        except (NameError, PydanticUserError) as error:
            raise BridgeError(f"{name}: an annotation cannot be used for JSON: {error}") from None
        self._revision = hashlib.sha256(definition.encode()).hexdigest()

    def _for_turn(self, policy: Policy) -> Tool[Any]:
        """The tool for one turn's gate. What waits for approval there is seen by no other."""
        if not self._tool.goes_on_to_write:
            return self._tool
        refuse = policy.settings.writes.refuse_credentials
        begin = partial(_WritingHostCall, self, _Waiting(), refuse_credentials=refuse)
        return replace(self._tool, begin=begin)

    async def _run(self, arguments: BaseModel) -> HostOutput:
        call = partial(self._function, **{name[1:]: value for name, value in arguments})
        with anyio.move_on_after(self._timeout) as limit, hosts_code():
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
        return await anyio.to_thread.run_sync(sort_output, self.name, value, self._returns)


def _mentions_files(hint: Any) -> bool:
    return hint is FileWrite or any(map(_mentions_files, get_args(hint)))


def _types(name: str, function: Callable[..., Any]) -> tuple[type[BaseModel], Any]:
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
    return model, hints["return"]


class _HostCall(ToolCall):
    def __init__(self, host: HostTool, arguments: BaseModel, context: Context) -> None:
        self._host, self._arguments = host, arguments
        self.actions = [Action(host._category, host.name, revision=host._revision)]

    def preview(self) -> Preview:
        return arguments_preview(
            self._host.name, self._arguments.model_dump(mode="json", by_alias=True)
        )

    async def apply(self) -> Result:
        output = await self._host._run(self._arguments)
        if output.files:
            raise ToolError(
                "failed",
                f"{self._host.name} returned a FileWrite, which its return annotation does not "
                "name. Nothing was written. Tell the user.",
            )
        return Result(output.text, output.images)


class _Waiting:
    """Outputs whose files wait for approval, until the client repeats their call.

    Running the function again would repeat its effect, and give other bytes than were approved.
    """

    def __init__(self) -> None:
        self._outputs: list[tuple[BaseModel, float, HostOutput]] = []

    def keep(self, arguments: BaseModel, output: HostOutput) -> None:
        self._outputs.append((arguments, time.monotonic() + LIFETIME_S, output))
        del self._outputs[:-_MAX_WAITING]

    def take(self, arguments: BaseModel) -> HostOutput | None:
        self._outputs = [entry for entry in self._outputs if entry[1] > time.monotonic()]
        for index, (theirs, _, output) in enumerate(self._outputs):
            if theirs == arguments:
                del self._outputs[index]
                return output
        return None


class _WritingHostCall(_HostCall):
    def __init__(
        self,
        host: HostTool,
        waiting: _Waiting,
        arguments: BaseModel,
        context: Context,
        *,
        refuse_credentials: bool,
    ) -> None:
        super().__init__(host, arguments, context)
        self._waiting, self._context, self._refuse = waiting, context, refuse_credentials
        self._as_given = arguments.model_copy(deep=True)  # the function may change its own
        self._output = waiting.take(arguments)
        if self._output:  # the function was decided and has run, so only its files are left
            self.actions = []

    async def apply(self) -> Result:
        output = self._output or await self._host._run(self._arguments)
        if not output.files:
            return Result(output.text, output.images)
        context = self._context
        assert context.go_on is not None
        writing = partial(WriteFiles, output.files, context, refuse_credentials=self._refuse)
        try:
            written = await context.go_on(await anyio.to_thread.run_sync(writing))
        except ToolError as error:
            if error.code == "approval_pending":
                self._waiting.keep(self._as_given, output)
                raise
            ran = f"{self._host.name} itself has run, but none of its files was written."
            raise ToolError(error.code, f"{error.message}\n{ran}") from None
        return Result(f"{written.text}\n{output.text}".rstrip(), output.images)
