"""What agents are told, which contract they get next, and what comes of their attempts."""
