"""The gate as an MCP server, on stdio or loopback HTTP, in both protocol eras."""
