"""What a gate or law is to run, which files make it up, and which files its result depends on."""
