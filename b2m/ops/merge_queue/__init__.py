"""The merge queue: `b2m land`, and the checks that decide what lands."""
