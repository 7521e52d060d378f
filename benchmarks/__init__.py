"""Measurements, run by make. None of them is a timed test."""
