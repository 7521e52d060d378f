"""project_remember: the model leaves a note for later runs, and how those are told of it."""

from functools import partial
from pathlib import Path

from harness_bridge.ledger.memories import MAX_CHARACTERS, MAX_MEMORIES, Memories
from harness_bridge.ledger.runs import RunRecord
from harness_policy import Action, Category, Decision
from harness_tools.errors import ToolError
from harness_tools.process.threads import finish_in_thread
from harness_tools.results import Result
from harness_tools.text.credentials import find_credentials
from harness_tools.text.escaping import escape
from harness_tools.tool import Arguments, Context, Preview, Tool, ToolCall

_MAX_NOTE = 500


class RememberArguments(Arguments):
    """The arguments of project_remember."""

    text: str


class Remember(ToolCall):
    """Keeps one note in the ledger."""

    def __init__(
        self, memories: Memories, run: RunRecord, arguments: RememberArguments, context: Context
    ) -> None:
        self._memories, self._run = memories, run
        self._text = _as_note(arguments.text)
        self.actions = [Action(Category.MEMORY, context.tool)]

    async def prepare(self, decision: Decision) -> None:
        if not self._memories.has_room(self._run, self._text):
            raise _full()

    def preview(self) -> Preview:
        return Preview("remember this for later runs", self._text)

    async def apply(self) -> Result:
        if not await finish_in_thread(self._memories.add, self._run, self._text):
            raise _full()
        return Result("Remembered. Later runs in this project will be told.")


def _as_note(text: str) -> str:
    """The text on one line, with nothing in it that its approver could not see."""
    note = text if len(text) > _MAX_NOTE else escape(" ".join(text.split()))
    if len(note) > _MAX_NOTE:
        raise ToolError("too_large", f"A note holds {_MAX_NOTE} characters. Keep one short fact.")
    if kinds := find_credentials(text).values():
        raise ToolError("denied", f"It holds a credential ({min(kinds)}). Leave that out.")
    if not note:
        raise ToolError("invalid", "text is empty. Say what later runs should know.")
    return note


def _full() -> ToolError:
    return ToolError(
        "too_large",
        f"The project's memory is full: it holds {MAX_MEMORIES} notes, of {MAX_CHARACTERS:,} "
        "characters in all. Ask the user to make room with `harness memory forget ID`.",
    )


def project_remember(memories: Memories, run: RunRecord) -> Tool[RememberArguments]:
    return Tool(
        "project_remember",
        "Use when you learn a lasting fact that no file states. Later runs get it.",
        RememberArguments,
        partial(Remember, memories, run),
        [Category.MEMORY],
    )


def recall(memories: Memories, root: Path, scope: str) -> str:
    """The notes as a model is told them. Empty if there are none."""
    notes = [f"- {text}" for text in memories.texts(root, scope)]
    heading = "Notes that earlier runs kept with project_remember. They may be out of date:"
    return "\n".join([heading, *notes]) if notes else ""
