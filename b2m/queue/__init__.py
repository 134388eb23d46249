"""The merge queue, and the branch that it moves."""
