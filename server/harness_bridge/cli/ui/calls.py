"""How a call is shown, live and in the log."""

import shlex
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from rich.console import Console

from harness_bridge import CallInfo
from harness_bridge.api.display import escape_line
from harness_bridge.cli.ui.terminal import labelled


def describe_call(tool: str, arguments: dict[str, Any]) -> str:
    """A call in a few words: the tool, and what it acts on."""
    match arguments:
        case {"argv": list(argv)}:
            subject = shlex.join(map(str, argv))
        case {"host": str(host), "port": int(port)}:
            subject = f"{host}, port {port}"
        case {"edits": list(edits)}:
            paths = (str(edit.get("path")) for edit in edits if isinstance(edit, dict))
            subject = " ".join(dict.fromkeys(paths))
        case _:
            named = (value for key, value in arguments.items() if key not in ("content", "patch"))
            subject = " ".join(value for value in named if isinstance(value, str))
    return escape_line(f"{tool} {subject}".strip())


def _likeness(call: CallInfo) -> object:
    """Equal for the connections that are shown as one: an install makes hundreds."""
    if call.tool != "connect":
        return call.number
    return call.arguments, call.decision, call.rule, call.outcome


def show_calls(console: Console, calls: Iterable[CallInfo]) -> None:
    for _, alike in groupby(calls, _likeness):
        call, *repeats = alike
        text = describe_call(call.tool, call.arguments)
        if repeats:
            text += f" ({len(repeats) + 1:,} times)"
        mark, style = ("✓", "green") if call.outcome == "ok" else ("✗", "red")
        label = f"{call.number:>3} {mark if call.outcome else '…'} "
        console.print(labelled(label, text, "none", style))
        facts = [call.outcome or "not ended"]
        facts += [f"{call.duration_ms:,.0f} ms"] if call.duration_ms is not None else []
        facts += [f"{call.decision}: {call.rule}"] if call.decision else []
        facts += [f"answered by {call.approver}"] if call.approver else []
        console.print(labelled(" " * len(label), ", ".join(facts), "dim"))
