"""Private clones of a repository, and the slots that keep them warm. Nothing here knows of a project."""
