"""Runs: their turns, the harness process of each, and the verdict."""
