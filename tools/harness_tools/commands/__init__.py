"""The command tools."""
