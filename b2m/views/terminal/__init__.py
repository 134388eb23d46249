"""Each result as lines and tables for a person."""
