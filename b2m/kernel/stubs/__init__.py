"""Stand-in code for a contract that is not built yet."""
