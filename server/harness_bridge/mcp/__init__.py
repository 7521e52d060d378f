"""The gate as an MCP server, on stdio or loopback HTTP, in both protocol eras."""

MAX_MESSAGE_BYTES = 128 * 1024 * 1024
"""The transports' limit. It is above the gate's, so that the model gets the gate's clear error."""
