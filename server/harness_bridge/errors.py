"""The one kind of error that a user or a host sees."""


class BridgeError(Exception):
    """The bridge cannot do what it was asked. The message names the cause and the next step."""


class RefusalError(BridgeError):
    """The request was well formed, and the answer is no. The command line exits 1, not 2."""
