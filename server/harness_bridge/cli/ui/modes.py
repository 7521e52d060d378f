"""Follows the modes that a program sets on a terminal, to lift them and to set them again."""

import re

_ALTERNATE_SCREENS = (47, 1047, 1049)
_PRIVATE_DEFAULTS = {
    **dict.fromkeys((1, 66), False),  # application keys
    **dict.fromkeys((7, 25), True),  # wrapping, the cursor
    **dict.fromkeys((9, 1000, 1002, 1003, 1005, 1006, 1015, 1016), False),  # the mouse
    **dict.fromkeys((1004, 2031, 2048), False),  # reports of focus, theme and size
    2004: False,  # bracketed paste
    2026: False,  # synchronised output
}
# For each other kind of setting, what puts it back.
_DEFAULTS = {
    "keypad": b"\x1b>",
    "other_keys": b"\x1b[>4m",
    "cursor_shape": b"\x1b[0 q",
    "cursor_colour": b"\x1b]112\x07",
    "region": b"\x1b[r",
}
_SETTING = re.compile(
    rb"""\x1b(?:
        \[\?(?P<private>[\d;]{1,99})(?P<switch>[hl])
      | \[(?P<stack>[<>=])(?P<flags>\d{0,9})(?:;\d)?u
      | (?P<keypad>[=>])
      | (?P<other_keys>\[>4(?:;\d?)?m)
      | (?P<cursor_shape>\[\d?\ q)
      | (?P<cursor_colour>\](?:12;[\w#:/]{1,40}|112)(?:\x07|\x1b\\))
      | (?P<region>\[[\d;]{0,11}r)
    )""",
    re.VERBOSE,
)
_UNFINISHED_SEQUENCE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*|[ -/]*|[\]P_^X][^\x07\x1b]*\x1b?)\Z")
_UNFINISHED_CHARACTER = re.compile(
    rb"(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})\Z"
)
_MAX_UNFINISHED_BYTES = 4096
_MAX_KEYBOARD_DEPTH = 16

_ENTER_ALTERNATE, _LEAVE_ALTERNATE = b"\x1b[?1049h", b"\x1b[?1049l"
_CLEAR = b"\x1b[H\x1b[2J"
# Ends any sequence, link, character set and style that the program left open.
_PLAIN = b"\x18\x1b]8;;\x1b\\\x1b(B\x0f\x1b[0m"


class Modes:
    """The state in which a program's output has left the terminal."""

    def __init__(self) -> None:
        self.is_alternate = False
        """Whether the program draws on the alternate screen."""
        self._private: dict[int, bool] = {}
        self._settings: dict[str, bytes] = {}
        self._keyboards: dict[bool, list[bytes]] = {False: [], True: []}
        """Kitty's keyboard protocol has a stack of flags for each screen."""
        self._unfinished = b""

    def follow(self, output: bytes) -> bytes:
        """Take note of output, and return what to write of it now.

        A sequence or a character that is cut off waits for its rest, so that we can cut in.
        """
        output = self._unfinished + output
        cut = (
            _UNFINISHED_SEQUENCE.search(output, max(len(output) - _MAX_UNFINISHED_BYTES, 0))
            or _UNFINISHED_CHARACTER.search(output, max(len(output) - 3, 0))
        )  # fmt: skip
        end = cut.start() if cut else len(output)
        output, self._unfinished = output[:end], output[end:]
        for setting in _SETTING.finditer(output):
            self._note(setting)
        return output

    def cover(self) -> bytes:
        """What gives us an empty screen with plain keys, on top of the program's."""
        screen = b"" if self.is_alternate else _ENTER_ALTERNATE
        keys = b"\x1b[>0u" if any(self._keyboards.values()) else b""
        return b"\x18" + screen + keys + _PLAIN + self._lift() + _CLEAR

    def uncover(self) -> bytes:
        """The reverse of `cover`. A program on the alternate screen then has to draw again."""
        keys = b"\x1b[<u" if any(self._keyboards.values()) else b""
        return keys + self._set() + (_CLEAR if self.is_alternate else _LEAVE_ALTERNATE)

    def leave(self) -> bytes:
        """What makes the terminal fit for a shell."""
        screen = self._pop_keyboard(True) + _LEAVE_ALTERNATE if self.is_alternate else b""
        return _PLAIN + screen + self._pop_keyboard(False) + self._in_place(self._lift())

    def come_back(self) -> bytes:
        """The reverse of `leave`. The program then has to draw again."""
        screen = _ENTER_ALTERNATE + self._push_keyboard(True) if self.is_alternate else b""
        return self._push_keyboard(False) + screen + self._in_place(self._set())

    def _note(self, setting: re.Match[bytes]) -> None:
        if setting["private"]:
            for mode in map(int, filter(None, setting["private"].split(b";"))):
                is_on = setting["switch"] == b"h"
                if mode in _ALTERNATE_SCREENS:
                    self.is_alternate = is_on
                elif mode in _PRIVATE_DEFAULTS:
                    self._private.pop(mode, None)  # of the mouse's modes, the last one set counts
                    if is_on != _PRIVATE_DEFAULTS[mode]:
                        self._private[mode] = is_on
        elif setting["stack"]:
            stack = self._keyboards[self.is_alternate]
            if setting["stack"] == b"<":
                del stack[-max(int(setting["flags"] or 1), 1) :]
            elif setting["stack"] == b"=":
                stack[-1:] = [setting["flags"]]
            elif len(stack) < _MAX_KEYBOARD_DEPTH:
                stack.append(setting["flags"])
        elif kind := setting.lastgroup:
            self._settings[kind] = setting[0]
            if setting[0] == _DEFAULTS[kind]:
                del self._settings[kind]

    def _lift(self) -> bytes:
        private = (_switch(mode, not is_on) for mode, is_on in self._private.items())
        return b"".join([*private, *(_DEFAULTS[kind] for kind in self._settings)])

    def _set(self) -> bytes:
        private = (_switch(mode, is_on) for mode, is_on in self._private.items())
        return b"".join([*private, *self._settings.values()])

    def _in_place(self, settings: bytes) -> bytes:
        """Keep the cursor where it is: setting a scrolling region sends it home."""
        return b"\x1b7" + settings + b"\x1b8" if "region" in self._settings else settings

    def _pop_keyboard(self, alternate: bool) -> bytes:
        return b"\x1b[<u" * len(self._keyboards[alternate])

    def _push_keyboard(self, alternate: bool) -> bytes:
        return b"".join(b"\x1b[>%bu" % flags for flags in self._keyboards[alternate])


def _switch(mode: int, is_on: bool) -> bytes:
    return b"\x1b[?%d%b" % (mode, b"h" if is_on else b"l")
