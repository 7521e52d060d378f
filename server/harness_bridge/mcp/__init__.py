"""The gate as an MCP server, on stdio or loopback HTTP, in both protocol eras."""

MAX_MESSAGE_BYTES = 128 * 1024 * 1024
"""Well above the gate's own limit, so that the model gets the gate's error and not a dead line."""
