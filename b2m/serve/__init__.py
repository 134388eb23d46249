"""Servers over the same ops as the command line."""
