"""A project on the disk: its records, its base, and the environment of its commands."""
