"""A person at `harness open`, with the real programs."""

import json
import time
from contextlib import contextmanager

from harness_bridge.testing import Say, ScriptedModel
from tests.support import harnesses
from tests.support.terminal import Terminal

_READY = {"claude": "? for shortcuts", "codex": "? for shortcuts", "opencode": "ctrl+p commands"}
_QUIT = {"claude": "/exit", "codex": "/quit", "opencode": "/exit"}
PATIENCE_S = 240


def interface_model():
    """Requests without tools ask for a title, and take no step of the script."""
    return ScriptedModel(aside=lambda request: None if request.tools else Say("A title"))


@contextmanager
def signed_in(harness):
    with interface_model() as model:
        harnesses.use(harness, model, "interface")
        yield model


def last_sent(model):
    return json.dumps([request for request in model.requests if request.tools][-1].body)


class Interface(Terminal):
    def __init__(self, project, harness, *arguments):
        super().__init__(project, "open", harness, *arguments, columns=120)
        self._harness = harness

    def see(self, wanted, timeout=PATIENCE_S):
        super().see(wanted, timeout)

    def ready(self):
        self.see(_READY[self._harness])

    def send(self, text):
        """Type a line. Enter comes apart from it, or it would count as part of a paste."""
        before = "\n".join(self.lines).count(text)
        self.type(text)
        self.see(lambda: "\n".join(self.lines).count(text) > before)
        time.sleep(0.3)
        self.type("\r")

    def answer(self, shown, key):
        """Press a key at the prompt that shows this text."""
        self.see(shown)
        self.see("Allow?")
        self.type(key)

    def quit(self):
        self.send(_QUIT[self._harness])
        return self.exit_code()
