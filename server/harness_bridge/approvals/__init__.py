"""Approvals: one mechanism, and several ways to answer."""
