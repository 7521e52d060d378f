"""The version of harness-bridge."""

__version__ = "0.1.0"
