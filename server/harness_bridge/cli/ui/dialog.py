"""What the keys of a prompt mean. There is no I/O and no clock in here.

One key answers, so it counts only if it stands alone, with a pause before it and a pause after.
The letters of a sentence, of a paste or of a terminal's report never do.
"""

from dataclasses import dataclass
from typing import Literal

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from harness_bridge import Answer, Request
from harness_bridge.cli.ui.keys import edit, text_of
from harness_bridge.cli.ui.requests import wider_folder

BY = "terminal"

_OPENING_S = 0.5
_AFTER_TYPING_S = 1.5
_ALONE_S = 0.4
_ALONE_TO_REMEMBER_S = 0.8
"""Longer, since "and", "run", "fix" and "please" begin many a sentence."""
_ENTER = (Keys.Enter, Keys.ControlJ)


@dataclass(frozen=True)
class Choice:
    """One way to answer an approval. Its key is the word's first letter."""

    word: str
    answer: Answer | None
    """None for the denial, which first asks for a reason."""


def choices_for(request: Request) -> list[Choice]:
    choices = [Choice("yes", Answer.allow(by=BY))]
    if request.remembers:
        choices.append(Choice("run", Answer.allow("run", by=BY)))
        choices.append(Choice("always", Answer.allow("always", by=BY)))
    if wider_folder(request):
        choices.append(Choice("folder", Answer.allow("run", folder=True, by=BY)))
    if request.remembers_prefix:
        choices.append(Choice("prefix", Answer.allow("run", prefix=True, by=BY)))
        choices.append(Choice("keep", Answer.allow("always", prefix=True, by=BY)))
    return [*choices, Choice("no", None)]


class Dialog:
    """The state of one prompt. Call `press` for each key, and `pause` after `pause_s` of none."""

    def __init__(self, request: Request, *, since_typing_s: float) -> None:
        self.request = request
        self.is_question = request.kind == "question"
        self.choices = [] if self.is_question else choices_for(request)
        self.stage: Literal["opening", "ignoring", "choosing", "writing"] = "opening"
        self.pause_s: float | None = max(_OPENING_S, _AFTER_TYPING_S - since_typing_s)
        self.typed = ""
        """While choosing: what has come since the last pause."""
        self.line = Buffer()
        self.answer: Answer | None = None
        self.top = 0
        self.has_shown_end = False
        self._rows = self._page = 0

    def fit(self, rows: int, page: int) -> None:
        """Take note that `page` of the request's `rows` are about to be shown."""
        self._rows, self._page = rows, page
        self._scroll(0)
        self.has_shown_end |= page > 0 and self.top + page >= rows

    def press(self, press: KeyPress) -> None:
        if self.answer:
            return
        if press.key == Keys.ControlD and not self.line.text:
            self.answer = Answer.deny(by=BY)
        elif not self.typed and (rows := self._rows_to_scroll(press)):
            self._scroll(rows)
        elif self.stage == "writing":
            self._write(press)
        elif self.stage == "choosing":
            self._type(press)
        else:
            self._ignore()

    def pause(self) -> None:
        self.pause_s = None
        if self.stage == "writing":
            if self.line.text in self._numbered():
                self._send()
        elif self.typed:
            self._choose()
        else:
            self.stage = "writing" if self.is_question else "choosing"

    def chosen(self) -> Choice | None:
        """The choice that what was typed stands for, if it can be made yet."""
        for choice in self.choices:
            if self.typed in (choice.word[0], choice.word) and self.offers(choice):
                return choice
        return None

    def offers(self, choice: Choice) -> bool:
        """Nothing is allowed before its end was on the screen: blank lines could hide the rest."""
        return self.stage == "choosing" and (self.has_shown_end or choice.answer is None)

    def _rows_to_scroll(self, press: KeyPress) -> int:
        page = max(self._page - 1, 1)
        moves: dict[str, int] = {Keys.Up: -1, Keys.Down: 1, Keys.PageUp: -page, Keys.PageDown: page}
        if self.stage != "writing":
            moves |= {Keys.Home: -self._rows, Keys.End: self._rows}
        if self.stage == "choosing":
            moves |= dict.fromkeys((" ", *_ENTER), page)
        return moves.get(press.key, 0)

    def _scroll(self, rows: int) -> None:
        self.top = max(min(self.top + rows, self._rows - self._page), 0)

    def _type(self, press: KeyPress) -> None:
        """Gather what may be a key, or its word. Enter then saves the wait for a pause."""
        if press.key in _ENTER:
            self._choose(entered=True)
            return
        self.typed += press.data.lower() if press.key != Keys.BracketedPaste else "\n"
        words = [choice.word for choice in self.choices] + ["end", "\x1b"]
        if not (press.data and any(word.startswith(self.typed) for word in words)):
            self._ignore()
        else:
            self.pause_s = _ALONE_S if self.typed in "yne\x1b" else _ALONE_TO_REMEMBER_S

    def _choose(self, *, entered: bool = False) -> None:
        choice, typed = self.chosen(), self.typed
        self.typed, self.pause_s = "", None
        if len(typed) > 1 and not entered:
            self._ignore()
        elif typed == "\x1b":
            self.answer = Answer.deny(by=BY)
        elif typed in ("e", "end"):
            self._scroll(self._rows)
        elif choice and choice.answer:
            self.answer = choice.answer
        elif choice:
            self.stage = "writing"

    def _ignore(self) -> None:
        self.stage, self.typed, self.pause_s = "ignoring", "", _AFTER_TYPING_S

    def _write(self, press: KeyPress) -> None:
        self.pause_s = None
        if press.key in _ENTER:
            self._send()
        elif press.key == Keys.Escape and self.is_question:
            self.answer = Answer.deny(by=BY)
        elif press.key == Keys.Escape:
            self.line.reset()
            self.stage = "choosing"
        else:
            edit(self.line, press)
            # With ten choices, "1" may be the start of another number.
            is_first = press.key == self.line.text == text_of(press)
            if is_first and len(self.request.choices) < 10:
                self.pause_s = _ALONE_TO_REMEMBER_S

    def _send(self) -> None:
        text = self.line.text.strip()
        if not self.is_question:
            self.answer = Answer.deny(text or None, by=BY)
        elif text:
            self.answer = Answer.reply(self._numbered().get(self.line.text, text), by=BY)

    def _numbered(self) -> dict[str, str]:
        return {str(number): text for number, text in enumerate(self.request.choices, 1)}
