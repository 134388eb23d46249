"""Aids to planning a map: `plan`, `race`, `stub`, `misalign` and `stats`."""
