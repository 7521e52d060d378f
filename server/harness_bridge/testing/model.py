"""The loopback server that plays a script, one step for each request."""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from harness_bridge.testing.dialects import DIALECTS
from harness_bridge.testing.steps import Fail, Say, Stall, Step


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    """One request that a harness sent to the scripted model."""

    model: str
    tools: list[str]
    """The names of the tools that the harness offered."""
    results: list[str]
    """The text of every tool result in the conversation so far."""
    key: str | None = field(repr=False)
    """The API key or bearer token that was sent."""
    body: dict[str, Any] = field(repr=False)


class ScriptedModel:
    """A model API on loopback that plays one step for each request, inside its `with` block.

    Past the end of its script it says "Done.". `aside` sees each request first, and a step that it
    returns is played in place of the script's: for a sub-agent, or an interface that wants a title.
    """

    def __init__(
        self, *steps: Step, aside: Callable[[ModelRequest], Step | None] | None = None
    ) -> None:
        self._aside = aside
        self.requests: list[ModelRequest] = []
        self._steps = deque(steps)
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def extend(self, steps: Iterable[Step]) -> None:
        """Add steps, such as those of a later turn."""
        self._steps.extend(steps)

    @property
    def url(self) -> str:
        """The base URL for Anthropic clients. OpenAI clients add `/v1`."""
        return f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, self))
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def _step_for(self, request: ModelRequest) -> Step:
        self.requests.append(request)
        if self._aside and (step := self._aside(request)):
            return step
        with self._lock:
            if not self._steps:
                return Say("Done.")
            return self._steps[0] if isinstance(self._steps[0], Fail) else self._steps.popleft()


class _Handler(BaseHTTPRequestHandler):
    """Answers one connection from the model's script."""

    protocol_version = "HTTP/1.1"

    def __init__(self, model: ScriptedModel, *arguments: Any) -> None:
        self._model = model
        with suppress(ConnectionError):  # harnesses reset idle connections when they exit
            super().__init__(*arguments)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def do_GET(self) -> None:
        # 426 makes a client that tried a WebSocket fall back to HTTP at once.
        self._fail(426 if self.headers["Upgrade"] else 404)

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["Content-Length"] or 0))
        path = self.path.partition("?")[0]
        dialect = next((d for ending, d in DIALECTS.items() if path.endswith(ending)), None)
        if dialect is None:
            self._fail(404)
            return
        body = json.loads(raw)
        bearer = self.headers.get("Authorization", "").removeprefix("Bearer ")
        step = self._model._step_for(
            ModelRequest(
                model=body["model"],
                tools=dialect.tools(body),
                results=dialect.results(body),
                key=self.headers["x-api-key"] or bearer or None,
                body=body,
            )
        )
        if isinstance(step, Stall):
            self._model._closed.wait()
            self.close_connection = True
        elif isinstance(step, Fail):
            self._fail(step.status)
        else:
            events = dialect.reply(step if isinstance(step, Sequence) else [step], body)
            self._send(200, "text/event-stream", "".join(map(_frame, events)))

    def _fail(self, status: int) -> None:
        kind = {401: "authentication_error", 429: "rate_limit_error"}.get(status, "api_error")
        error = {"type": "error", "error": {"type": kind, "message": f"scripted {kind}"}}
        self._send(status, "application/json", json.dumps(error))

    def _send(self, status: int, content_type: str, text: str) -> None:
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        if status != 200:  # so that a client's retries cost a test no time
            self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(data)


def _frame(event: dict[str, Any] | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    named = f"event: {event['type']}\n" if "type" in event else ""
    return f"{named}data: {json.dumps(event)}\n\n"
