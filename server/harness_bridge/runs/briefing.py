"""What a harness that starts in an empty folder has to be told, and what it is asked."""

from harness_bridge.errors import BridgeError
from harness_bridge.events import Notice
from harness_bridge.gate import Gate
from harness_bridge.gate.turn import Turn
from harness_bridge.runs.inert_text import inert
from harness_bridge.toolset.project_remember import recall
from harness_manifests import SERVER_NAME, Manifest
from harness_tools.errors import ToolError
from harness_tools.results import valid_unicode


def briefing(gate: Gate, turn: Turn) -> str:
    """Where the workspace is, the instructions that hold in all of it, and its memory."""
    record = turn.record
    sections = [
        f"The workspace is {gate.workspace.root}. Your own working directory is an empty folder "
        f"that has nothing to do with it. You reach the workspace only through the `{SERVER_NAME}` "
        "tools, with paths relative to its root. Whatever you were told about a shell, a sandbox "
        "or approvals does not apply to them: call the tool, and its policy decides or asks the "
        "user. When a call fails, its error says what to do next. Where a folder or a kind of file "
        "has instructions of its own, they follow the result of your first call there.",
        gate.instructions.opening if gate.instructions else "",
        "" if record.judge_of else recall(turn.ledger.memories, record.checkout, record.scope),
    ]
    return valid_unicode("\n\n".join(filter(None, sections)))


def with_news(prompt: str, gate: Gate, turn: Turn, manifest: Manifest) -> str:
    """A resumed turn's prompt, after the changed instructions that its harness would miss."""
    news = gate.instructions.news if gate.instructions else ""
    if not news or turn.state.session is None or manifest.rereads_briefing:
        return prompt
    heading = "These instructions are new or have changed."
    return f"{heading}\n\n{valid_unicode(news)}\n\nThe user's message:\n\n{prompt}"


def with_recipe(prompt: str, turn: Turn, manifest: Manifest) -> str:
    """A prompt and its recipe's instructions. Not every harness would hear a new briefing."""
    recipe = turn.state.terms.recipe
    if not (recipe and recipe.instructions):
        return prompt
    heading = f"Work on this message by the recipe `{recipe.name}`, and by no earlier one:"
    section = valid_unicode(f"{heading}\n\n{recipe.instructions}")
    return f"{prompt}\n\n{inert(section, manifest)}"


async def expanded(prompt: str, gate: Gate, turn: Turn) -> str:
    """The text of the slash command that a prompt names. Any other prompt stays as it is."""
    # A served run has no prompt, and need not load these.
    from harness_bridge.gate.slash_commands import expand_command
    from harness_tools.project.slash_commands import invocation

    if (called := invocation(prompt)) is None:
        return prompt
    name, arguments = called
    try:
        text = await expand_command(gate, name, arguments, turn.record.harness)
    except ToolError as error:
        raise BridgeError(f"/{name} cannot be used. {error.message}") from None
    if text is None:
        turn.emit(Notice(text=f"The project has no command /{name}, so the prompt goes as typed."))
    return text or prompt
