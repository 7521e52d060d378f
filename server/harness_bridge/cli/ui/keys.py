"""Turns a terminal's bytes into keys, and keys into a line of text."""

import codecs

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

_UNKNOWN = KeyPress(Keys.Ignore, "")


class KeyParser:
    """Reads keys. A paste is one key, and so is whatever comes with an unknown sequence."""

    def __init__(self, encoding: str) -> None:
        self._keys: list[KeyPress] = []
        self._parser = Vt100Parser(self._keys.append)
        self._decoder = codecs.getincrementaldecoder(encoding)("replace")

    def parse(self, data: bytes) -> list[KeyPress]:
        self._keys.clear()
        self._parser.feed_and_flush(self._decoder.decode(data))
        # A terminal's report has letters in it, and one of them even ends in "y".
        if len(self._keys) > 1 and any(press.key == Keys.Escape for press in self._keys):
            return [_UNKNOWN]
        return list(self._keys) or [_UNKNOWN]


def text_of(press: KeyPress) -> str:
    """What a key or a paste adds to a text."""
    if press.key == Keys.BracketedPaste:
        return press.data.replace("\r\n", "\n").replace("\r", "\n")
    return "" if isinstance(press.key, Keys) else press.data


def edit(line: Buffer, press: KeyPress) -> None:
    """Apply a key to a line, as a shell would."""
    word_start = line.document.find_start_of_previous_word
    match press.key:
        case Keys.Backspace:
            line.delete_before_cursor()
        case Keys.Delete:
            line.delete()
        case Keys.ControlW:
            line.delete_before_cursor(-(word_start(WORD=True) or 0))
        case Keys.ControlU:
            line.delete_before_cursor(line.cursor_position)
        case Keys.ControlK:
            line.delete(len(line.text))
        case Keys.Left | Keys.ControlB:
            line.cursor_position -= 1
        case Keys.Right | Keys.ControlF:
            line.cursor_position += 1
        case Keys.Home | Keys.ControlA:
            line.cursor_position = 0
        case Keys.End | Keys.ControlE:
            line.cursor_position = len(line.text)
        case _:
            line.insert_text(text_of(press), fire_event=False)
