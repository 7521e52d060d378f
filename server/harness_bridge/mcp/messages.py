"""Parses a JSON-RPC message, and says which reply a faulty one is owed."""

import json
from dataclasses import dataclass

import mcp_types as types
from pydantic import ValidationError

from harness_bridge.mcp import MAX_MESSAGE_BYTES
from harness_tools.results import valid_unicode


@dataclass(frozen=True)
class Refusal:
    """An error with which the transport answers by itself."""

    request: int | str | None
    code: int
    message: str

    @classmethod
    def of_repeated(cls, request: int | str) -> "Refusal":
        advice = "A request with this id is still open. Give each request an id of its own."
        return cls(request, types.INVALID_REQUEST, advice)

    def reply(self) -> types.JSONRPCError:
        error = types.ErrorData(code=self.code, message=self.message)
        return types.JSONRPCError(jsonrpc="2.0", id=self.request, error=error)


def parse_message(data: bytes | bytearray) -> types.JSONRPCMessage | Refusal | None:
    """None for what gets no reply: a blank line, or a faulty notification or response."""
    if len(data) > MAX_MESSAGE_BYTES:
        advice = "error[too_large]: A request holds at most 32 MB. Send less at once."
        return Refusal(None, types.INVALID_REQUEST, advice)
    try:
        message = types.jsonrpc_message_adapter.validate_json(data, by_name=False)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        if fault["type"] != "json_invalid":
            where = ".".join(map(str, fault["loc"][1:]))
            return _invalid(_leniently(data), f"{where}: {fault['msg']}")
        if not data.strip():
            return None
        return Refusal(_request_id(_leniently(data)), types.PARSE_ERROR, fault["msg"])
    # The SDK takes a request whose id is of the wrong type for a notification.
    if isinstance(message, types.JSONRPCNotification) and "id" in json.loads(data):
        return Refusal(None, types.INVALID_REQUEST, "An id must be a string or an integer.")
    return message


def cancelled_request(message: object) -> str | None:
    """The id that a cancellation names, as text: the SDK takes 7 and "7" for the same."""
    match message:
        case types.JSONRPCNotification(method="notifications/cancelled", params={"requestId": id}):
            return str(id)
    return None


def _invalid(value: object, fault: str) -> Refusal | None:
    match value:
        case list():
            fault = "A batch is not accepted. Send each message by itself."
        case {"jsonrpc": "2.0", "method": str(), "params": list(), **rest} if "id" not in rest:
            return None  # a notification to JSON-RPC, though not to MCP
        case {"method": _}:
            pass
        case {"result": _} | {"error": _}:
            return None  # two peers that answered these would never stop
        case _:
            fault = "A message must be a JSON object with a method, a result or an error."
    return Refusal(_request_id(value), types.INVALID_REQUEST, fault)


def _leniently(data: bytes | bytearray) -> object:
    try:
        return json.loads(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def _request_id(value: object) -> int | str | None:
    match value:
        case {"method": _, "id": int(number)} if not isinstance(number, bool):
            return number
        case {"method": _, "id": str(name)}:
            return valid_unicode(name)
    return None
