"""Lays a prompt out for a window: a page of the request, a rule, and the line that is answered."""

import os
from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from harness_bridge.api.display import count, escape_line
from harness_bridge.cli.ui.dialog import Choice, Dialog
from harness_bridge.cli.ui.terminal import cells

_LEAD = "Allow?"
_INPUT = "> "


def frame(dialog: Dialog, rows: Sequence[Text], size: os.terminal_size) -> tuple[list[Text], int]:
    """The lines to show, and the cursor's column in the last one. None is wider than the window."""
    if dialog.stage == "writing" or dialog.is_question:
        line, cursor = _input_line(dialog, size.columns)
        foot = [line]
    else:
        foot = _choice_lines(dialog, size.columns)
        cursor = foot[-1].cell_len
    page = size.lines - len(foot) - 1
    if page < 1 or size.columns < 16:
        dialog.fit(len(rows), 0)
        return [Text("Enlarge the window."[: size.columns - 1])], 0
    dialog.fit(len(rows), page)
    if dialog.choices and dialog.stage != "writing":
        foot = _choice_lines(dialog, size.columns)  # the end may just have come into view
    rule = Text.assemble(("── ", "dim"), _hint(dialog, len(rows), page))
    rule.rstrip()
    rule.append((" " if len(rule) > 2 else "") + "─" * size.columns, "dim")
    rule.truncate(size.columns - 1)
    return [*rows[dialog.top : dialog.top + page], rule, *foot], cursor


def _hint(dialog: Dialog, rows: int, page: int) -> Text:
    below = rows - dialog.top - page
    if dialog.stage == "ignoring":
        return Text("Typing is ignored. Pause, then answer", "yellow")
    hints = []
    if below > 0:
        keys = "↓ PgDn" if dialog.stage == "writing" else "↓ Space [e]nd"
        style = "dim" if dialog.has_shown_end else "bold yellow"
        hints.append(Text(f"{count(below, 'more line')}: {keys}", style))
    elif dialog.top:
        hints.append(Text(f"{count(dialog.top, 'line')} above: ↑ PgUp", "dim"))
    if dialog.stage == "writing" and dialog.is_question:
        kinds = "a number or text; " if dialog.request.choices else ""
        hints.append(Text(f"Answer ({kinds}Esc declines)", "bold"))
    elif dialog.stage == "writing":
        hints = [Text("Reason for the model (optional; Esc goes back)", "bold")]
    return Text(" ── ").join(hints)


def _choice_lines(dialog: Dialog, width: int) -> list[Text]:
    """The choices: on one line, unless the window is too narrow even for the short form."""
    is_open = dialog.offers(dialog.choices[0])
    lead = Text.assemble((_LEAD, "bold yellow") if is_open else " " * len(_LEAD))
    lines = [lead]
    is_roomy = len(_LEAD) + sum(len(choice.word) + 4 for choice in dialog.choices) < width - 1
    for choice in dialog.choices:
        word = _choice(dialog, choice, is_roomy)
        if len(lines[-1]) + len(word) >= width - 1:
            lines.append(Text())
        lines[-1].append(word)
    lines[-1].append(" ")
    return lines


def _choice(dialog: Dialog, choice: Choice, is_roomy: bool) -> Text:
    gap, rest = ("  ", choice.word[1:]) if is_roomy else (" ", "")
    if not dialog.offers(choice):
        return Text.assemble(gap, (f"[{choice.word[0]}]{rest}", "dim"))
    word = Text.assemble((f"[{choice.word[0]}]", "bold"), rest)
    if choice == dialog.chosen():
        word.stylize("reverse")
    return Text.assemble(gap, word)


def _input_line(dialog: Dialog, width: int) -> tuple[Text, int]:
    """As much of the text around the cursor as fits."""
    room, document = max(width - len(_INPUT) - 1, 1), dialog.line.document
    before = escape_line(document.text_before_cursor[-room:])
    while cells(before) > room:
        before = before[1:]
    shown = before + escape_line(document.text_after_cursor[:room])
    while cells(shown) > room:
        shown = shown[:-1]
    lead = (_INPUT, "bold yellow" if dialog.stage == "writing" else "dim")
    return Text.assemble(lead, shown), len(_INPUT) + cell_len(before)
