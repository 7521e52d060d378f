"""What `harness open` says before the harness's interface takes the screen, and after."""

import os
from collections import deque
from collections.abc import Mapping

from rich.console import Console
from rich.text import Text

from harness_bridge import events
from harness_bridge.api.display import count
from harness_bridge.cli.ui.relay import Program, Relay
from harness_bridge.cli.ui.terminal import labelled, quoted

_MAX_TURNS, _MAX_FILES, _MAX_NOTICES = 10, 8, 10
_PROMPT_SHOWN = 60
_SHELL = "`!command` is your own shell: no policy, log or undo. It starts outside the workspace."


class ConversationView:
    """The terminal of a conversation. While the interface has the screen, it only takes notes."""

    def __init__(self, console: Console, relay: Relay, harness: str) -> None:
        self._console, self._relay, self._harness = console, relay, harness
        self._has_opened = False
        self._notices: deque[str] = deque(maxlen=_MAX_NOTICES)
        self._turns: list[events.RunFinished] = []
        """The ends of those that changed files."""
        self._denied = 0
        self._worktree: events.RunDiff | None = None
        self.end = events.RunFinished(status="cancelled")
        """That of the latest turn."""

    @property
    def size(self) -> os.terminal_size:
        return self._relay.size

    async def run(self, program: Program) -> None:
        self._has_opened = True
        await self._relay.run(program)

    def hear(self, event: events.Event) -> None:
        match event:
            case events.RunStarted() if not self._has_opened:
                self._line("Run ", f"{event.run} in {event.root}, under {event.policy}", "dim")
                if event.instructions:
                    self._line("Instructions ", ", ".join(event.instructions), "dim")
                for notice in (*event.notices, _SHELL):
                    self._line("! ", notice, "yellow")
            case events.Notice() if not self._has_opened:
                self._line("! ", event.text, "dim")
            case events.Notice() if event.text not in self._notices:
                self._notices.append(event.text)
            case events.RunDiff() if event.branch:
                self._worktree = event
            case events.RunFinished():
                self.end, self._denied = event, self._denied + event.denied
                if event.changed_files:
                    self._turns.append(event)

    def summarise(self, prompts: Mapping[int, str], *, can_continue: bool) -> None:
        """Say what changed in each turn, and how to review, undo and go on."""
        end, turns = self.end, self._turns
        self._console.print()
        for notice in self._notices:
            self._line("! ", notice, "dim")
        tally = (
            f"{count(len({path for turn in turns for path in turn.changed_files}), 'file')} changed"
        )
        if self._denied:
            tally += f", {count(self._denied, 'call')} refused"
        if end.error:
            self._console.print(f"Run failed: {tally}.", style="bold red")
            self._line("Error    ", end.error.code, "red")
            self._console.print(quoted(end.error.message))
        else:
            self._console.print(f"Closed: {tally}.", style="bold green")
        if len(turns) > _MAX_TURNS:
            self._line("", f"{count(len(turns) - _MAX_TURNS, 'earlier turn')} not shown", "dim")
        for turn in turns[-_MAX_TURNS:]:
            self._show_turn(turn, prompts.get(turn.turn, ""))
        if turns:
            self._command("Review   ", f"harness diff {end.run}")
            self._command("Undo     ", f"harness undo {end.run} --turn {turns[-1].turn}")
        if self._worktree and self._worktree.diff:
            self._command("Apply    ", f"harness apply {end.run}")
        if self._worktree:
            self._command("Discard  ", f"harness discard {end.run}")
        if can_continue:
            self._command("Continue ", f"harness open {self._harness} --resume {end.run}")
            self._line("         ", "The harness's own command to resume has no bridge.", "dim")

    def _show_turn(self, turn: events.RunFinished, prompt: str) -> None:
        words = " ".join(prompt[: 10 * _PROMPT_SHOWN].split())
        if len(words) > _PROMPT_SHOWN:
            words = f"{words[: _PROMPT_SHOWN - 1]}…"
        self._line(f"Turn {turn.turn:<3} ", words, "dim")
        for path in turn.changed_files[:_MAX_FILES]:
            self._line("         ", path)
        if len(turn.changed_files) > _MAX_FILES:
            self._line("         ", f"and {len(turn.changed_files) - _MAX_FILES:,} more", "dim")

    def _command(self, label: str, command: str) -> None:
        """Print a command unfolded, so that it can be copied."""
        self._console.print(Text.assemble((label, "dim"), command), soft_wrap=True)

    def _line(self, label: str, text: str, style: str = "none") -> None:
        self._console.print(labelled(label, text, style))
