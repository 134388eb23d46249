"""Effects: project files, processes and git."""
