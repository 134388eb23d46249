"""Finding how a project is set up, tested and linted, and trying that in a clone."""
