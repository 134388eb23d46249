"""`b2m run`: agents at work on the frontier, unattended."""
