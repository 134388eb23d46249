"""Tickets from a repository's history, settled anew by agents and judged by upstream's tests."""
