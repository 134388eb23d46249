"""Calling git. Nothing here knows of a project."""
