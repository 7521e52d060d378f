"""Finds the steps in which the product holds up an event loop in the tests' own process."""
