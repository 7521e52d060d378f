"""How long a call may take, where the client's own limit is not known."""

DEFAULT_BUDGET_S = 45.0
"""Safely below the 60 seconds after which the least patient harnesses give up."""
