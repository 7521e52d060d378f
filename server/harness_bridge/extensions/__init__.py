"""Tools from elsewhere, a host's functions and upstream MCP servers, behind the same gate."""
