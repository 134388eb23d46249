"""Putting criteria to a model."""
