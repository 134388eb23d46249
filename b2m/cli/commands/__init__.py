"""The commands: their options and help. Each calls an op, and prints what that returns."""
