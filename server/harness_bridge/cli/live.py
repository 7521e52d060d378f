"""Shows a run's events as they happen."""

import shlex
from typing import Any

from rich.console import Console
from rich.text import Text

from harness_bridge import events
from harness_bridge.cli.terminal import inert, one_line, quoted
from harness_tools.results import count


def describe_call(tool: str, arguments: dict[str, Any]) -> str:
    """A call in a few words: the tool, and what it acts on."""
    match arguments:
        case {"argv": list(argv)}:
            subject = shlex.join(map(str, argv))
        case {"edits": list(edits)}:
            paths = (str(edit.get("path")) for edit in edits if isinstance(edit, dict))
            subject = " ".join(dict.fromkeys(paths))
        case _:
            named = (value for key, value in arguments.items() if key != "content")
            subject = " ".join(value for value in named if isinstance(value, str))
    return one_line(f"{tool} {subject}".strip())


class LiveView:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._calls: dict[int, str] = {}
        self._previewed: set[int] = set()

    def show(self, event: events.Event) -> None:
        say = self._console.print
        match event:
            case events.RunStarted():
                say(one_line(f"Run {event.run} in {event.root}, under {event.policy}"), style="dim")
                for notice in event.notices:
                    say(one_line(notice), style="yellow")
            case events.Text():
                say(inert(event.text))
            case events.ToolStarted():
                self._calls[event.call] = describe_call(event.tool, event.arguments)
            case events.ApprovalRequested():
                self._previewed.add(event.call)
            case events.EditDiff() if event.call not in self._previewed:
                say(quoted(event.diff, diff=True))
            case events.ToolFinished():
                mark = ("✓ ", "green") if event.outcome == "ok" else ("✗ ", "red")
                say(Text.assemble(mark, self._calls.pop(event.call)))
                if event.summary:
                    say(f"  {one_line(event.summary)}", style="red")
            case events.RunFinished():
                changed = count(len(event.changed_files), "file")
                say(f"Run {event.status}: {changed} changed, {event.denied} refused.", style="bold")
                if event.error:
                    say(inert(f"{event.error.code}: {event.error.message}"), style="red")
