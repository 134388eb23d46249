"""Running a command in a clone under bubblewrap."""
