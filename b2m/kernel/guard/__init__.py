"""The guard: what a change may not do, what only a person may allow, and which statements are weak."""
