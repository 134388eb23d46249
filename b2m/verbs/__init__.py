"""The commands that read or write records, as functions that return data."""
