"""Temporary copies of a project, the commits made in them, and the branch that those land on."""
