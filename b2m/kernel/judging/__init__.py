"""The questions put to a model about some work, and how its answers are counted."""
