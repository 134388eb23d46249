"""Processes, signals, clocks and files. Nothing here knows of git or of a project."""
