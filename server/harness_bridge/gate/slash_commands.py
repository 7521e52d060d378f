"""The project's slash commands, read afresh for each use and only as the policy allows."""

from contextlib import suppress

import anyio

from harness_bridge.gate.gate import Gate
from harness_manifests import manifests
from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.project.documents import Documents
from harness_tools.project.slash_commands import SlashCommand, command_files, read_command


async def list_commands(gate: Gate) -> dict[str, SlashCommand]:
    """The commands that can be used, by name. Raises `ToolError` if there are too many."""
    documents = await _documents(gate)

    def read_all() -> dict[str, SlashCommand]:
        commands = {}
        for name, file in sorted(command_files(documents, _folders(None)).items()):
            with suppress(ToolError):  # whoever asks for it is told why
                commands[name] = read_command(documents, file)
        return commands

    return await anyio.to_thread.run_sync(read_all)


async def expand_command(
    gate: Gate, name: str, arguments: str, harness: str | None = None
) -> str | None:
    """A command's prompt, or None if there is no such command. Raises `ToolError` for a bad one."""
    documents = await _documents(gate)

    def expand() -> str | None:
        file = command_files(documents, _folders(harness)).get(name)
        return read_command(documents, file).expand(arguments) if file else None

    return await anyio.to_thread.run_sync(expand)


async def _documents(gate: Gate) -> Documents:
    await gate.checker.refresh([Category.READ])
    return Documents(gate.workspace, gate.checker.reader("fs_read"))


def _folders(harness: str | None) -> list[str]:
    """The folders of all harnesses. Those of the one that is launched come first."""
    ordered = sorted(manifests().values(), key=lambda manifest: manifest.id != harness)
    return [folder for manifest in ordered for folder in manifest.instructions.command_folders]
