"""An upstream server's resources and prompts, for a host to list and to attach."""

import base64
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import mcp_types as types

from harness_bridge.base.arguments import expect
from harness_bridge.base.attachments import MAX_ATTACHMENTS, Attachment
from harness_bridge.base.credentials import Credentials
from harness_bridge.errors import BridgeError
from harness_bridge.project import Project
from harness_tools.process.tasks import background_tasks
from harness_tools.process.threads import open_in_thread
from harness_tools.text.quoting import quoted

if TYPE_CHECKING:
    from harness_bridge.toolset.upstream_connection import UpstreamConnection

_Content = types.ContentBlock | types.TextResourceContents | types.BlobResourceContents


@dataclass(frozen=True, kw_only=True)
class ResourceInfo:
    """A resource, as its server describes it."""

    uri: str
    name: str
    description: str
    media_type: str | None


@dataclass(frozen=True, kw_only=True)
class PromptInfo:
    """A prompt, as its server describes it."""

    name: str
    description: str
    arguments: tuple[str, ...]
    required: tuple[str, ...]
    """Those of its arguments that have to be given."""


class Upstream:
    """One of the policy's upstream servers, from `bridge.upstream(name)`.

    These are the host's own requests, so the policy's rules do not decide them and no log has them.
    """

    def __init__(self, connection: "UpstreamConnection") -> None:
        self._connection, self._masked = connection, connection.without_credentials

    async def resources(self) -> list[ResourceInfo]:
        """The resources that it lists. Others may be readable too, by a URI from a template."""
        return [
            ResourceInfo(
                uri=self._masked(resource.uri),
                name=self._masked(resource.name),
                description=self._masked(resource.description or ""),
                media_type=resource.mime_type,
            )
            for resource in await self._connection.list_resources()
        ]

    async def prompts(self) -> list[PromptInfo]:
        """The prompts that it offers."""
        return [
            PromptInfo(
                name=prompt.name,
                description=self._masked(prompt.description or ""),
                arguments=tuple(its.name for its in prompt.arguments or ()),
                required=tuple(its.name for its in prompt.arguments or () if its.required),
            )
            for prompt in await self._connection.list_prompts()
        ]

    async def read_resource(self, uri: str) -> list[Attachment]:
        """A resource as attachments, one for each of its parts."""
        expect("uri", uri, str, "a resource's URI")
        found = await self._connection.read_resource(uri)
        return await self._attachments([(part.uri, part) for part in found.contents])

    async def get_prompt(
        self, name: str, arguments: Mapping[str, str] | None = None
    ) -> list[Attachment]:
        """A prompt as attachments, one for each of its messages."""
        expect("name", name, str, "a prompt's name")
        expect("arguments", arguments, Mapping | None, "a dict of strings")
        if not all(isinstance(text, str) for pair in (arguments or {}).items() for text in pair):
            raise BridgeError("A prompt's arguments must be strings. Convert them with str().")
        found = await self._connection.get_prompt(name, dict(arguments or {}))
        return await self._attachments(
            [(f"prompt {name} ({message.role})", message.content) for message in found.messages]
        )

    async def _attachments(self, parts: list[tuple[str, _Content]]) -> list[Attachment]:
        if len(parts) > MAX_ATTACHMENTS:
            raise BridgeError(
                f"The upstream {self._connection.name} gave {len(parts):,} parts, and a prompt "
                f"takes at most {MAX_ATTACHMENTS} attachments. Ask for a smaller piece."
            )
        return await anyio.to_thread.run_sync(lambda: [self._attachment(*part) for part in parts])

    def _attachment(self, title: str, part: _Content) -> Attachment:
        name = f"{self._connection.name}: {self._masked(title)[:200]}"
        match part:
            case types.EmbeddedResource():
                return self._attachment(part.resource.uri, part.resource)
            case types.TextContent(text=text) | types.TextResourceContents(text=text):
                return Attachment(name, self._masked(text))
            case types.ResourceLink():
                return Attachment(name, self._masked(f"{part.name}: {part.uri}"))
        encoded = part.blob if isinstance(part, types.BlobResourceContents) else part.data
        try:
            data = base64.b64decode(encoded)
        except ValueError:
            raise BridgeError(
                f"{quoted(name)} is not valid base64. Fix its server.", code="upstream_failed"
            ) from None
        made = Attachment(name, data)
        if isinstance(made.content, str):  # a text file, which only now can be searched
            return Attachment(name, self._masked(made.content))
        return made


@asynccontextmanager
async def open_upstream(
    project: Project, credentials: Credentials | None, name: str
) -> AsyncIterator[Upstream]:
    """Start or connect to a server for the length of the block."""
    # Most hosts have no upstream, and need not load the MCP client.
    from harness_bridge.toolset.upstream_connection import UpstreamConnection

    expect("name", name, str, "an upstream's name")
    known = project.policy.settings.upstreams
    if name not in known:
        raise BridgeError(
            f"The policy has no upstream {name!r}. "
            + (f"It has: {', '.join(known)}." if known else "Add one, in a trusted file."),
            code="not_found",
        )
    connection = UpstreamConnection(name, project, credentials)
    async with open_in_thread(_empty_folder()) as cwd, background_tasks() as tasks:
        tasks.start_soon(connection.stay_connected, cwd)
        await connection.settled.wait()
        if connection.failure:
            raise BridgeError(
                f"The upstream {name} did not start: {connection.failure}. Check its entry.",
                code="upstream_failed",
            )
        yield Upstream(connection)


@contextmanager
def _empty_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="harness-upstream-") as folder:
        yield Path(folder)
