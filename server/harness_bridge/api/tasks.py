"""Lets a client run tasks beside a call of the API, and still catch its errors by their type."""

from harness_tools.process.tasks import background_tasks

__all__ = ["background_tasks"]
