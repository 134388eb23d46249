"""Private clones of a repository: kept warm, set up and confined."""
