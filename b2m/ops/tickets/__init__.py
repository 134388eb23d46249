"""`b2m add`, and setting a priority."""
