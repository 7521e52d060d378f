"""Lets a run go on although its harness has no conversation stored, as after an early cancel."""

import anyio

from harness_bridge.events import Notice
from harness_bridge.gate import Gate
from harness_bridge.gate.turn import Turn
from harness_bridge.harnesses.following import launch_errors
from harness_bridge.harnesses.installed import InstalledProgram
from harness_bridge.runs.inert_text import inert
from harness_manifests import Manifest, adapter
from harness_tools.results import clip

_MAX_EARLIER_BYTES = 200_000


async def take_up(program: InstalledProgram, gate: Gate, turn: Turn) -> None:
    """Make the stored conversation ready. If there is none, the turn begins a new one."""
    if turn.record.turn == 1 and turn.state.session is None:
        return

    def is_stored() -> bool:
        session, find = turn.state.session, adapter(program.manifest.id).recipe.take_up
        return bool(session and (find is None or find(program.cwd.parent, session, program)))

    with launch_errors(program):
        if await anyio.to_thread.run_sync(is_stored):
            return
    turn.forget_conversation()
    if gate.instructions:
        await gate.instructions.start_over()
    name = program.manifest.name
    text = f"{name} has stored nothing of this run, so it begins a new conversation."
    if turn.record.turn > 1:
        text += " It gets the earlier prompts, without any attachments."
    turn.emit(Notice(text=text))


def earlier_prompts(turn: Turn) -> str:
    """What was asked in the turns before this one. It blocks."""
    stored = turn.ledger.runs.prompts(turn.record.id)
    return "\n\n".join(text for number, text in stored.items() if number < turn.record.turn)


async def with_earlier_prompts(prompt: str, turn: Turn, manifest: Manifest) -> str:
    """The prompt, after those that a new conversation lacks. "Go on" means nothing alone."""
    if turn.state.session or turn.record.turn == 1:
        return prompt
    earlier = await anyio.to_thread.run_sync(earlier_prompts, turn)
    if not earlier:
        return prompt
    earlier = inert(earlier, manifest)
    return (
        "The user wrote this earlier. The work on it was interrupted, and `run_changes` shows what "
        f"was done.\n\n{clip(earlier, _MAX_EARLIER_BYTES)}\n\nThe user's message now:\n\n{prompt}"
    )
